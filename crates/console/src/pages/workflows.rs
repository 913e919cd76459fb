//! The workflows, and one's graph, run form and settings.

use axum::http::header;
use axum::response::IntoResponse;
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::plain;
use synapse_workflow::Program;
use synapse_workflow::format::fields::STEP_TYPES;
use synapse_workflow::format::state_schema::{Entry, Type};

use super::runs;
use crate::fields::below;
use crate::graph::{self, Graph};
use crate::page::{Page, Shown};
use crate::ui::{self, control, text};

pub(crate) async fn list(page: Page) -> Shown {
    let (workflows, more) = page.list("list_orchestrations", json!({}), "orchestrations").await?;
    let import = control("A bundle, as JSON", "json/bundle")
        .hint("If it would replace anything here, you are asked first.")
        .required()
        .file_or_text();
    let body = html! {
        (ui::heading("Workflows", html! { @if page.may("ask_assistant") { a.button.primary href="/ai" { "Build with Synapse AI" } } }))
        .grid { @for workflow in &workflows {
            a.card.tile href=(ui::path("workflows", &workflow["id"])) {
                h2 { (text(&workflow["name"])) }
                p { (text(&workflow["description"])) }
                p.quiet { (ui::count(&workflow["steps"], "step")) " · version " (workflow["version"]) @if workflow["offer_to_mcp"] == true { " · offered over MCP" } }
            }
        } }
        @if workflows.is_empty() {
            (ui::empty("No workflows yet", html! { "Describe a job to Synapse AI or to " a href="/docs" { "your MCP client" } ", or start the server with " code { "--examples" } "." }))
        }
        (more)
        (ui::folded("Start an empty workflow", false, page.action("create_orchestration", Value::Null).quietly().then("/workflows/{id}").form(control("Name", "name").required().line(), "Create")))
        (ui::folded("Import a bundle", false, page.action("import_bundle", Value::Null).done("Imported").form(import, "Import")))
    };
    page.show("Workflows", body)
}

pub(super) async fn read(page: &Page) -> Result<Value> {
    page.call("get_orchestration", json!({"orchestration_id": page.id})).await
}

pub(super) fn top(page: &Page, workflow: &Value) -> Markup {
    let own = ui::path("workflows", &workflow["id"]);
    html! {
        (ui::heading(text(&workflow["name"]), html! {}))
        (ui::tabs(page, &[(&own, "Overview"), (&format!("{own}/versions"), "Versions"), (&format!("{own}/settings"), "Workflow settings")]))
    }
}

/// The arguments that name it as it was read, so that an edit made meanwhile is not overwritten.
pub(super) fn as_read(workflow: &Value) -> Value {
    json!({"orchestration_id": workflow["id"], "expected_version": workflow["version"]})
}

fn input((key, entry): (&str, &Entry)) -> Markup {
    // With no type, nothing would turn the text back into a number or a list.
    let is_json = entry.kind.is_none()
        && entry.default.iter().chain(&entry.options).any(|value| !value.is_string() && !value.is_null());
    let control = control(&ui::in_words(key), &below(if is_json { "json/inputs" } else { "optional/inputs" }, key));
    let control =
        control.value(&entry.default.clone().unwrap_or_default()).hint(&entry.description).required_if(entry.required);
    let options =
        Vec::from_iter(entry.options.iter().map(|option| if is_json { option.to_string() } else { plain(option) }));
    match entry.kind {
        _ if !options.is_empty() => control.select(options.iter().map(|option| (&**option, &**option))),
        Some(Type::Bool) => control.select([("true", "Yes"), ("false", "No")]),
        Some(Type::Int | Type::Float) => control.input("number"),
        Some(Type::List) => control.example("[\"A list\", \"as JSON\"]").code(),
        Some(Type::Dict) => control.example("{\"an object\": \"as JSON\"}").code(),
        Some(Type::Str) | None => control.line(),
    }
}

