//! The list of runs.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::runs::{LIST_RUNS, ListRuns, RunRow, RunSummary, StatusFilter};

use crate::choices;
use crate::page::Page;
use crate::ui::{self, Choice, Choices, control};

const RUNS_A_PAGE: u32 = 30;
const STATUSES: [(&str, &str); 7] = [
    ("", "Any"),
    ("queued", "Queued"),
    ("running", "Running"),
    ("paused", "Waiting"),
    ("completed", "Completed"),
    ("failed", "Failed"),
    ("cancelled", "Cancelled"),
];

pub(crate) async fn show(page: Page) -> Result<Response> {
    let status = match page.query("status") {
        Some(status) => status.parse()?,
        None => StatusFilter::Any,
    };
    let arguments = ListRuns {
        query: page.owned_query("query"),
        since: page.time_on_day("since", "00:00"),
        until: page.time_on_day("until", "23:59:59.999"),
        orchestration_id: page.owned_query("of"),
        status,
        cursor: None,
        limit: Some(RUNS_A_PAGE),
    };
    let runs = page.list(&LIST_RUNS, arguments).await?;
    let subjects = choices::of(&page, choices::RUNNABLE, "of", page.query("of").as_slice()).await?;
    let body = html! {
        (ui::heading("Runs"))
        (ui::polled())
        (filters(&page, subjects))
        @if runs.items.is_empty() {
            (no_runs(&page))
        } @else {
            ul.card.rows {
                @for run in &runs.items { (row(run)) }
            }
        }
        (runs.next_link)
    };
    Ok(page.render("Runs", body))
}

/// Returns the newest runs of a workflow.
pub(crate) async fn latest(page: &Page, workflow_id: &str, limit: u32) -> Result<Vec<RunSummary>> {
    let arguments = ListRuns { orchestration_id: Some(workflow_id.into()), limit: Some(limit), ..ListRuns::default() };
    Ok(page.call(&LIST_RUNS, arguments).await?.runs.into_iter().map(|row| row.summary).collect())
}

fn filters(page: &Page, subjects: Choices) -> Markup {
    let subjects = subjects.starting_with(Choice::new("", "Any"));
    html! {
        form.filters {
            .wide {
                @let words = control("Words", "query").value(page.query("query"));
                (words.example("A name, a number, an address").input("search"))
            }
            (control("Workflow or agent", "of").value(page.query("of")).select_among(subjects))
            (control("Status", "status").value(page.query("status")).select(Choice::list(&STATUSES)))
            (page.day_filter("From", "since").input("date"))
            (page.day_filter("To", "until").input("date"))
            button { "Filter" }
        }
    }
}

fn row(RunRow { summary: run, message, inputs }: &RunRow) -> Markup {
    html! {
        li {
            a.main href=(ui::path("runs", &run.run_id)) {
                (run.orchestration_name)
                @if run.session_id.is_some() { " (chat)" }
                @if run.dry_run { " (dry run)" }
                @for excerpt in [message, inputs] {
                    @if !excerpt.is_empty() { " " span.excerpt dir="auto" { (excerpt) } }
                }
            }
            span.quiet { (run.started_by) ", " (ui::time(run.started_at)) }
            (ui::badge(run.status.name()))
        }
    }
}

fn no_runs(page: &Page) -> Markup {
    let is_filtered = ["query", "of", "status", "since", "until"].iter().any(|name| page.query(name).is_some());
    if is_filtered {
        ui::empty("No run fits", html! { a href="/runs" { "Show all runs" } })
    } else {
        ui::empty("No runs yet", html! { "Open " a href="/workflows" { "a workflow" } " and press Run." })
    }
}
