//! The list of tools, and the forms that add them.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_operations::PageRequest;
use synapse_operations::catalog::tools::{
    CREATE_HTTP_TOOL, CREATE_PYTHON_TOOL, DELETE_CUSTOM_TOOL, IMPORT_OPENAPI, LIST_TOOLS, Risk, ToolDetails, ToolKind,
    ToolSummary,
};

use crate::page::Page;
use crate::ui::{self, Choice, control};

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

pub(crate) async fn show(page: Page) -> Result<Response> {
    let tools = page.list(&LIST_TOOLS, PageRequest::default()).await?;
    let advice =
        html! { "A tool lets agents and steps call your API. Add one below, or import all of an OpenAPI document." };
    let body = html! {
        .entries {
            @for tool in &tools.items { (entry(&page, tool)) }
        }
        @if tools.items.is_empty() { (ui::empty("No tools yet", advice)) }
        (tools.next_link)
        (ui::folded("Add an HTTP tool", http_form(&page)))
        (ui::folded("Import an OpenAPI document", openapi_form(&page)))
        (ui::folded("Add a Python tool", python_form(&page)))
    };
    Ok(super::render(&page, "Tools", body))
}

fn entry(page: &Page, tool: &ToolSummary) -> Markup {
    let first_line = tool.description.lines().next().unwrap_or_default();
    let badge = match &tool.details {
        ToolDetails::Http(http) => &http.method,
        ToolDetails::App { app, .. } => app,
        ToolDetails::Python { .. } => "Python",
    };
    let delete = page.form(&DELETE_CUSTOM_TOOL).given("name", tool.name.as_str());
    html! {
        details.entry {
            summary {
                strong { (tool.name) }
                span.quiet { (first_line) }
                span.badge.end { (badge) }
            }
            (details(&tool.details))
            (json_part("Arguments", tool.details.input_schema().clone().into()))
            @if tool.risks.contains(&Risk::Destructive) {
                p.quiet { "It writes, so by default a person approves an agent's call." }
            }
            @if tool.kind != ToolKind::App {
                .buttons {
                    @if tool.version > 1 {
                        a.button.small href={ (ui::path("tools", &tool.name)) "/versions" } { "Versions" }
                    }
                    (delete.button("Delete", "small danger"))
                }
            }
        }
    }
}

fn details(details: &ToolDetails) -> Markup {
    match details {
        ToolDetails::Http(http) => html! {
            p { code { (http.url) } }
            (json_part("Headers", http.headers.clone().into()))
            (json_part("Authentication", http.auth.clone().into()))
            (json_part("Body", http.body.clone().into()))
            (json_part("In the query", http.query.clone().into()))
            (json_part("Styles", http.styles.clone().into()))
            (json_part("Pages", http.paginate.clone().into()))
            @if http.parse_xml.is_some() { p.quiet { "An XML reply is given as JSON." } }
            @if let Some(rate) = http.flow.rate() { p.quiet { "At most " (rate) " requests a second." } }
            @if let Some(calls) = http.flow.max_concurrency { p.quiet { "At most " (calls) " calls at once." } }
            @if http.flow.idempotent { p.quiet { "A call whose outcome is unknown is sent again." } }
        },
        ToolDetails::Python { code, .. } => html! { pre { (code) } },
        ToolDetails::App { .. } => html! {},
    }
}

/// Shows a part of a tool under its title, unless that part is empty.
fn json_part(title: &str, part: Value) -> Markup {
    let is_empty = part.is_null() || part.as_object().is_some_and(Object::is_empty);
    html! {
        @if !is_empty {
            h3 { (title) }
            (ui::pretty(&part))
        }
    }
}

fn http_form(page: &Page) -> Markup {
    let headers = control("Headers", "json/headers")
        .example(r#"{"Authorization": "Bearer {{global.CRM_TOKEN}}"}"#)
        .hint("Keep secrets in Settings, Variables.");
    let auth = control("Authentication", "json/auth")
        .example(r#"{"type": "basic", "username": "me", "password": "{{global.CRM_PASSWORD}}"}"#)
        .hint("Or the type `oauth2_client_credentials`, with `token_url`, `client_id`, `client_secret` and `scope`.");
    let pages = control("Pages", "json/paginate")
        .example(r#"{"items": "data", "next": "next_cursor", "argument": "cursor"}"#)
        .hint("The result is then the items of all pages.");
    let xml = control("An XML reply as JSON", "json/parse_xml").example(r#"{"lists": ["Order"]}"#);
    let styles = control("Lists in a form or a query", "json/styles").example(r#"{"expand": "brackets"}"#);
    let controls = html! {
        (name_and_description())
        (control("Method", "method").value("GET").select(METHODS.map(Choice::plain).into()))
        (control("Address", "url").example("https://api.example.com/tickets/{{id}}").required().line())
        (headers.code())
        (auth.code())
        (schema_control())
        (control("Body", "json/body").hint("Default: the arguments.").code())
        (styles.line())
        (pages.line())
        (xml.line())
        (control("Requests a second", "json/requests_per_second").hint("The API's limit. It holds over all runs.").line())
        (control("Calls at once", "json/max_concurrency").hint("Default: 256 to one host.").line())
        (control("Sending a call twice does no harm", "flag/idempotent").checkbox())
    };
    page.form(&CREATE_HTTP_TOOL).done("Saved").with_controls(controls, "Save")
}

fn python_form(page: &Page) -> Markup {
    let controls = html! {
        (name_and_description())
        (schema_control())
        (control("Code", "code").hint("It reads `_args` and prints its result.").required().code())
    };
    page.form(&CREATE_PYTHON_TOOL).done("Saved").with_controls(controls, "Save")
}

fn openapi_form(page: &Page) -> Markup {
    let headers = control("Headers for every tool (optional)", "json/headers")
        .example(r#"{"Authorization": "Bearer {{global.TOKEN}}"}"#)
        .hint("Default: what the document's security asks for.");
    let controls = html! {
        (control("The document, as JSON or YAML", "spec_text").required().file_or_text())
        .row {
            (control("Base address (optional)", "optional/base_url").line())
            (control("Prefix for names (optional)", "name_prefix").line())
        }
        (headers.line())
    };
    page.form(&IMPORT_OPENAPI).done("Saved").with_controls(controls, "Import")
}

fn name_and_description() -> Markup {
    let name = control("Name", "name").hint("Letters, digits, `_` and `-`. To change a tool, give its name.");
    let description = control("Description", "description").hint("A model reads this to know when to call it.");
    html! {
        (name.required().line())
        (description.line())
    }
}

fn schema_control() -> Markup {
    control("Arguments, as a JSON Schema", "json/input_schema")
        .example(r#"{"type": "object", "properties": {"id": {"type": "string"}}}"#)
        .code()
}
