//! One run, as it goes.

use std::collections::HashSet;

use axum::response::Response;
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::ids::RunId;
use synapse_base::{Result, json};
use synapse_operations::FollowFrom;
use synapse_operations::catalog::runs::{
    CANCEL_RUN, GET_RUN, GetRun, RETRY_RUN, RunResult, RunStatus, RunSummary, StepResult,
};
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow, WorkflowDefinition};

use super::addresses::Addresses;
use super::history::{self, History};
use super::marks::{self, ANCHOR_PREFIX, is_on_the_graph};
use super::step_names::StepNames;
use super::{awaited, citations, live, progress, questions, repair};
use crate::page::{Page, if_found};
use crate::ui;

const RECORDS_A_PAGE: usize = 200;
/// A loop can leave a very long history. Its graph is then marked by this many first records, and by the latest.
const RECORDS_FOR_THE_GRAPH: usize = 1_000;
/// A result that is JSON of up to this size is laid out as lists and fields.
const LAID_OUT_BYTES: usize = 20_000;

pub(crate) async fn show(page: Page) -> Result<Response> {
    let run_id = RunId::new(&page.id);
    // The run is read first, so that the page follows it if it moves on before its history is read.
    let run = page.call(&GET_RUN, GetRun::new(run_id.clone())).await?.run;
    let skipped = page.number_in_query("cursor").unwrap_or(0);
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
    let names = StepNames::of(&run, workflow.as_ref(), history.records().chain(latest.records()));
    let entries = entries(&page, shown.into_iter(), &addresses, &names, skipped);
    let repair = repair::card(&page, &run).await?;
    let body = html! {
        (ui::heading_with(&run.summary.orchestration_name, buttons(&page, &run)))
        @if run.summary.status == RunStatus::Running && progress::has_many_items_left(&run) {
            (ui::polled())
        } @else {
            (live::updates(&run.summary))
        }
        (status_line(&run, workflow.as_ref()))
        @if let Some(position) = run.queue_position { (place_in_line(&page, position)) }
        @if let Some(warning) = &run.warning { p.notice.warning #warning { (names.message(warning)) } }
        (progress::card(&run, &names))
        (ending(&run, &history, &names))
        (repair)
        (withheld_writes(&run, &names))
        (awaited::card(&page, &run))
        .questions #questions {
            @for question in &run.questions {
                (questions::card(&page, &run_id, question, &run.questions, html! {}))
            }
        }
        (live::words(&run.summary))
        .split[workflow.is_some()] #history {
            @if let Some(workflow) = &workflow {
                (marks::graph(&history, &latest, &run).draw(workflow.document()))
            }
            (entries)
        }
    };
    Ok(page.render(&run.summary.orchestration_name, body))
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
                (history::usage(run.usage.as_ref()))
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
fn ending(run: &RunResult, history: &History, names: &StepNames) -> Markup {
    html! {
        @if let Some(error) = &run.error {
            p.notice.error #error { (names.message(&error.message)) }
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

fn withheld_writes(run: &RunResult, names: &StepNames) -> Markup {
    html! {
        @if let Some(writes) = run.writes.as_ref().filter(|writes| !writes.is_empty()) {
            section.card #writes {
                h2 { "It would have sent" }
                @for write in writes.iter().take(RECORDS_A_PAGE) {
                    h3 { code { (write.tool) } ", at " (names.get(&write.step_id).unwrap_or(&write.step_id)) }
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
    names: &StepNames,
    skipped: u32,
) -> Markup {
    let mut anchored_steps = HashSet::new();
    let mut entries = Vec::new();
    for record in records.by_ref().take(RECORDS_A_PAGE) {
        let is_first_of_its_step = is_on_the_graph(record) && anchored_steps.insert(&record.step_id);
        let anchor = is_first_of_its_step.then(|| format!("{ANCHOR_PREFIX}{}", record.step_id));
        entries.push(history::entry(record, anchor, addresses.of(record), names));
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
