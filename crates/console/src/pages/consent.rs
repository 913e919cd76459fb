//! A client asks to be connected by OAuth, and an admin picks its tools.

use axum::response::Response;
use maud::{Markup, html};
use strum::VariantArray;
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_operations::Effect;
use synapse_operations::catalog::consent::{CONNECT_APP, GrantableTool, READ_APP_REQUEST};

use super::account;
use crate::page::Page;
use crate::ui;

const TITLE: &str = "Connect a client";
/// The parameters of the client's request, which the form passes on as they came.
const REQUEST_PARAMETERS: [&str; 7] =
    ["client_id", "redirect_uri", "response_type", "code_challenge", "code_challenge_method", "resource", "state"];

/// The tools are offered in these groups, in this order.
#[derive(Clone, Copy, PartialEq, strum::Display, VariantArray)]
enum Group {
    Read,
    #[strum(to_string = "Run and remember")]
    Run,
    #[strum(to_string = "Answer for a person")]
    Answer,
    Build,
    Delete,
}

impl Group {
    fn of(tool: &GrantableTool) -> Self {
        match tool.role {
            Role::Viewer => Self::Read,
            Role::Approver => Self::Answer,
            Role::Builder if tool.effect == Effect::Deletes => Self::Delete,
            Role::Builder => Self::Build,
            _ => Self::Run,
        }
    }
}

pub(crate) async fn show(page: Page) -> Result<Response> {
    let switcher = account::workspace_switcher(&page, &page.address()).await?;
    if !page.may(&CONNECT_APP) {
        return Ok(page.render_narrow(TITLE, html! { (ask_an_admin(&page)) (switcher) }));
    }
    // Another program wrote these parameters, so the pipeline reads them and says what is missing.
    let request = request_of(&page);
    let consent = page.operations.call_with_json(&page.context, &READ_APP_REQUEST, request.clone()).await?;
    let body = html! {
        h1 { "Connect " (ui::exact(&consent.name)) " to " (page.caller().workspace.name) "?" }
        @if let Some(fault) = &consent.fault {
            p.notice.error { (ui::message(&fault.message)) }
            p { a.button href=(fault.url) { "Back to " (consent.returns_to) } }
        } @else {
            p.notice.warning {
                "The client chose that name itself. Access goes to " strong { (consent.returns_to) } ". "
                "Go on only if you have just asked for this there."
            }
            (switcher)
            (grant_card(&page, request, &consent.tools))
        }
    };
    Ok(page.render_narrow(TITLE, body))
}

fn request_of(page: &Page) -> Object {
    let mut request = Object::new();
    for name in REQUEST_PARAMETERS {
        if let Some(value) = page.query(name) {
            request.insert(name.into(), value.into());
        }
    }
    request
}

fn ask_an_admin(page: &Page) -> Markup {
    let advice = html! {
        "Only an owner or an admin can connect a client to " (page.caller().workspace.name) ". "
        "If your client takes a key, make one under " a href="/account" { "your account" } "."
    };
    ui::empty("Ask an admin", advice)
}

fn grant_card(page: &Page, request: Object, tools: &[GrantableTool]) -> Markup {
    let mut form = page.form_that_leaves(&CONNECT_APP);
    for (name, value) in request {
        form = form.given(&name, value);
    }
    let controls = html! {
        @for group in Group::VARIANTS { (tool_group(*group, tools)) }
        .buttons data-guarded {
            button.primary name="flag/approve" value="true" { "Connect" }
            button name="flag/approve" value="false" { "Do not connect" }
        }
    };
    html! {
        .card {
            p {
                "It acts as " (page.caller().actor.name) ", with only the tools that you tick. "
                "Cut it off at any time under Settings, API keys."
            }
            (form.around(controls))
        }
    }
}

fn tool_group(group: Group, all_tools: &[GrantableTool]) -> Markup {
    let tools: Vec<_> = all_tools.iter().filter(|tool| Group::of(tool) == group).collect();
    if tools.is_empty() {
        return html! {};
    }
    html! {
        fieldset {
            legend {
                (group) " "
                button.link type="button" data-ticks hidden { "All or none" }
            }
            .grants {
                @for tool in tools {
                    label.check {
                        input type="checkbox" name="many/tools" value=(tool.id) checked[group == Group::Read];
                        span {
                            (tool.name)
                            small { (ui::message(&tool.description)) }
                        }
                    }
                }
            }
        }
    }
}
