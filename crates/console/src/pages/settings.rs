//! The workspace's settings.

use maud::{Markup, html};
use serde_json::{Value, json};

use synapse_accounts::workspaces::DEFAULT_NAME;

use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

pub(super) async fn show(page: &Page, title: &str, body: Markup) -> Shown {
    let is_shared = page.operations.is_shared().await?;
    let all = [
        ("/settings", "General", "get_settings", true),
        ("/settings/members", "Members", "list_members", is_shared),
        ("/settings/keys", "API keys", "list_keys", true),
        ("/settings/models", "Models", "list_providers", true),
        ("/settings/variables", "Variables", "list_variables", true),
        ("/settings/usage", "Usage", "get_usage", true),
        ("/settings/audit", "Audit log", "list_audit_log", true),
        ("/settings/workspaces", "Workspaces", "list_workspaces", is_shared),
        ("/settings/plans", "Plans", "list_plans", is_shared),
    ];
    let tabs = Vec::from_iter(
        all.into_iter()
            .filter(|(.., operation, applies)| *applies && page.may(operation))
            .map(|(path, name, ..)| (path, name)),
    );
    page.show(title, html! { .narrow { (ui::heading("Settings", html! {})) (ui::tabs(page, &tabs)) (body) } })
}

pub(crate) async fn general(page: Page) -> Shown {
    let settings = page.call("get_settings", Value::Null).await?;
    let (has_knowledge, host) = (settings["knowledge"] == true, settings["announces_to"].as_str());
    let address = control("Address", "url").example("https://hooks.example.com/synapse").required().input("url");
    let body = html! {
        section.card {
            header.heading { h2 { "Knowledge" } (ui::badge(if has_knowledge { "on" } else { "off" })) }
            p { "While it is off, its documents are kept and its tools are hidden." }
            (page.action("set_knowledge", json!({"enabled": !has_knowledge})).button(if has_knowledge { "Turn Knowledge off" } else { "Turn Knowledge on" }, ""))
        }
        section.card {
            header.heading { h2 { "Announcements" } (ui::badge(if host.is_some() { "on" } else { "off" })) }
            p { "Each new question and failed run is sent, signed, to " @if let Some(host) = host { code { (host) } } @else { "a webhook of yours" } ", so that nobody has to keep looking." }
            @if let Some(problem) = settings["announcement_problem"].as_str() { p.notice.error { "The last one did not arrive. " (problem) } }
            @if host.is_some() {
                (page.action("set_announcements", Value::Null).done("Stopped").button("Stop announcing", ""))
            } @else {
                (page.action("set_announcements", Value::Null).revealing("secret", "The secret that signs announcements").form(address, "Start announcing"))
            }
        }
        @if page.may("export_workspace") && page.visit.caller.workspace.name != DEFAULT_NAME { section.card {
            h2 { "This workspace" }
            p { "The export has all that it holds but its secrets, as one JSON object a line." }
            .buttons {
                a.button href="/settings/export" { "Export it" }
                (page.action("delete_workspace", Value::Null).then("/sign-in").button("Delete it", "danger"))
            }
        } }
    };
    show(&page, "Settings", body).await
}

pub(crate) async fn export(page: Page) -> Shown {
    let line = |row: &Value| format!("{row}\n").into_bytes();
    page.download(("export_workspace", json!({})), ("workspace.jsonl", "application/jsonl"), Vec::new(), line).await
}

pub(crate) async fn models(page: Page) -> Shown {
    let (settings, providers) =
        (page.call("get_settings", Value::Null).await?, page.call("list_providers", Value::Null).await?);
    let names = synapse_operations::keyed_providers();
    let new = html! { .row {
        (control("Provider", "name").value(&"openai".into()).select(names.map(|name| (name, name))))
        (control("Key", "key").hint("It is encrypted, and never shown again.").required().input("password"))
    } };
    let model = control("Model", "model")
        .value(&settings["chosen_model"])
        .example("The server chooses")
        .hint("As `PROVIDER/NAME`, or `caller` for the MCP client's own.");
    let body = html! {
        section.card {
            h2 { "The default model" }
            p { "Steps and agents that name none use " code { (text(&settings["default_model"])) } "." }
            (page.action("set_default_model", Value::Null).done("Saved").form(model.line(), "Save"))
        }
        section.card {
            h2 { "Provider keys" }
            ul.rows { @for provider in items(&providers["items"]) { li {
                .main { (text(&provider["name"])) " " span.quiet { (text(&provider["url"])) } }
                (page.action("delete_provider", json!({"name": provider["name"]})).asking("Delete this provider's key?").button("Delete", "small"))
            } } }
            (page.action("set_provider", Value::Null).done("Saved").form(new, "Save the key"))
        }
    };
    show(&page, "Models", body).await
}

pub(crate) async fn variables(page: Page) -> Shown {
    let (variables, more) = page.list("list_variables", json!({}), "items").await?;
    let new = html! {
        .row {
            (control("Name", "name").example("CRM_TOKEN").hint("It replaces the one of this name.").required().line())
            (control("Value", "value").hint("It is encrypted, and never shown again.").required().input("password"))
        }
        (control("Hosts that it may be sent to", "lines/hosts").example("api.example.com").hint("One a line.").required().area())
    };
    let body = html! {
        @if variables.is_empty() {
            (ui::empty("No variables yet", html! { "A variable is a secret that a tool sends as " code { "{{global.NAME}}" } ". Set one below." }))
        } @else {
            ul.card.rows { @for variable in &variables { li {
                .main { code { (text(&variable["name"])) } .quiet { "For " (items(&variable["hosts"]).map(text).collect::<Vec<_>>().join(", ")) " · set " (ui::time(&variable["updated_at"])) } }
                (page.action("delete_variable", json!({"name": variable["name"]})).asking("Delete this variable?").button("Delete", "small"))
            } } }
        }
        (more)
        section.card { h2 { "Set a variable" } (page.action("set_variable", Value::Null).done("Saved").form(new, "Save")) }
    };
    show(&page, "Variables", body).await
}
