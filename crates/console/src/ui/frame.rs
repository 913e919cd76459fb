//! What is around every page.

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use synapse_base::{Code, Error};

use crate::assets;
use crate::page::Page;

/// Each is shown to those who may call its operation.
const SECTIONS: [(&str, &str, &str); 10] = [
    ("/", "Waiting", "list_waiting"),
    ("/workflows", "Workflows", "list_orchestrations"),
    ("/runs", "Runs", "list_runs"),
    ("/agents", "Agents", "list_agents"),
    ("/ai", "Synapse AI", "ask_assistant"),
    ("/tools", "Tools", "list_tools"),
    ("/schedules", "Schedules", "list_schedules"),
    ("/knowledge", "Knowledge", "list_knowledge_bases"),
    ("/memory", "Memory", "list_memory_scopes"),
    ("/settings", "Settings", "get_settings"),
];

fn brand() -> Markup {
    html! { a.brand href="/" { img src=(assets::address("icon.svg")) alt="" width="22" height="22"; "Synapse" } }
}

fn navigation(page: &Page) -> Markup {
    let caller = &page.visit.caller;
    let is_current = |path: &str| page.path.split('/').nth(1) == path.split('/').nth(1);
    html! { header.side {
        (brand())
        nav aria-label="Main" {
            @for (path, name, _) in SECTIONS.into_iter().filter(|(.., operation)| page.may(operation)) {
                a href=(path) aria-current=[is_current(path).then_some("page")] { (name) }
            }
        }
        form.who method="post" action="/sign-out" data-plain {
            input type="hidden" name="_token" value=(page.token);
            @if caller.is_in_person() {
                a href="/account" title="Your account and workspaces" { (caller.actor.name) ", " (caller.workspace.name) }
            } @else {
                span { (caller.actor.name) }
            }
            button.link { "Sign out" }
        }
    } }
}

/// With no `page`, for someone who is not signed in.
pub(crate) fn document(page: Option<&Page>, title: &str, body: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                title { (title) " · Synapse" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("console.css"));
                script type="module" src=(assets::address("console.js")) {}
                script type="module" src=(assets::address("guard.js")) {}
            }
            body.alone[page.is_none()] {
                a.skip href="#main" { "Skip to the content" }
                @if let Some(page) = page { (navigation(page)) } @else { header { (brand()) } }
                main #main tabindex="-1" { (body) }
                #toast role="status" {}
            }
        }
    };
    Html(document.0)
}

pub(crate) fn refusal(page: Option<&Page>, error: &Error) -> Response {
    let title = if error.code == Code::NotFound { "Not found" } else { "That did not work" };
    let body = html! { .narrow { h1 { (title) } p.notice.error role="alert" { (super::message(&error.message)) } noscript { p { "Go back to correct it." } } } };
    synapse_http::with_status_of(error, document(page, title, body))
}

/// A form may not redirect to another site, by the content security policy. A page may.
pub(crate) fn leave(page: &Page, url: &str) -> Response {
    let body = html! { .narrow { h1 { "One moment" } p { a.button.primary href=(url) { "Go on" } } } };
    ([(header::REFRESH, format!("0; url={url}"))], document(Some(page), "One moment", body)).into_response()
}
