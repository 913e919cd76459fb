//! The workspace's settings.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

/// Each is shown to those who may call its operation.
const TABS: &[(&str, &str, &str)] = &[
    ("/settings", "General", "get_settings"),
    ("/settings/keys", "API keys", "list_keys"),
    ("/settings/models", "Models", "list_providers"),
    ("/settings/variables", "Variables", "list_variables"),
];

pub(super) fn show(page: &Page, title: &str, body: Markup) -> Shown {
    let tabs: Vec<_> =
        TABS.iter().filter(|(.., operation)| page.may(operation)).map(|(path, name, _)| (*path, *name)).collect();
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
    };
    show(&page, "Settings", body)
}

pub(crate) async fn keys(page: Page) -> Shown {
    let (keys, more) = page.list("list_keys", json!({}), "items").await?;
    let roles = [
        ("builder", "Builder: builds, runs and deletes"),
        ("runner", "Runner: runs and chats"),
        ("approver", "Approver: reads and answers"),
        ("viewer", "Viewer: only reads"),
        ("memory", "Memory: the memory tools alone"),
        ("admin", "Admin: also keys and settings"),
    ];
    let new = html! { .row { (control("Name", "name").example("Claude Code on my laptop").required().line()) (control("Role", "role").value(&"builder".into()).select(roles)) } };
    let body = html! {
        section.card {
            header.heading { h2 { "A new key" } a.button.small href="/docs" { "View docs" } }
            (page.action("create_key", Value::Null).revealing("key", "Your new key").form(new, "Create key"))
        }
        ul.card.rows { @for key in &keys { li {
            .main { (text(&key["name"])) " " code { (text(&key["starts_with"])) "…" } .quiet { (ui::in_words(text(&key["role"]))) " · last used: " (ui::time(&key["last_used_at"])) } }
            @if key["revoked_at"].is_string() { (ui::badge("revoked")) } @else {
                (page.action("revoke_key", json!({"key": key["id"]})).asking(&format!("Revoke “{}” for good?", text(&key["name"]))).button("Revoke", "small"))
            }
        } } }
        (more)
    };
    show(&page, "API keys", body)
}

pub(crate) async fn models(page: Page) -> Shown {
    let (settings, providers) =
        (page.call("get_settings", Value::Null).await?, page.call("list_providers", Value::Null).await?);
    let names =
        ["openai", "anthropic", "gemini", "xai", "deepseek", "mistral", "groq", "openrouter", "together", "fireworks"];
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
    show(&page, "Models", body)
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
    show(&page, "Variables", body)
}
