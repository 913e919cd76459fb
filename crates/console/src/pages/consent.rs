//! An app asks to be connected by OAuth, and an admin picks its tools.

use maud::{Markup, html};
use serde_json::Value;

use super::account;
use crate::page::{Page, Shown};
use crate::ui::{self, items, text};

const TITLE: &str = "Connect an app";
const REQUEST: [&str; 7] =
    ["client_id", "redirect_uri", "response_type", "code_challenge", "code_challenge_method", "resource", "state"];

fn group_of(tool: &Value) -> &'static str {
    match text(&tool["role"]) {
        "viewer" => "Read",
        "approver" => "Answer for a person",
        "builder" if tool["effect"] == "deletes" => "Delete",
        "builder" => "Build",
        _ => "Run and remember",
    }
}

fn choices(tools: &Value) -> Markup {
    html! { @for group in ["Read", "Run and remember", "Answer for a person", "Build", "Delete"] {
        @let own = Vec::from_iter(items(tools).filter(|tool| group_of(tool) == group));
        @if !own.is_empty() { fieldset {
            legend { (group) " " button.link type="button" data-ticks hidden { "All or none" } }
            .grants { @for tool in own { label.check {
                input type="checkbox" name="many/tools" value=(text(&tool["id"])) checked[group == "Read"];
                span { (text(&tool["name"])) small { (ui::message(text(&tool["description"]))) } }
            } } }
        } }
    } }
}

pub(crate) async fn show(page: Page) -> Shown {
    let request: Value = REQUEST.into_iter().filter_map(|name| Some((name, page.query(name)?))).collect();
    let (switcher, caller) = (account::switcher(&page, &page.with_query("cursor", "")).await?, &page.visit.caller);
    if !page.may("connect_app") {
        let why = html! { "Only an owner or an admin can connect an app to " (caller.workspace.name) ". With a client that takes a key, make one under " a href="/account" { "your account" } "." };
        return page.show(TITLE, html! { .narrow { (ui::empty("Ask an admin", why)) (switcher) } });
    }
    let asking = page.call("read_app_request", request.clone()).await?;
    let controls = html! {
        (choices(&asking["tools"]))
        .buttons data-guarded { button.primary name="flag/approve" value="true" { "Connect" } button name="flag/approve" value="false" { "Do not connect" } }
    };
    let body = html! { .narrow {
        h1 { "Connect " (ui::exact(text(&asking["name"]))) " to " (caller.workspace.name) "?" }
        @if asking["fault"].is_object() {
            p.notice.error { (ui::message(text(&asking["fault"]["message"]))) }
            p { a.button href=(text(&asking["fault"]["url"])) { "Back to " (text(&asking["returns_to"])) } }
        } @else {
            p.notice.warning { "The app chose that name itself. Access goes to " strong { (text(&asking["returns_to"])) } ". Go on only if you have just asked for this there." }
            (switcher)
            .card { p { "It acts as " (caller.actor.name) ", with only the tools that you tick. Cut it off at any time under Settings, API keys." } (page.action("connect_app", request).leaving().around(controls)) }
        }
    } };
    page.show(TITLE, body)
}
