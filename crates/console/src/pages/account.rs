//! What is a person's own: their workspaces, their keys and their password.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::PageRequest;
use synapse_operations::catalog::keys::{CREATE_KEY, CREATE_OWN_KEY, KeySummary, LIST_OWN_KEYS, REVOKE_OWN_KEY};
use synapse_operations::catalog::members::{CHANGE_PASSWORD, LIST_OWN_WORKSPACES, Membership};
use synapse_operations::catalog::workflows::CREATE_ORCHESTRATION;

use super::settings::keys;
use super::sign_in::{current_password, new_password};
use crate::forms::fields::steering;
use crate::page::{Listing, Page};
use crate::ui::{self, control};

pub(crate) async fn show(page: Page) -> Result<Response> {
    if !page.caller().is_in_person() {
        return Ok(page.render_narrow("Your account", no_account(&page)));
    }
    let own_keys = page.list(&LIST_OWN_KEYS, PageRequest::default()).await?;
    let switcher = workspace_switcher(&page, "/").await?;
    let names = keys::ToolNames::for_clients_among(&page, &own_keys.items).await?;
    let caller = page.caller();
    let body = html! {
        (ui::heading(&caller.actor.name))
        p.lead { "You are " (caller.role) " in " (caller.workspace.name) "." }
        (switcher)
        (keys_card(&page, &own_keys, &names))
        (password_card(&page))
    };
    Ok(page.render_narrow("Your account", body))
}

fn no_account(page: &Page) -> Markup {
    let advice = html! {
        "You signed in with a key, and not with a password. "
        @if page.may(&CREATE_KEY) {
            "Make more keys under " a href="/settings/keys" { "Settings, API keys" } "."
        } @else {
            "For another key, or for an invitation, ask an admin."
        }
    };
    html! {
        (ui::heading(&page.caller().actor.name))
        (ui::empty("A key has no account", advice))
    }
}

/// Offers the person's other workspaces, if they have any. `then` is the page that follows a switch.
pub(super) async fn workspace_switcher(page: &Page, then: &str) -> Result<Markup> {
    let memberships = page.short_list(&LIST_OWN_WORKSPACES).await?;
    Ok(html! {
        @if memberships.len() > 1 {
            section.card {
                h2 { "Your workspaces" }
                ul.rows {
                    @for workspace in &memberships { (workspace_row(page, workspace, then)) }
                }
            }
        }
    })
}

fn workspace_row(page: &Page, workspace: &Membership, then: &str) -> Markup {
    let is_current = workspace.id == page.caller().workspace.id.to_string();
    html! {
        li {
            .main { (workspace.name) " " span.quiet { (workspace.role) } }
            @if is_current {
                (ui::badge("current"))
            } @else {
                @let button = html! { button.small aria-label={ "Switch to " (workspace.name) } { "Switch" } };
                (switch_form(page, workspace, then, button))
            }
        }
    }
}

pub(crate) fn switch_form(page: &Page, workspace: &Membership, then: &str, button: Markup) -> Markup {
    html! {
        form method="post" action="/switch" {
            (page.token_field())
            (ui::hidden_field(steering::THEN, then))
            (ui::hidden_field("workspace", &workspace.id))
            (button)
        }
    }
}

fn keys_card(page: &Page, own_keys: &Listing<KeySummary>, names: &keys::ToolNames) -> Markup {
    let controls = html! {
        (keys::name_control())
        @if page.may(&CREATE_ORCHESTRATION) {
            (control("Can also build", "flag/can_build").hint("Without it, the key reads and runs.").checkbox())
        }
    };
    html! {
        section.card {
            (keys::heading("Your keys"))
            p { "They act as you, never with more rights than you have, and end if you leave the workspace." }
            ul.rows {
                @for key in &own_keys.items { (keys::row(page, key, names, &REVOKE_OWN_KEY)) }
            }
            (own_keys.next_link)
            (page.form_that_reveals(&CREATE_OWN_KEY, "Your new key").with_controls(controls, "Create key"))
        }
    }
}

fn password_card(page: &Page) -> Markup {
    let controls = html! {
        .row {
            (current_password("Current password", "current"))
            (new_password("New password", "new"))
        }
    };
    html! {
        section.card {
            h2 { "Your password" }
            p {
                "Changing it signs you out everywhere, and ends the links that you made to sign in or to answer a "
                "question. Your keys and connected clients go on working."
            }
            (page.form(&CHANGE_PASSWORD).then("/sign-in").done("Changed").with_controls(controls, "Change it"))
        }
    }
}
