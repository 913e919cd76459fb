//! The list of tools, and the forms that add them.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::tools::{
    CREATE_HTTP_TOOL, CREATE_PYTHON_TOOL, IMPORT_CURL, IMPORT_OPENAPI, LIST_TOOLS, ToolDetails, ToolSummary,
};
use synapse_operations::catalog::variables::SET_VARIABLE;
use synapse_operations::{OperationSpec, PageRequest};

use super::form::{DESCRIPTION_HINT, METHODS};
use crate::forms::Form;
use crate::forms::outcome::IdField;
use crate::page::Page;
use crate::ui::{self, Choice, control};

const NAME_HINT: &str = "Letters, digits, `_` and `-`.";

pub(crate) async fn show(page: Page) -> Result<Response> {
    let tools = page.list(&LIST_TOOLS, PageRequest::default()).await?;
    let advice = html! { "A tool lets steps and agents call an API. Paste an example from the API's manual below." };
    let body = html! {
        @if tools.items.is_empty() {
            (ui::empty("No tools yet", advice))
        } @else {
            ul.card.rows {
                @for tool in &tools.items { (row(tool)) }
            }
        }
        (tools.next_link)
        (ui::folded_unless(tools.items.is_empty(), "Paste a curl command", curl_form(&page)))
        (ui::folded("Add an HTTP tool", http_form(&page)))
        (ui::folded("Import an OpenAPI document", openapi_form(&page)))
        (ui::folded("Add a Python tool", python_form(&page)))
    };
    Ok(super::render(&page, "Tools", body))
}

fn row(tool: &ToolSummary) -> Markup {
    let badge = match &tool.details {
        ToolDetails::Http(http) => &http.method,
        ToolDetails::App { app, .. } => app,
        ToolDetails::Python { .. } => "Python",
    };
    html! {
        li {
            a.main href=(super::path_of(&tool.name)) {
                (tool.name)
                span.excerpt { (tool.description.lines().next().unwrap_or_default()) }
            }
            span.badge { (badge) }
        }
    }
}

/// The new tool's own page follows, with its warnings and the rest of its settings.
fn form_that_opens_the_tool<'p>(page: &'p Page, operation: &'static OperationSpec) -> Form<'p> {
    page.form(operation).then(&format!("/tools/{}/edit", IdField::Name.placeholder())).quietly().done("Saved")
}

fn curl_form(page: &Page) -> Markup {
    let about_keys = if page.may(&SET_VARIABLE) {
        "A key in it is moved to a variable, which goes only to that host."
    } else {
        "A key in a header is stored encrypted. Any other needs a variable, which an admin sets."
    };
    let command = control("The command", "command")
        .example("curl https://api.example.com/tickets -H 'Authorization: Bearer …'")
        .hint(&format!("From an API's manual, or from a browser's “Copy as cURL”. Nothing is sent. {about_keys}"));
    let controls = html! {
        div data-secret { (command.required().code()) }
        (control("Name (optional)", "optional/name").hint(NAME_HINT).line())
    };
    form_that_opens_the_tool(page, &IMPORT_CURL).with_controls(controls, "Make the tool")
}

fn http_form(page: &Page) -> Markup {
    let address = control("Address", "url")
        .example("https://api.example.com/tickets/{{id}}")
        .hint("Its arguments, headers and the rest come next.");
    let controls = html! {
        (name_and_description())
        (control("Method", "method").value("GET").select(METHODS.map(Choice::plain).into()))
        (address.required().line())
    };
    form_that_opens_the_tool(page, &CREATE_HTTP_TOOL).with_controls(controls, "Save")
}

fn python_form(page: &Page) -> Markup {
    let controls = html! {
        (name_and_description())
        (control("Code", "code").hint("It reads `_args` and prints its result. Its arguments come next.").required().code())
    };
    form_that_opens_the_tool(page, &CREATE_PYTHON_TOOL).with_controls(controls, "Save")
}

fn openapi_form(page: &Page) -> Markup {
    let authorization = control("Authorization header for every tool (optional)", "optional/headers/Authorization")
        .example("Bearer {{global.TOKEN}}")
        .hint("If this is blank, they send what the document asks for.");
    let controls = html! {
        (control("The document", "spec_text").required().file_or_text())
        .row {
            (control("Base address (optional)", "optional/base_url").line())
            (control("Prefix for names (optional)", "name_prefix").line())
        }
        (authorization.line())
    };
    page.form(&IMPORT_OPENAPI).done("Saved").with_controls(controls, "Import")
}

fn name_and_description() -> Markup {
    html! {
        (control("Name", "name").hint(NAME_HINT).required().line())
        (control("Description", "description").hint(DESCRIPTION_HINT).line())
    }
}
