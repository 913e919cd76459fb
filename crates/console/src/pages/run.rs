//! One run, as it goes.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::ids::RunId;
use synapse_base::{Result, json};
use synapse_operations::FollowFrom;
use synapse_operations::catalog::runs::{
    CANCEL_RUN, GET_RUN, GetRun, RETRY_RUN, RunResult, RunStatus, RunSummary, StepResult,
};
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow, WorkflowDefinition};

use crate::addresses::Addresses;
use crate::graph::{Graph, Mark, StepLink};
use crate::history::{self, History};
use crate::page::{Page, if_found};
use crate::{awaited, citations, progress, questions, repair, tokens, ui};

const RECORDS_A_PAGE: usize = 200;
/// A loop can leave a very long history. Its graph is then marked by this many first records, and by the latest.
const RECORDS_FOR_THE_GRAPH: usize = 1_000;
/// A result that is JSON of up to this size is laid out as lists and fields.
const LAID_OUT_BYTES: usize = 20_000;
/// The first entry of each step has an id that starts with this, and the graph links to it.
const ANCHOR_PREFIX: &str = "step-";

pub(crate) async fn show(page: Page) -> Result<Response> {
    let run_id = RunId::new(&page.id);
    // The run is read first, so that the page follows it if it moves on before its history is read.
    let run = page.call(&GET_RUN, GetRun::new(run_id.clone())).await?.run;
    let skipped = page.query("cursor").and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
    let history = History::read_part(&page, &run_id, FollowFrom::Start, RECORDS_FOR_THE_GRAPH).await?;
    let mut latest = History::default();
    let later;
    let shown: Vec<_> = if history.is_up_to_date {
        history.records().skip(skipped as usize).collect()
    } else {
        latest = History::read_part(&page, &run_id, FollowFrom::Latest(RECORDS_A_PAGE as u32), RECORDS_A_PAGE).await?;
        later = History::read_part(&page, &run_id, FollowFrom::After(skipped), RECORDS_A_PAGE).await?;
        later.records().collect()
    };
    let workflow = workflow_of(&page, &run.summary).await?;
    let last_repair = history.records().chain(latest.records()).filter(|record| record.is_a_repair()).last();
    let addresses = Addresses::read(&page, &run_id, workflow.as_ref(), last_repair, &shown).await?;
    let entries = entries(&page, shown.into_iter(), &addresses, skipped);
    let repair = repair::card(&page, &run).await?;
    let body = html! {
        (ui::heading_with(&run.summary.orchestration_name, buttons(&page, &run)))
        @if run.summary.status == RunStatus::Running && progress::has_many_items_left(&run) {
            (ui::polled())
        } @else {
            (history::live_updates(&run.summary))
        }
        (status_line(&run, workflow.as_ref()))
        @if let Some(position) = run.queue_position { (place_in_line(&page, position)) }
        @if let Some(warning) = &run.warning { p.notice.warning #warning { (ui::message(warning)) } }
        (progress::card(&run))
        (ending(&run, &history))
        (repair)
        (withheld_writes(&run))
        (awaited::card(&page, &run))
        .questions #questions {
            @for question in &run.questions {
                (questions::card_among(&page, &run_id, question, &run.questions, html! {}))
            }
        }
        (tokens::live_words(&run.summary))
        .split[workflow.is_some()] #history {
            @if let Some(workflow) = &workflow {
                (marked_graph(&history, &latest, &run).draw(workflow.document()))
            }
            (entries)
        }
    };
    Ok(page.render(&run.summary.orchestration_name, body))
}

