//! What is around every page: the document, the navigation and the tabs.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use synapse_base::{Code, Error};
use synapse_operations::OperationSpec;
use synapse_operations::catalog::agents::LIST_AGENTS;
use synapse_operations::catalog::chats::ASK_ASSISTANT;
use synapse_operations::catalog::knowledge::LIST_KNOWLEDGE_BASES;
use synapse_operations::catalog::memory::LIST_MEMORY_SCOPES;
use synapse_operations::catalog::runs::{LIST_RUNS, LIST_WAITING};
use synapse_operations::catalog::schedules::LIST_SCHEDULES;
use synapse_operations::catalog::settings::GET_SETTINGS;
use synapse_operations::catalog::tools::LIST_TOOLS;
use synapse_operations::catalog::webhooks::LIST_WEBHOOKS;
use synapse_operations::catalog::workflows::LIST_ORCHESTRATIONS;

use crate::page::Page;
use crate::{assets, ui};

/// A link to a part of the console. It is shown to those who may call its operation.
pub(crate) struct Section {
    path: &'static str,
    name: &'static str,
    operation: &'static OperationSpec,
}

pub(crate) struct Tab {
    path: String,
    name: &'static str,
}

static SECTIONS: [Section; 11] = [
    Section::new("/", "Waiting", &LIST_WAITING.spec),
    Section::new("/workflows", "Workflows", &LIST_ORCHESTRATIONS.spec),
    Section::new("/runs", "Runs", &LIST_RUNS.spec),
    Section::new("/agents", "Agents", &LIST_AGENTS.spec),
    Section::new("/ai", "Synapse AI", &ASK_ASSISTANT.spec),
    Section::new("/tools", "Tools", &LIST_TOOLS.spec),
    Section::new("/schedules", "Schedules", &LIST_SCHEDULES.spec),
    Section::new("/webhooks", "Webhooks", &LIST_WEBHOOKS.spec),
    Section::new("/knowledge", "Knowledge", &LIST_KNOWLEDGE_BASES.spec),
    Section::new("/memory", "Memory", &LIST_MEMORY_SCOPES.spec),
    Section::new("/settings", "Settings", &GET_SETTINGS.spec),
];

impl Section {
    pub(crate) const fn new(path: &'static str, name: &'static str, operation: &'static OperationSpec) -> Self {
        Self { path, name, operation }
    }

    /// Whether the page at `path` is in this part of the console.
    fn holds(&self, path: &str) -> bool {
        self.path.split('/').nth(1) == path.split('/').nth(1)
    }

    /// Returns `None` for someone who may not see the section.
    pub(crate) fn tab_on(&self, page: &Page) -> Option<Tab> {
        page.may(self.operation).then(|| Tab::new(self.path, self.name))
    }
}

impl Tab {
    pub(crate) fn new(path: &str, name: &'static str) -> Self {
        Self { path: path.into(), name }
    }
}

impl Page {
    pub(crate) fn render(&self, title: &str, body: Markup) -> Response {
        document(Some(self), title, body)
    }

    /// Renders a page of one narrow column.
    pub(crate) fn render_narrow(&self, title: &str, body: Markup) -> Response {
        self.render(title, html! { .narrow { (body) } })
    }

    pub(crate) fn refusal(&self, error: &Error) -> Response {
        let own = SECTIONS.iter().find(|section| section.holds(&self.path) && section.path != self.path);
        let section = own.filter(|section| self.may(section.operation)).unwrap_or(&SECTIONS[0]);
        refusal_document(Some(self), error, html! { a.button href=(section.path) { "Go to " (section.name) } })
    }

    pub(crate) fn tabs(&self, tabs: &[Tab]) -> Markup {
        html! {
            nav.tabs aria-label="Sections" {
                @for tab in tabs {
                    a href=(tab.path) aria-current=[(tab.path == self.path).then_some("page")] { (tab.name) }
                }
            }
        }
    }
}

/// Renders a page with no navigation, for someone who may not be signed in.
pub(crate) fn render(title: &str, body: Markup) -> Response {
    document(None, title, body)
}

/// Shows an error with no navigation, to someone who may not be signed in.
pub(crate) fn refusal(error: &Error) -> Response {
    refusal_document(None, error, html! { a.button href="/sign-in" { "Sign in" } })
}

/// Shows an error to someone who has no account, and so no other page to go to.
pub(crate) fn refusal_to_a_guest(error: &Error) -> Response {
    refusal_document(None, error, html! {})
}

fn refusal_document(page: Option<&Page>, error: &Error, way_on: Markup) -> Response {
    let title = if error.code == Code::NotFound { "Not found" } else { "That did not work" };
    let body = html! {
        .narrow {
            h1 { (title) }
            p.notice.error role="alert" { (ui::refusal(error)) }
            noscript {
                p { "Go back to correct it." }
            }
            .buttons { (way_on) }
        }
    };
    synapse_http::with_status_of(error, document(page, title, body))
}

fn document(page: Option<&Page>, title: &str, body: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            (head(title))
            body.alone[page.is_none()] {
                a.skip href="#main" { "Skip to the content" }
                @match page {
                    Some(page) => header.side { (brand()) (navigation(page)) (signed_in_as(page)) },
                    None => header { (brand()) },
                }
                main #main tabindex="-1" { (body) }
                #toast role="status" {}
                #stale role="status" {}
            }
        }
    };
    Html(document.into_string()).into_response()
}

fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta name="robots" content="noindex";
            title { (title) " · Synapse" }
            link rel="icon" href=(assets::address("icon.svg"));
            link rel="stylesheet" href=(assets::address("console.css"));
            script type="module" src=(assets::address("console.js")) {}
            script type="module" src=(assets::address("guard.js")) {}
            script type="module" src=(assets::address("tokens.js")) {}
            link rel="stylesheet" href=(assets::address("building.css"));
            script type="module" src=(assets::address("building.js")) {}
        }
    }
}

fn brand() -> Markup {
    html! {
        a.brand href="/" {
            img src=(assets::address("icon.svg")) alt="" width="22" height="22";
            "Synapse"
        }
    }
}

fn navigation(page: &Page) -> Markup {
    html! {
        nav aria-label="Main" {
            @for section in SECTIONS.iter().filter(|section| page.may(section.operation)) {
                a href=(section.path) aria-current=[section.holds(&page.path).then_some("page")] { (section.name) }
            }
        }
    }
}

fn signed_in_as(page: &Page) -> Markup {
    let caller = page.caller();
    html! {
        form.who method="post" action="/sign-out" data-plain {
            (page.token_field())
            @if caller.is_in_person() {
                a href="/account" title="Your account and workspaces" {
                    (caller.actor.name) ", " (caller.workspace.name)
                }
            } @else {
                span { (caller.actor.name) }
            }
            button.link { "Sign out" }
        }
    }
}
