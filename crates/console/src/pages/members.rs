//! The workspace's members, and those who are invited.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_accounts::Role;

use super::settings;
use crate::page::{Page, Shown};
use crate::ui::{self, control, text};

const ROLES: [(&str, &str); 6] = [
    ("viewer", "Viewer: only reads"),
    ("approver", "Approver: also answers"),
    ("runner", "Runner: also runs and chats"),
    ("builder", "Builder: also builds"),
    ("admin", "Admin: also members and settings"),
    ("owner", "Owner: also exports and deletes"),
];

fn role(page: &Page, value: &Value) -> Markup {
    control("Role", "role")
        .value(value)
        .select(ROLES.into_iter().filter(|(role, _)| *role != "owner" || page.visit.caller.role >= Role::Owner))
}

/// `given` may name another workspace.
pub(super) fn invitation(page: &Page, given: Value, usual_role: &str) -> Markup {
    let controls =
        html! { .row { (control("Email", "email").required().input("email")) (role(page, &usual_role.into())) } };
    page.action("invite_member", given).revealing("url", "Send them this link").form(controls, "Make an invitation")
}

pub(crate) async fn list(page: Page) -> Shown {
    let (members, more) = page.list("list_members", json!({}), "items").await?;
    let body = html! {
        section.card { h2 { "Invite someone" } p { "You get a link to send them. It works once, for a week." } (invitation(&page, Value::Null, "approver")) }
        ul.card.rows { @for member in &members { li id=(text(&member["id"])) {
            @let (email, named) = (text(&member["email"]), json!({"email": member["email"]}));
            @if member["invited_until"].is_string() {
                .main { (email) .quiet { "Invited as " (text(&member["role"])) ", until " (ui::time(&member["invited_until"])) } }
                @if member["role"] != "owner" || page.visit.caller.role >= Role::Owner {
                    (page.action("remove_member", named).done("Withdrawn").button("Withdraw", "small"))
                }
            } @else {
                .main {
                    (text(&member["name"])) " " span.quiet { (email) }
                    details.quiet { summary { (ui::in_words(text(&member["role"]))) } (page.action("set_member_role", named.clone()).done("Saved").form(role(&page, &member["role"]), "Save")) }
                }
                (page.action("remove_member", named).asking(&format!("Remove {email}, with their keys and connected apps?")).button("Remove", "small"))
            }
        } } }
        (more)
    };
    settings::show(&page, "Members", body).await
}
