//! The report of a replay.

use maud::{Markup, html};
use synapse_base::{Code, Result};
use synapse_operations::catalog::runs::{REPLAY_RUNS, ReplayReport, ReplayRuns, ReplayedRun, Verdict};

use crate::page::Page;
use crate::ui;

const RUNS_REPLAYED: u32 = 300;
const RUNS_SHOWN: usize = 50;

/// Replays the workflow's latest runs through `version`. It calls no model, so a page may do this whenever it is shown.
pub(super) async fn card(page: &Page, workflow_id: &str, version: u32) -> Result<Markup> {
    let arguments = ReplayRuns {
        orchestration_id: workflow_id.into(),
        version: Some(version),
        limit: Some(RUNS_REPLAYED),
        ..ReplayRuns::default()
    };
    let report = match page.call(&REPLAY_RUNS, arguments).await {
        Ok(report) => report,
        // The page says by itself why such a version cannot be published.
        Err(error) if matches!(error.code, Code::NotRunnable | Code::Forbidden) => return Ok(html! {}),
        Err(error) => return Err(error),
    };
    Ok(html! {
        section.card #replay {
            h2 { "Its latest runs, played through this version" }
            (summary(&report))
            @for run in report.runs.iter().filter(|run| run.outcome != Verdict::Same).take(RUNS_SHOWN) { (entry(run)) }
        }
    })
}

fn summary(report: &ReplayReport) -> Markup {
    html! {
        @if !report.runs.is_empty() {
            p {
                strong { (report.different) " would go differently" } ", " (report.same) " the same"
                @if report.incomplete > 0 { ", and of " (report.incomplete) " it is not known" }
                ". Nothing was sent."
            }
        }
        @if let Some(warning) = &report.warning { p.quiet { (warning) } }
    }
}

fn entry(run: &ReplayedRun) -> Markup {
    let rows = run.differences.side_by_side();
    html! {
        details.entry {
            summary {
                strong { @match rows.first() { Some(row) => (ui::message(&row.subject)), None => "Not known" } }
                span.quiet.end dir="auto" { (run.message) }
            }
            @if !rows.is_empty() {
                table {
                    thead { tr { td {} th { "It was" } th { "It would be" } } }
                    @for row in &rows {
                        tr { th { (ui::message(&row.subject)) } td { (ui::exact(&row.recorded)) } td { (ui::exact(&row.replayed)) } }
                    }
                }
            }
            @if let Some(gap) = &run.stopped { p.quiet { (ui::message(&gap.to_string())) } }
            p { a href=(ui::path("runs", &run.run_id)) { "Open the run" } }
        }
    }
}
