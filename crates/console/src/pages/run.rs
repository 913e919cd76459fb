//! One run, as it goes.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::ids::RunId;
use synapse_base::{Code, Result};
use synapse_operations::FollowFrom;

use crate::graph::{self, Graph, Mark};
use crate::page::{Page, Shown};
use crate::questions;
use crate::ui::{self, items, text};

const STEPS_A_PAGE: usize = 200;

/// A run's steps and its agents' calls: those that have ended, in that order, and those under way.
#[derive(Default)]
pub(super) struct History {
    pub(super) ended: Vec<Value>,
    pub(super) under_way: Vec<Value>,
}

impl History {
    pub(super) async fn of(page: &Page, run_id: &str) -> Result<Self> {
        let (mut following, mut history) =
            (page.operations.follow(&page.visit, &RunId::new(run_id), FollowFrom::Start).await?, Self::default());
        while let Some(news) = following.next().await? {
            history.ended.extend(news.ended.iter().map(|record| json!(record)));
            if news.is_all_so_far {
                history.under_way = news.under_way.iter().map(|record| json!(record)).collect();
                break;
            }
        }
        Ok(history)
    }

    fn on_the_graph(&self, run: &Value) -> Graph {
        let (mut marks, mut taken, mut last, mut times) =
            (HashMap::new(), HashSet::new(), HashMap::new(), HashMap::new());
        let is_own_step = |record: &&Value| record["workflow"].is_null() && record["agent"].is_null();
        for record in self.ended.iter().chain(&self.under_way).filter(is_own_step) {
            let (step, has_ended) = (text(&record["step_id"]), record["number"] != 0);
            let status = match has_ended {
                true if record["status"] == "failed" => "failed",
                true if record["status"] == "unconfirmed" => "unconfirmed",
                true => "completed",
                false if items(&run["questions"]).any(|question| question["step_id"] == step) => "paused",
                false => "running",
            };
            let times = times.entry(step).and_modify(|times| *times += 1).or_insert(1);
            let note = match status {
                "completed" if *times > 1 => format!("{times} times"),
                "completed" => "done".into(),
                other => other.replace("paused", "waiting"),
            };
            marks.insert(step.to_owned(), Mark { status, note });
            taken.extend(
                last.insert(record["within"].to_string(), step).map(|before| (before.to_owned(), step.to_owned())),
            );
        }
        Graph { links: Some("#step-".into()), marks, taken: Some(taken) }
    }
}

fn duration(seconds: &Value) -> String {
    match seconds.as_f64().unwrap_or_default() {
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..120.0 => format!("{seconds:.1} s"),
        seconds @ ..7_200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3_600.0),
    }
}

fn tokens(usage: &Value) -> Markup {
    html! { @if usage.is_object() {
        " · " (usage["input_tokens"]) " tokens in, " (usage["output_tokens"]) " out"
        @if let Some(usd) = usage["usd"].as_f64() { (format!(" · ${usd:.4}")) }
    } }
}

/// A step, or a call that an agent made.
pub(super) fn entry(record: &Value, anchor: Option<String>) -> Markup {
    let has_ended = record["number"] != 0;
    let title = match (record["agent"].as_str(), record["tool"].as_str()) {
        (Some(agent), Some(tool)) => {
            html! { (agent) @if has_ended { " called " } @else { " is calling " } code { (tool) } }
        }
        (Some(agent), None) => html! { (agent) " thought" },
        (None, _) => html! {
            strong { @if let Some(child) = record["workflow"].as_str() { (child) " › " } (text(&record["step_name"])) }
            span.quiet { (graph::kind_of(text(&record["step_type"])).0) @if let Some(pass) = record.get("iteration") { " · pass " (pass) } }
        },
    };
    let parts = [
        ("Input", "input"),
        ("Arguments", "arguments"),
        ("Output", "output"),
        ("Reasoning", "reasoning"),
        ("Model", "model"),
        ("Answered by", "answered_by"),
        ("Note", "note"),
    ];
    html! { details.entry.call[record["agent"].is_string()] id=[anchor] open[record["error"].is_string() && record["agent"].is_null()] {
        summary {
            (title)
            span.quiet.end { @if has_ended { (duration(&record["duration_seconds"])) (tokens(&record["usage"])) } @else { "under way" } }
            @if record["error"].is_string() { (ui::badge(text(&record["status"]))) }
        }
        @if let Some(error) = record["error"].as_str() { p.notice.error { (ui::message(error)) } }
        @if let Some(warning) = record["warning"].as_str() { p.notice.warning { (ui::message(warning)) } }
        @for (label, key) in parts { @if let Some(value) = record.get(key) { h3 { (label) } (ui::value(value)) } }
        p.quiet { "Started " (ui::time(&record["started_at"])) }
    } }
}