/// Sends an event for each of the run's commits. They say nothing, because the script loads the page again.
pub(crate) async fn events(page: Page) -> Result<Response> {
    let following = page.operations.follow(&page.context, &RunId::new(&page.id), FollowFrom::Now).await?;
    let events = futures::stream::unfold(Some(following), async |following| {
        let mut following = following?;
        let Ok(Some(news)) = following.next().await else { return None };
        let still_following = if news.settled.is_some() { None } else { Some(following) };
        Some((Ok::<_, Infallible>(Event::default().data("moved")), still_following))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

/// Returns the version that the run uses. A turn of a chat has no workflow, and a workflow may have been deleted.
async fn workflow_of(page: &Page, run: &RunSummary) -> Result<Option<WorkflowDefinition>> {
    if run.session_id.is_some() {
        return Ok(None);
    }
    let arguments = GetWorkflow::at(&run.orchestration_id, Some(run.orchestration_version));
    if_found(page.call(&GET_ORCHESTRATION, arguments).await)
}

fn buttons(page: &Page, run: &RunResult) -> Markup {
    let run_id = run.summary.run_id.as_str();
    match run.summary.status {
        // A run that can be repaired has that offer first, and the plain retry beside it.
        RunStatus::Failed if run.is_past_retrying() || !run.changed_since.is_empty() => html! {},
        RunStatus::Queued | RunStatus::Running | RunStatus::Paused => {
            let question = "Cancel this run?\nIts open questions are withdrawn, and what it has sent stays sent. \
                            Retry takes it up again where it stopped.";
            page.form(&CANCEL_RUN).given("run_id", run_id).asking(question).done("Cancelled").button("Cancel", "")
        }
        RunStatus::Failed | RunStatus::Cancelled => {
            page.form(&RETRY_RUN).given("run_id", run_id).without_waiting().button("Retry", "primary")
        }
        RunStatus::Completed => html! {},
    }
}

fn status_line(run: &RunResult, workflow: Option<&WorkflowDefinition>) -> Markup {
    let summary = &run.summary;
    html! {
        p.above #status {
            (ui::badge(summary.status.name()))
            @if summary.dry_run { strong { "Dry run" } }
            span {
                "Started by " (summary.started_by) ", " (ui::time(summary.started_at))
                (history::tokens(run.usage.as_ref()))
            }
            @if let Some(workflow) = workflow {
                @let path = ui::path("workflows", &workflow.id);
                a href=(path) { "The workflow" }
                a href={ (path) "/versions?version=" (workflow.version) } { "Version " (workflow.version) }
            }
            @if let Some(session_id) = &summary.session_id {
                a href=(ui::path("agents/chats", session_id)) { "The whole chat" }
            }
            @if run.waits_for_persistent_keys {
                span { "Waits for earlier runs, which use the same persistent keys" }
            }
            @if let Some(wakes_at) = run.wakes_at {
                span { "Asleep; goes on " (ui::time(wakes_at)) }
            }
        }
    }
}

fn place_in_line(page: &Page, position: u32) -> Markup {
    let places = page.caller().workspace.plan().and_then(|plan| plan.runs_at_once);
    html! {
        p.notice.warning #queued {
            "It is number " (position) " in line. "
            @if let Some(places) = places { "The workspace's plan lets " (ui::count(places, "run")) " work at once. " }
            "It goes on by itself when " a href="/runs?status=running" { "one that is running" } " pauses or ends."
        }
    }
}

/// Shows how the run ended, if it has.
fn ending(run: &RunResult, history: &History) -> Markup {
    html! {
        @if let Some(error) = &run.error {
            p.notice.error #error { (ui::message(&error.message)) }
        }
        (history::unconfirmed_calls(run))
        @if let Some(response) = &run.response {
            section.card #response {
                h2 { "Result" }
                @match json::parse(response) {
                    Ok(data @ (Value::Array(_) | Value::Object(_))) if response.len() <= LAID_OUT_BYTES => {
                        (ui::value(&data))
                        (ui::aside("As it was written", ui::text(response)))
                    }
                    _ => (ui::text(response)),
                }
                (citations::sources(run, history))
            }
        }
    }
}

