//! A chat, with an agent or with Synapse AI: its turns, their calls, what waits for approval, and citations.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;

use super::run::{self, History};
use super::{assistant, document};
use crate::page::{Page, Shown};
use crate::questions;
use crate::ui::{self, items, text};

pub(super) fn composer(invitation: &str) -> Markup {
    html! { .composer {
        textarea name="message" rows="2" aria-label=(invitation) placeholder=(invitation) required autofocus data-sends {}
        button.primary { "Send" }
    } }
}

/// Each opens to the passage, as the agent's search found it.
fn citations(run: &Value, history: &History) -> Markup {
    let passage = |label: &Value| {
        history.ended.iter().flat_map(|call| items(&call["output"]["passages"])).find(|found| found["label"] == *label)
    };
    html! {
        @for cited in items(&run["citations"]) {
            details.citation {
                summary { span.badge { (text(&cited["label"])) } (text(&cited["document"])) @if cited["location"] != "" { ", " (text(&cited["location"])) } }
                @if let Some(found) = passage(&cited["label"]) { (ui::value(&found["text"])) }
                a href=(document::address(&cited["kb_id"], &cited["doc_id"], cited["chunk_id"].as_str())) { "Open it in " (text(&cited["kb"])) }
            }
        }
        @for label in items(&run["unresolved_citations"]) { p.notice.warning { "No search found a passage " (text(label)) ", so that claim has no source." } }
    }
}

/// With its run.
async fn turn(page: &Page, turn: &Value, is_assistants: bool) -> Result<(Markup, Value)> {
    let (run_id, mut asked) = (&turn["run_id"], Vec::new());
    let run = page.call("get_run", json!({"run_id": run_id})).await?;
    let history = History::of(page, text(run_id)).await?;
    for question in items(&run["questions"]) {
        asked.push(match is_assistants && question["held"] == true {
            true => assistant::proposal(page, run_id, question).await,
            false => questions::card(page, run_id, question, html! {}),
        });
    }
    let markup = html! { .turn id=(text(run_id)) {
        .said.text { (text(&turn["message"])) }
        @for call in history.ended.iter().chain(&history.under_way).filter(|call| call["agent"].is_string()) {
            @if call["tool"].is_string() {
                (run::entry(call, None))
                @if is_assistants { (assistant::saved(call)) }
            } @else if let Some(words) = call["output"].as_str() { .reply.text { (words) } }
        }
        .questions id={ "questions-" (text(run_id)) } { @for question in asked { (question) } }
        @match text(&run["status"]) {
            "completed" => { .reply.text { (text(&run["response"])) } (citations(&run, &history)) }
            "queued" | "running" => p.working role="status" { "Working" },
            "failed" => p.notice.error { (ui::message(text(&run["error"]["message"]))) },
            "cancelled" => p.quiet { "Stopped." },
            _ => {}
        }
        (run::unconfirmed_calls(&run))
    } };
    Ok((markup, run))
}

async fn show(page: &Page, is_assistants: bool) -> Shown {
    let (mut turns, mut last) = (Vec::new(), Value::Null);
    for one in items(&page.call("list_turns", json!({"session_id": page.id})).await?["turns"]) {
        let (markup, run) = turn(page, one, is_assistants).await?;
        turns.push(markup);
        last = run;
    }
    let (name, status, this_turn) =
        (text(&last["orchestration_name"]), text(&last["status"]), json!({"run_id": last["run_id"]}));
    let (send, start) = match is_assistants {
        true => (page.action("ask_assistant", json!({"session_id": page.id})), "/ai".into()),
        false => (
            page.action("chat_with_agent", json!({"session_id": page.id, "wait_seconds": 0})),
            ui::path("agents", &last["orchestration_id"]),
        ),
    };
    let body = html! { .chat.narrow[!is_assistants] {
        (ui::heading(name, html! { a.button href=(start) { "New chat" } }))
        // Each look at a proposal rehearses it.
        @if !is_assistants || status == "running" { (ui::following(&last)) }
        @for turn in turns { (turn) }
        @if matches!(status, "queued" | "running" | "paused") {
            #stop { (page.action("cancel_run", this_turn).button("Stop", "small")) }
        } @else {
            #send {
                @if status == "failed" { (page.action("retry_run", json!({"run_id": last["run_id"], "wait_seconds": 0})).button("Try again", "small")) }
                (send.around(composer("Your message")))
            }
        }
    } };
    page.show(name, body)
}

pub(crate) async fn with_agent(page: Page) -> Shown {
    show(&page, false).await
}

pub(crate) async fn with_assistant(page: Page) -> Shown {
    show(&page, true).await
}