pub(crate) async fn one(page: Page) -> Shown {
    let workflow = read(&page).await?;
    let (named, own) = (json!({"orchestration_id": workflow["id"]}), ui::path("workflows", &workflow["id"]));
    let (checked, recent) = (
        page.call("check_orchestration", named).await?,
        page.call("list_runs", json!({"orchestration_id": workflow["id"], "limit": 5})).await?,
    );
    let (plan, _) = Program::compile(&workflow.as_object().cloned().unwrap_or_default());
    let inputs = html! { @for one in plan.inputs() { (input(one)) } (control("Message", "message").area()) };
    let run = page
        .action("run_orchestration", json!({"orchestration_id": workflow["id"], "wait_seconds": 0}))
        .then("/runs/{run_id}");
    let body = html! {
        (top(&page, &workflow))
        @if workflow["description"] != "" { p.lead { (text(&workflow["description"])) } }
        @if checked["warnings"][1].is_string() {
            details.notice.warning { summary { (ui::items(&checked["warnings"]).count()) " things to look at before it runs" } ul { @for warning in ui::items(&checked["warnings"]) { li { (ui::message(text(warning))) } } } }
        } @else { (ui::warnings(&checked["warnings"])) }
        .split.beside-a-form {
            (Graph { links: Some(format!("{own}/step?id=")), ..Graph::default() }.draw(&workflow))
            div {
                @if page.may("run_orchestration") { section.card { h2 { "Run it" } (run.form(inputs, "Run")) } }
                @if recent["runs"][0].is_object() { section.card {
                    h2 { "Latest runs" }
                    ul.rows { @for run in ui::items(&recent["runs"]) { (runs::row(run, false)) } }
                    a href={ "/runs?of=" (ui::encoded(text(&workflow["id"]))) } { "All its runs" }
                } }
                @if page.may("add_steps") { (ui::folded("Add a step", plan.steps().next().is_none(), html! { form action={ (own) "/step" } {
                    (control("What it does", "type").value(&"llm".into()).select(STEP_TYPES.iter().map(|name| (*name, graph::kind_of(name).0))))
                    button { "Go on" }
                } })) }
            }
        }
    };
    page.show(text(&workflow["name"]), body)
}

pub(crate) async fn settings(page: Page) -> Shown {
    let workflow = read(&page).await?;
    let named = json!({"orchestration_id": workflow["id"]});
    let tool = page.call("check_orchestration", named.clone()).await?["tool"].take();
    let of = |label, name: &str| control(label, name).value(&workflow[name.rsplit('/').next().unwrap_or_default()]);
    let general = html! {
        (of("Name", "name").required().line())
        (of("Description", "description").area())
        (of("First step", "optional/entry_step_id").select(super::steps::choices(&workflow)))
        (of("Inputs", "json/state_schema").hint("Each key with its `type`, a `description`, and perhaps `required`, `default` or `enum`.").code())
        .row {
            (of("Most steps", "optional/max_total_turns").example("100").input("number"))
            (of("Most minutes of work", "optional/timeout_minutes").example("30").input("number"))
            (of("Most US dollars", "optional/max_run_usd").input("number"))
        }
    };
    let hint = tool
        .as_str()
        .map_or("Claude and other apps then see it as a tool of its own, with its inputs.".into(), |tool| {
            format!("It is served as `{tool}`.")
        });
    let (mut limits, edit) =
        (as_read(&workflow), |given| page.action("update_orchestration", given).quietly().done("Saved"));
    limits["unset"] = json!(["max_total_turns", "timeout_minutes", "max_run_usd", "state_schema"]);
    let body = html! {
        (top(&page, &workflow))
        .narrow {
            @if page.may("update_orchestration") {
                section.card { h2 { "MCP clients" } (edit(as_read(&workflow)).form(of("Offer to MCP clients", "flag/offer_to_mcp").hint(&hint).check(), "Save")) }
                section.card { h2 { "General" } (edit(limits).form(general, "Save")) }
                section.card {
                    h2 { "Webhook" }
                    p { "A secret address that starts this workflow. A new one replaces the last." }
                    .buttons {
                        (page.action("create_webhook", named.clone()).revealing("path", "Its webhook").button("Make an address", ""))
                        (page.action("delete_webhook", named.clone()).done("Removed").button("Remove the address", ""))
                    }
                }
            }
            .buttons {
                a.button href={ (ui::path("workflows", &workflow["id"])) "/export" } { "Export" }
                (page.action("delete_orchestration", named).then("/workflows").button("Delete this workflow", "danger"))
            }
        }
    };
    page.show(text(&workflow["name"]), body)
}

pub(crate) async fn export(page: Page) -> Shown {
    let bundle = page.call("export_bundle", json!({"orchestration_ids": [page.id]})).await?;
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CONTENT_DISPOSITION, "attachment; filename=workflow.bundle.json"),
    ];
    Ok((headers, format!("{bundle:#}")).into_response())
}
