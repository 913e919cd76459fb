//! The operator's page of all workspaces.

use axum::response::Response;
use maud::{Markup, html};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_operations::PageRequest;
use synapse_operations::catalog::billing::{GRANT_CREDITS, LIST_PLANS, Plan};
use synapse_operations::catalog::members::CREATE_PASSWORD_LINK;
use synapse_operations::catalog::workspaces::{CREATE_WORKSPACE, LIST_WORKSPACES, UPDATE_WORKSPACE, WorkspaceResult};

use super::plans::BUILT_IN_PLAN;
use super::{members, usage};
use crate::page::Page;
use crate::ui::{self, Choice, Control, control};

const WORKSPACES_A_PAGE: u32 = 50;
/// An operation takes this in place of a plan's name, for a workspace with no plan.
const NO_PLAN: &str = "none";

pub(crate) async fn list(page: Page) -> Result<Response> {
    let workspaces = page.list(&LIST_WORKSPACES, PageRequest { cursor: None, limit: Some(WORKSPACES_A_PAGE) }).await?;
    let plans = page.short_list(&LIST_PLANS).await?;
    let body = html! {
        .entries {
            @for workspace in &workspaces.items { (entry(&page, workspace, &plans)) }
        }
        (workspaces.next_link)
        (ui::folded("Add a workspace", create_form(&page, &plans)))
        (ui::folded("Someone forgot their password", password_link_form(&page)))
    };
    super::render(&page, "Workspaces", body).await
}

fn entry(page: &Page, workspace: &WorkspaceResult, plans: &[Plan]) -> Markup {
    let usage_address = format!("/settings/usage?workspace={}", ui::encoded(&workspace.name));
    html! {
        details.entry id=(workspace.id) {
            (summary(workspace))
            (update_form(page, workspace, plans))
            @if workspace.plan.is_some() {
                p.aside {
                    a href=(usage_address) { "What it has spent" }
                }
            }
            (ui::aside("Invite someone", members::invitation_form(page, Some(&workspace.id), Role::Owner)))
            @if workspace.credits_left.is_some() {
                (ui::aside("Grant credits", grant_form(page, workspace)))
            }
        }
    }
}

fn summary(workspace: &WorkspaceResult) -> Markup {
    html! {
        summary {
            strong { (workspace.name) }
            span.quiet { (workspace.plan.as_deref().unwrap_or("no plan")) }
            @if let Some(left) = workspace.credits_left {
                span.end.quiet { (usage::credits(left)) " credits left" }
            }
        }
    }
}

fn update_form(page: &Page, workspace: &WorkspaceResult, plans: &[Plan]) -> Markup {
    let controls = html! {
        (plan_control(workspace.plan.as_deref().unwrap_or(NO_PLAN), plans))
        (lending_control().value(workspace.lend_providers).checkbox())
    };
    page.form(&UPDATE_WORKSPACE).given("workspace", workspace.id.as_str()).done("Saved").with_controls(controls, "Save")
}

fn create_form(page: &Page, plans: &[Plan]) -> Markup {
    let controls = html! {
        (control("Name", "name").required().line())
        (plan_control(BUILT_IN_PLAN, plans))
        (lending_control().checkbox())
    };
    page.form(&CREATE_WORKSPACE).done("Made").with_controls(controls, "Create")
}

fn plan_control(chosen: &str, plans: &[Plan]) -> Markup {
    let names = plans.iter().map(|plan| Choice::plain(&plan.name)).collect();
    control("Plan", "plan").value(chosen).select(Choice::new(NO_PLAN, "None: no quota").followed_by(names))
}

fn lending_control() -> Control {
    control("Lend it the install's provider keys and private hosts", "flag/lend_providers")
}

fn grant_form(page: &Page, workspace: &WorkspaceResult) -> Markup {
    let controls = html! {
        .row {
            (control("Credits", "credits").required().input("number"))
            (control("Note", "note").line())
        }
    };
    page.form(&GRANT_CREDITS).given("workspace", workspace.id.as_str()).done("Granted").with_controls(controls, "Grant")
}

fn password_link_form(page: &Page) -> Markup {
    let email = control("Email", "email").required().input("email");
    page.form_that_reveals(&CREATE_PASSWORD_LINK, "Send them this link").with_controls(email, "Make a link")
}
