//! Tools and skills.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_operations::Existing;

use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

pub(super) fn top(page: &Page) -> Markup {
    let all = [("/tools", "Tools"), ("/tools/skills", "Skills"), ("/tools/apps", "Apps")];
    html! { (ui::heading("Tools", html! {})) (ui::tabs(page, &all[..if page.may("list_apps") { 3 } else { 2 }])) }
}

fn tool(page: &Page, tool: &Value) -> Markup {
    let parts = [("Headers", "headers"), ("Body", "body"), ("Arguments", "input_schema")];
    html! { details.entry {
        summary {
            strong { (text(&tool["name"])) }
            span.quiet { (text(&tool["description"]).lines().next().unwrap_or_default()) }
            span.badge.end { @match text(&tool["type"]) { "http" => (text(&tool["method"])), "app" => (text(&tool["app"])), _ => "Python" } }
        }
        @if let Some(url) = tool["url"].as_str() { p { code { (url) } } }
        @if let Some(code) = tool["code"].as_str() { pre { (code) } }
        @for (label, key) in parts { @if let Some(part) = tool.get(key).filter(|part| !part.is_null() && **part != json!({})) { h3 { (label) } (ui::pretty(part)) } }
        @if items(&tool["risks"]).any(|risk| risk == "destructive") { p.quiet { "It writes, so by default a person approves an agent's call." } }
        @if tool["type"] != "app" { (page.action("delete_custom_tool", json!({"name": tool["name"]})).button("Delete", "small danger")) }
    } }
}

pub(crate) async fn list(page: Page) -> Shown {
    let (tools, more) = page.list("list_tools", json!({}), "tools").await?;
    let common = html! {
        (control("Name", "name").hint("Letters, digits, `_` and `-`. To change a tool, give its name.").required().line())
        (control("Description", "description").hint("A model reads this to know when to call it.").line())
    };
    let schema = || {
        control("Arguments, as a JSON Schema", "json/input_schema")
            .example(r#"{"type": "object", "properties": {"id": {"type": "string"}}}"#)
            .code()
    };
    let http = html! {
        (common)
        (control("Method", "method").value(&"GET".into()).select(["GET", "POST", "PUT", "PATCH", "DELETE"].map(|method| (method, method))))
        (control("Address", "url").example("https://api.example.com/tickets/{{id}}").required().line())
        (control("Headers", "json/headers").example(r#"{"Authorization": "Bearer {{global.CRM_TOKEN}}"}"#).hint("Keep secrets in Settings, Variables.").code())
        (schema())
        (control("Body", "json/body").hint("Default: the arguments.").code())
    };
    let python = html! { (common) (schema()) (control("Code", "code").hint("It reads `_args` and prints its result.").required().code()) };
    let openapi = html! {
        (control("The document, as JSON or YAML", "spec_text").required().file_or_text())
        .row { (control("Base address (optional)", "optional/base_url").line()) (control("Prefix for names (optional)", "name_prefix").line()) }
    };
    let saving = |operation| page.action(operation, Value::Null).done("Saved");
    let body = html! { .narrow {
        (top(&page))
        .entries { @for one in &tools { (tool(&page, one)) } }
        @if tools.is_empty() { (ui::empty("No tools yet", html! { "A tool lets agents and steps call your API. Add one below, or import all of an OpenAPI document." })) }
        (more)
        (ui::folded("Add an HTTP tool", false, saving("create_http_tool").form(http, "Save")))
        (ui::folded("Import an OpenAPI document", false, saving("import_openapi").form(openapi, "Import")))
        (ui::folded("Add a Python tool", false, saving("create_python_tool").form(python, "Save")))
    } };
    page.show("Tools", body)
}

fn skill_controls(skill: &Value) -> Markup {
    html! {
        (control("When to load it", "description").value(&skill["description"]).required().line())
        (control("Instructions", "body").value(&skill["body"]).required().area())
    }
}

pub(crate) async fn skills(page: Page) -> Shown {
    let (skills, more) = page.list("list_skills", json!({"name": page.query("name")}), "skills").await?;
    let new = html! { (control("Name", "name").hint("Letters, digits, `.`, `_` and `-`.").required().line()) (skill_controls(&Value::Null)) };
    let body = html! { .narrow {
        (top(&page))
        @if let (Some(name), Some(skill)) = (page.query("name"), skills.first()) {
            section.card {
                h2 { (name) }
                (page.action("create_skill", json!({"name": name})).editing(&Existing::key_of("skill", skill)).done("Saved").form(skill_controls(skill), "Save"))
                @if !page.may("create_skill") { (ui::value(&skill["body"])) }
            }
            (page.action("delete_skill", json!({"name": name})).button("Delete this skill", "danger"))
        } @else {
            @if skills.is_empty() {
                (ui::empty("No skills yet", html! { "A skill is instructions that an agent reads when it needs them. Write one, and tick it in the agent's settings." }))
            } @else {
                ul.card.rows { @for skill in &skills { li { a.main href={ "?name=" (ui::encoded(text(&skill["name"]))) } { (text(&skill["name"])) } span.quiet { (text(&skill["description"])) } } } }
            }
            (more)
            (ui::folded("Write a skill", skills.is_empty(), page.action("create_skill", Value::Null).done("Saved").form(new, "Save")))
        }
    } };
    page.show("Skills", body)
}
