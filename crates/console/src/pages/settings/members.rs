//! The workspace's members, and those who are invited.

use axum::response::Response;
use maud::{Markup, html};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_operations::Time;
use synapse_operations::catalog::common::PageInWorkspace;
use synapse_operations::catalog::members::{
    INVITE_MEMBER, LIST_MEMBERS, MemberSummary, REMOVE_MEMBER, SET_MEMBER_ROLE,
};

use crate::page::Page;
use crate::ui::{self, Choice, control};

const ROLES: [(Role, &str); 6] = [
    (Role::Viewer, "Viewer: only reads"),
    (Role::Approver, "Approver: also answers"),
    (Role::Runner, "Runner: also runs and chats"),
    (Role::Builder, "Builder: also builds"),
    (Role::Admin, "Admin: also members and settings"),
    (Role::Owner, "Owner: also exports and deletes"),
];

pub(crate) async fn list(page: Page) -> Result<Response> {
    let members = page.list(&LIST_MEMBERS, PageInWorkspace::default()).await?;
    let body = html! {
        section.card {
            h2 { "Invite someone" }
            p { "You get a link to send them. It works once, for a week." }
            (invitation_form(&page, None, Role::Approver))
        }
        ul.card.rows {
            @for member in &members.items { (row(&page, member)) }
        }
        (members.next_link)
    };
    super::render(&page, "Members", body).await
}

/// With no `workspace_id`, the invitation is to the caller's own workspace.
pub(super) fn invitation_form(page: &Page, workspace_id: Option<&str>, usual_role: Role) -> Markup {
    let controls = html! {
        .row {
            (control("Email", "email").required().input("email"))
            (role_control(page, usual_role))
        }
    };
    let mut form = page.form_that_reveals(&INVITE_MEMBER, "Send them this link");
    if let Some(workspace_id) = workspace_id {
        form = form.given("workspace", workspace_id);
    }
    form.with_controls(controls, "Make an invitation")
}

fn row(page: &Page, member: &MemberSummary) -> Markup {
    html! {
        li id=(member.id) {
            @match member.invited_until {
                Some(until) => (invited(page, member, until)),
                None => (joined(page, member)),
            }
        }
    }
}

fn invited(page: &Page, member: &MemberSummary, until: Time) -> Markup {
    let withdraw = page.form(&REMOVE_MEMBER).given("email", member.email.as_str()).done("Withdrawn");
    html! {
        .main {
            (member.email)
            .quiet { "Invited as " (member.role) ", until " (ui::time(until)) }
        }
        @if may_manage(page, member.role) { (withdraw.button("Withdraw", "small")) }
    }
}

fn joined(page: &Page, member: &MemberSummary) -> Markup {
    let email = member.email.as_str();
    let set_role = page.form(&SET_MEMBER_ROLE).given("email", email).done("Saved");
    let question = format!(
        "Remove {email}, with their keys and connected clients?\nThe invitations that they made are withdrawn too."
    );
    let remove = page.form(&REMOVE_MEMBER).given("email", email).asking(&question);
    let role = html! {
        (role_control(page, member.role))
        @if member.role >= Role::Admin { p { "A lower role withdraws the invitations that they made." } }
    };
    html! {
        .main {
            (member.name.as_deref().unwrap_or_default()) " " span.quiet { (email) }
            details.quiet {
                summary { (ui::in_words(&member.role.to_string())) }
                (set_role.with_controls(role, "Save"))
            }
        }
        (remove.button("Remove", "small"))
    }
}

fn role_control(page: &Page, chosen: Role) -> Markup {
    let offered = ROLES.iter().filter(|(role, _)| may_manage(page, *role));
    let choices = offered.map(|(role, label)| Choice::new(&role.to_string(), label)).collect();
    control("Role", "role").value(chosen.to_string()).select(choices)
}

/// Only an owner is offered what concerns other owners.
fn may_manage(page: &Page, role: Role) -> bool {
    role != Role::Owner || page.caller().role >= Role::Owner
}
