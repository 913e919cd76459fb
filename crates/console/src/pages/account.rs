//! What is a person's own: their workspaces, their keys and their password.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;

use super::sign_in::{new_password, own_password};
use crate::page::{Page, Shown};
use crate::ui::{self, control, text};

/// Empty for someone with nowhere else to go.
pub(super) async fn switcher(page: &Page, then: &str) -> Result<Markup> {
    let (all, current) = (page.few("list_own_workspaces").await?, page.visit.caller.workspace.id.to_string());
    Ok(html! { @if all.len() > 1 { section.card {
        h2 { "Your workspaces" }
        ul.rows { @for workspace in &all { li {
            .main { (text(&workspace["name"])) " " span.quiet { (text(&workspace["role"])) } }
            @if workspace["id"] == current { (ui::badge("current")) } @else {
                form method="post" action="/switch" {
                    @for (name, value) in [("_token", &*page.token), ("_then", then), ("workspace", text(&workspace["id"]))] { input type="hidden" name=(name) value=(value); }
                    button.small aria-label={ "Switch to " (text(&workspace["name"])) } { "Switch" }
                }
            }
        } } }
    } } })
}

pub(crate) async fn show(page: Page) -> Shown {
    let ((keys, more), caller) = (page.list("list_own_keys", json!({}), "items").await?, &page.visit.caller);
    let new = html! {
        (control("Name", "name").example("Claude Code on my laptop").required().line())
        @if page.may("create_orchestration") { (control("Can also build", "flag/can_build").hint("Without it, the key reads and runs.").check()) }
    };
    let passwords =
        html! { .row { (own_password("Current password", "current")) (new_password("New password", "new")) } };
    let body = html! { .narrow {
        (ui::heading(&caller.actor.name, html! {}))
        p.lead { "You are " (caller.role) " in " (caller.workspace.name) "." }
        (switcher(&page, "/").await?)
        section.card {
            header.heading { h2 { "Your keys" } a.button.small href="/docs" { "View docs" } }
            p { "They act as you, never with more rights than you have, and end if you leave the workspace." }
            ul.rows { @for key in &keys { (super::keys::row(&page, key, "revoke_own_key")) } }
            (more)
            (page.action("create_own_key", Value::Null).revealing("key", "Your new key").form(new, "Create key"))
        }
        section.card {
            h2 { "Your password" }
            p { "Changing it signs you out everywhere, and ends the links that you made to sign in or to answer a question. Your keys and connected apps go on working." }
            (page.action("change_password", Value::Null).then("/sign-in").done("Changed").form(passwords, "Change it"))
        }
    } };
    page.show("Your account", body)
}
