//! The workspace's API keys and connected clients.

use std::collections::HashMap;

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::OperationSpec;
use synapse_operations::catalog::common::PageInWorkspace;
use synapse_operations::catalog::keys::{CREATE_KEY, CREATE_OWN_KEY, KeySummary, LIST_KEYS, REVOKE_KEY};

use crate::page::Page;
use crate::ui::{self, Choice, control};

const ROLES: [(&str, &str); 6] = [
    ("runner", "Runner: reads, runs and chats"),
    ("builder", "Builder: can also build and delete"),
    ("approver", "Approver: reads and answers"),
    ("viewer", "Viewer: only reads"),
    ("memory", "Memory: the memory tools alone"),
    ("admin", "Admin: also keys and settings"),
];

pub(crate) async fn list(page: Page) -> Result<Response> {
    let listed = page.list(&LIST_KEYS, PageInWorkspace::default()).await?;
    let names = ToolNames::for_clients_among(&page, &listed.items).await?;
    let (clients, keys): (Vec<_>, Vec<_>) = listed.items.iter().partition(|key| is_a_client(key));
    let body = html! {
        (new_key_card(&page))
        ul.card.rows {
            @for key in keys { (row(&page, key, &names, &REVOKE_KEY)) }
        }
        @if !clients.is_empty() {
            section.card #clients {
                h2 { "Connected clients" }
                ul.rows {
                    @for client in clients { (row(&page, client, &names, &REVOKE_KEY)) }
                }
            }
        }
        (listed.next_link)
    };
    super::render(&page, "API keys", body).await
}

/// A client is granted a workflow by its id. This has the names of the workflows that are offered.
pub(crate) struct ToolNames(HashMap<String, String>);

impl ToolNames {
    pub(crate) async fn for_clients_among(page: &Page, keys: &[KeySummary]) -> Result<Self> {
        let mut offered = Vec::new();
        if keys.iter().any(is_a_client) {
            offered = page.operations.offered_workflows(&page.context, None, u32::MAX).await?;
        }
        Ok(Self(offered.into_iter().map(|workflow| (workflow.id.into(), workflow.name)).collect()))
    }

    fn of(&self, page: &Page, granted: &[String]) -> Vec<String> {
        let name_of = |tool: &String| match self.0.get(tool) {
            Some(workflow) => format!("Run “{workflow}”"),
            None if page.operations.spec_of(tool).is_some() => ui::action_in_words(tool),
            None => "A workflow that is no longer offered".into(),
        };
        granted.iter().map(name_of).collect()
    }
}

/// A connected client is a key that was granted only some tools.
fn is_a_client(key: &KeySummary) -> bool {
    key.granted.is_some()
}

fn new_key_card(page: &Page) -> Markup {
    let usual_role = page.caller().workspace.usual_key_role().to_string();
    let controls = html! {
        .row {
            (name_control())
            (control("Role", "role").value(usual_role).select(Choice::list(&ROLES)))
        }
    };
    html! {
        section.card {
            (heading("A new key"))
            @if page.may(&CREATE_OWN_KEY) {
                p {
                    "It is a service's, and stays when you leave. "
                    "For one that acts as you, see " a href="/account" { "your account" } "."
                }
            }
            (page.form_that_reveals(&CREATE_KEY, "Your new key").with_controls(controls, "Create key"))
        }
    }
}

pub(crate) fn heading(title: &str) -> Markup {
    html! {
        header.heading {
            h2 { (title) }
            a.button.small href="/docs" { "View docs" }
        }
    }
}

pub(crate) fn name_control() -> Markup {
    control("Name", "name").example("Claude Code on my laptop").required().line()
}

/// Shows a key or a connected client, with a button that calls `revoke`.
pub(crate) fn row(page: &Page, key: &KeySummary, names: &ToolNames, revoke: &'static OperationSpec) -> Markup {
    let verb = if is_a_client(key) { "Cut off" } else { "Revoke" };
    let question = format!("{verb} “{}” for good?", key.name);
    let revoke = page.form(revoke).given("key", key.id.as_str()).asking(&question);
    html! {
        li {
            @match &key.granted {
                Some(tools) => (about_a_client(key, &names.of(page, tools))),
                None => (about_a_key(key)),
            }
            @if key.revoked_at.is_some() {
                (ui::badge("revoked"))
            } @else {
                (revoke.button(verb, "small"))
            }
        }
    }
}

fn about_a_key(key: &KeySummary) -> Markup {
    let start = key.starts_with.as_deref().unwrap_or_default();
    html! {
        .main {
            (key.name) " " code { (start) "…" }
            .quiet { (ui::in_words(&key.role.to_string())) " · " (owner_and_last_use(key)) }
        }
    }
}

fn about_a_client(client: &KeySummary, tools: &[String]) -> Markup {
    html! {
        .main {
            (client.name)
            .quiet { (owner_and_last_use(client)) }
            details.quiet {
                summary { (ui::count(tools.len(), "tool")) }
                (tools.join(", "))
            }
        }
    }
}

fn owner_and_last_use(key: &KeySummary) -> Markup {
    html! {
        @if let Some(person) = &key.person { "as " (person) " · " }
        "last used: " (ui::time_or_never(key.last_used_at))
    }
}