fn withheld_writes(run: &RunResult) -> Markup {
    html! {
        @if let Some(writes) = run.writes.as_ref().filter(|writes| !writes.is_empty()) {
            section.card #writes {
                h2 { "It would have sent" }
                @for write in writes.iter().take(RECORDS_A_PAGE) {
                    h3 { code { (write.tool) } ", at " (write.step_id) }
                    (ui::value(&write.arguments))
                }
            }
        }
    }
}

/// `records` begin after the first `skipped` of the history.
fn entries<'h>(
    page: &Page,
    mut records: impl Iterator<Item = &'h StepResult>,
    addresses: &Addresses,
    skipped: u32,
) -> Markup {
    let mut anchored_steps = HashSet::new();
    let mut entries = Vec::new();
    for record in records.by_ref().take(RECORDS_A_PAGE) {
        let is_first_of_its_step = is_on_the_graph(record) && anchored_steps.insert(&record.step_id);
        let anchor = is_first_of_its_step.then(|| format!("{ANCHOR_PREFIX}{}", record.step_id));
        entries.push(history::entry(record, anchor, addresses.of(record)));
    }
    let has_more = records.next().is_some_and(StepResult::has_ended);
    let next_cursor = has_more.then(|| (skipped as usize + RECORDS_A_PAGE).to_string());
    html! {
        div {
            @for entry in entries { (entry) }
            (page.next_link(next_cursor.as_deref()))
        }
    }
}

/// The graph has neither the steps of a child workflow nor the calls of an agent.
fn is_on_the_graph(record: &StepResult) -> bool {
    record.workflow.is_none() && !record.is_agents_call() && !record.is_a_repair()
}

/// Marks each step by its latest record, and each arrow that the run took.
fn marked_graph(history: &History, latest: &History, run: &RunResult) -> Graph {
    let mut marks = HashMap::new();
    let mut taken = HashSet::new();
    let mut times_by_step = HashMap::new();
    let mut noes_by_step = HashMap::new();
    // Each pass of a loop and each branch of a parallel has a path of its own.
    let mut last_step_by_path = HashMap::new();
    for record in history.records().chain(latest.records()).filter(|record| is_on_the_graph(record)) {
        let step_id = &record.step_id;
        let times = times_by_step.entry(step_id).or_insert(0);
        *times += 1;
        let noes = noes_by_step.entry(step_id).or_insert(0);
        *noes += u32::from(record.was_declined() || record.has_timed_out());
        let passes = history.is_up_to_date.then_some(Passes { all: *times, without_a_yes: *noes });
        marks.insert(step_id.clone(), mark(record, passes, run));
        if let Some(previous) = last_step_by_path.insert(&record.within, step_id) {
            taken.insert(StepLink { from: previous.clone(), to: step_id.clone() });
        }
    }
    Graph { link_prefix: Some(format!("#{ANCHOR_PREFIX}")), marks, taken: Some(taken) }
}

/// How often a step has run.
struct Passes {
    all: u32,
    without_a_yes: u32,
}

/// In a very long history, `passes` is not known.
fn mark(record: &StepResult, passes: Option<Passes>, run: &RunResult) -> Mark {
    let mark = |status, note: &str| Mark { status, note: note.into() };
    if !record.has_ended() {
        let is_asking = run.questions.iter().any(|question| question.step_id == record.step_id);
        let awaits_an_event = run.waiting_for.iter().any(|awaited| awaited.step_id == record.step_id);
        return if is_asking || awaits_an_event { mark("paused", "waiting") } else { mark("running", "running") };
    }
    match (passes, history::setback(record)) {
        // The last pass of a loop does not speak for the others.
        (Some(Passes { all: all @ 2.., without_a_yes: noes @ 1.. }), _) if record.error.is_none() => {
            mark("declined", &format!("{noes} of {all} declined or late"))
        }
        (_, Some(setback)) => mark(setback, &setback.replace('_', " ")),
        (Some(Passes { all: all @ 2.., .. }), None) => mark("completed", &format!("{all} times")),
        (_, None) => mark("completed", "done"),
    }
}