/// The writes that a stopped run may have sent. A person must know of them before they try again.
pub(super) fn unconfirmed_calls(run: &Value) -> Markup {
    html! { @for call in items(&run["unconfirmed_calls"]) {
        .notice.warning.unconfirmed {
            p { "This call to " code { (text(&call["tool"])) } " may have been sent. Look in the other system before you repeat it." }
            (ui::value(&call["arguments"]))
        }
    } }
}

pub(crate) async fn one(page: Page) -> Shown {
    // The run first, so that the page follows it if it moves on in between.
    let run = page.call("get_run", json!({"run_id": page.id})).await?;
    let (history, status) = (History::of(&page, &page.id).await?, text(&run["status"]));
    let version = json!({"orchestration_id": run["orchestration_id"], "version": run["orchestration_version"]});
    let workflow = match page.call("get_orchestration", version).await {
        Err(gone) if gone.code == Code::NotFound => None,
        workflow => Some(workflow?).filter(|_| run["session_id"].is_null()),
    };
    let (skip, mut anchored) = (page.query("cursor").and_then(|skip| skip.parse().ok()).unwrap_or(0), HashSet::new());
    let mut anchor = |record: &Value| {
        let id = format!("step-{}", text(&record["step_id"]));
        (record["agent"].is_null() && record["workflow"].is_null() && anchored.insert(id.clone())).then_some(id)
    };
    let shown = history.ended.iter().chain(&history.under_way).skip(skip).take(STEPS_A_PAGE);
    let next = (history.ended.len().saturating_sub(skip) > STEPS_A_PAGE).then(|| (skip + STEPS_A_PAGE).to_string());
    let buttons = html! {
        @if matches!(status, "queued" | "running" | "paused") { (page.action("cancel_run", json!({"run_id": page.id})).done("Cancelled").button("Cancel", "")) }
        @if matches!(status, "failed" | "cancelled") { (page.action("retry_run", json!({"run_id": page.id, "wait_seconds": 0})).button("Retry", "primary")) }
    };
    let body = html! {
        (ui::heading(text(&run["orchestration_name"]), buttons))
        (ui::following(&run))
        p.above #status {
            (ui::badge(status))
            span { "Started by " (text(&run["started_by"])) ", " (ui::time(&run["started_at"])) (tokens(&run["usage"])) }
            @if workflow.is_some() { a href=(ui::path("workflows", &run["orchestration_id"])) { "Version " (run["orchestration_version"]) } }
            @if run["session_id"].is_string() { a href=(ui::path("agents/chats", &run["session_id"])) { "The whole chat" } }
            @if run["queue_position"].is_number() { span { "Number " (run["queue_position"]) " in line" } }
            @if run["wakes_at"].is_string() { span { "Asleep; goes on " (ui::time(&run["wakes_at"])) } }
        }
        @if let Some(error) = run["error"]["message"].as_str() { p.notice.error #error { (ui::message(error)) } }
        (unconfirmed_calls(&run))
        @if run["response"].is_string() { section.card #response { h2 { "Result" } (ui::value(&run["response"])) } }
        .questions #questions { @for question in items(&run["questions"]) { (questions::card(&page, &run["run_id"], question, html! {})) } }
        .split[workflow.is_some()] #history {
            @if let Some(workflow) = &workflow { (history.on_the_graph(&run).draw(workflow)) }
            div { @for record in shown { (entry(record, anchor(record))) } (page.more(&next.into())) }
        }
    };
    page.show(text(&run["orchestration_name"]), body)
}

/// An event for each of its commits. They say nothing: the script loads the page again.
pub(crate) async fn events(page: Page) -> Shown {
    let following = page.operations.follow(&page.visit, &RunId::new(&page.id), FollowFrom::Now).await?;
    let moves = futures::stream::unfold(Some(following), async |following| {
        let mut following = following?;
        let news = following.next().await.ok()??;
        Some((Ok::<_, Infallible>(Event::default().data("moved")), news.settled.is_none().then_some(following)))
    });
    Ok(Sse::new(moves).keep_alive(KeepAlive::default()).into_response())
}
