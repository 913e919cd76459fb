//! Synapse AI: where a chat with it starts, and what it proposes.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::chat;
use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};
use crate::{changes, questions};

pub(crate) async fn start(page: Page) -> Shown {
    let (chats, settings) =
        (page.call("list_assistant_chats", Value::Null).await?, page.call("get_settings", Value::Null).await?);
    let body = html! { .narrow {
        (ui::heading("Synapse AI", html! {}))
        p.lead { "Describe a job in plain words. You see the workflow drawn, and nothing is saved until you say so." }
        @if settings["default_model"] == "caller" {
            (ui::empty("It needs a model", html! { "Add a provider's key under " a href="/settings/models" { "Settings, Models" } "." }))
        } @else {
            (page.action("ask_assistant", Value::Null).then("/ai/{session_id}").around(chat::composer("Draft a reply to a complaint, and ask me before it counts as sent")))
        }
        @if chats["items"][0].is_object() { section.card { h2 { "Your chats" } ul.rows { @for chat in items(&chats["items"]) {
            li { a.main href=(ui::path("ai", &chat["id"])) { (text(&chat["message"])) } span.quiet { (ui::time(&chat["at"])) } }
        } } } }
    } };
    page.show("Synapse AI", body)
}

/// A held call, shown by what it would do if it were made now.
pub(super) async fn proposal(page: &Page, run_id: &Value, question: &Value) -> Markup {
    let (operation, arguments) = (text(&question["context"]["tool"]), &question["context"]["arguments"]);
    let preview = page
        .operations
        .dry_run(&page.visit, operation, arguments.as_object().cloned().unwrap_or_default())
        .await
        .map(|preview| json!(preview));
    let answer = page.action("answer_run", json!({"run_id": run_id, "question_id": question["id"], "wait_seconds": 0}));
    html! { article.card.question id=(text(&question["id"])) {
        @match &preview {
            Ok(preview) if preview["after"].is_object() => {
                h2 { @if preview["before"].is_null() { "A new workflow: " } @else { "Changes to " } (text(&preview["after"]["name"])) }
                (changes::shown(&preview["before"], &preview["after"]))
            }
            _ => { h2 { (ui::in_words(operation)) } .context { (ui::value(arguments)) } }
        }
        @match &preview {
            Ok(preview) => {
                @if preview["replaces"][0].is_object() {
                    .notice.warning.replacing {
                        p { "Saving would replace:" }
                        ul { @for thing in items(&preview["replaces"]) { li { (ui::message(text(&thing["loss"]))) "." } } }
                    }
                } @else if preview["after"].is_null() && preview["result"]["version"].as_u64() > Some(1) {
                    p.notice.warning { "This changes one that is there already." }
                }
                (ui::warnings(&preview["result"]["warnings"]))
            }
            Err(refusal) => p.notice.error { (ui::message(&refusal.message)) },
        }
        (answer.around(html! { (control("What should be different? (optional)", "text/answer/reason").line()) (questions::yes_and_no("Save", "Do not save")) }))
    } }
}

/// A link to the workflow that a call saved.
pub(super) fn saved(call: &Value) -> Markup {
    let is_an_edit = call["answered_by"].is_string()
        && ["orchestration", "step"].iter().any(|kind| text(&call["tool"]).contains(kind));
    html! { @if is_an_edit && call["output"]["id"].is_string() {
        p.notice.success { "Saved: " a href=(ui::path("workflows", &call["output"]["id"])) { (text(&call["output"]["name"])) } ", version " (call["output"]["version"]) }
    } }
}
