//! A workflow's graph, the form that runs it, and its latest runs.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::runs::{RUN_ORCHESTRATION, RunSummary};
use synapse_operations::catalog::workflows::{INSERT_STEP, WorkflowDefinition};
use synapse_workflow::{Program, editing};

use super::{link, start, words};
use crate::graph::{Graph, Mark};
use crate::page::Page;
use crate::pages::runs;
use crate::ui;

const RUNS_SHOWN: u32 = 5;

pub(crate) async fn show(page: Page) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let checked = super::check(&page, &workflow).await?;
    let runs = runs::list::latest(&page, &workflow.id, RUNS_SHOWN).await?;
    let program = editing::as_it_runs(&workflow.document());
    let has_steps = !workflow.steps().is_empty();
    let run_card = if has_steps { run_card(&page, &workflow).await? } else { first_steps(&page, &workflow) };
    let body = html! {
        (super::header(&page, &workflow))
        @if !workflow.description.is_empty() {
            p.lead { (workflow.description) }
        }
        @if has_steps { (warnings(&workflow, &program, &checked.warnings)) }
        .split.beside-a-form {
            (graph(&page, &workflow, &program, &checked.warnings))
            div {
                (run_card)
                @if workflow.draft_version.is_some() && has_steps && page.may(&INSERT_STEP) {
                    (ui::folded("Try the draft, and send nothing", start::form(&page, &workflow, "Try it")))
                }
                @if !runs.is_empty() { (latest_runs(&workflow, &runs)) }
            }
        }
    };
    Ok(page.render(&workflow.name, body))
}

fn graph(page: &Page, workflow: &WorkflowDefinition, program: &Program, warnings: &[String]) -> Markup {
    let mut graph = Graph { link_prefix: Some(super::path_of_step(workflow, "")), ..Graph::default() };
    for id in warnings.iter().filter_map(|warning| words::step_in(warning)) {
        graph.marks.insert(id.into(), Mark { status: "doubtful", note: "needs a look".into() });
    }
    if let Some(id) = page.query("at") {
        graph.marks.entry(id.into()).or_insert(Mark { status: "visited", note: String::new() });
    }
    if !page.may(&INSERT_STEP) {
        return graph.draw(workflow.document());
    }
    graph.draw_to_edit(program, &|link| link::handle(workflow, program, link))
}

fn first_steps(page: &Page, workflow: &WorkflowDefinition) -> Markup {
    html! {
        @if page.may(&INSERT_STEP) {
            section.card {
                h2 { "Build it" }
                p { "Press a + on the graph to add a step there. Press a step to change it or to try it." }
                p { "If a run needs values to start with, " a href={ (super::path_of(workflow)) "/settings" } { "name its inputs" } " first." }
            }
        }
    }
}

/// Several warnings are folded away, as they would push the graph off the screen.
fn warnings(workflow: &WorkflowDefinition, program: &Program, warnings: &[String]) -> Markup {
    let items = html! {
        @for warning in warnings {
            li {
                (words::warning(program, warning))
                @if let Some(id) = words::step_in(warning) {
                    " " a href=(super::path_of_step(workflow, id)) { "Open the step" }
                }
            }
        }
    };
    html! {
        @if warnings.len() > 1 {
            details.notice.warning {
                summary { (warnings.len()) " things to look at before it runs" }
                ul { (items) }
            }
        } @else if !warnings.is_empty() {
            ul.notice.warning { (items) }
        }
    }
}

/// The form runs the live version, so it has that version's inputs.
async fn run_card(page: &Page, workflow: &WorkflowDefinition) -> Result<Markup> {
    let Some(live_version) = workflow.live_version.filter(|_| page.may(&RUN_ORCHESTRATION)) else {
        return Ok(html! {});
    };
    let (title, form) = if live_version == workflow.version {
        ("Run it", start::form(page, workflow, "Run"))
    } else {
        ("Run the live version", start::form(page, &super::read(page, Some(live_version)).await?, "Run"))
    };
    Ok(html! {
        section.card {
            h2 { (title) }
            (form)
        }
    })
}

fn latest_runs(workflow: &WorkflowDefinition, runs: &[RunSummary]) -> Markup {
    html! {
        section.card {
            h2 { "Latest runs" }
            ul.rows {
                @for run in runs {
                    li {
                        a.main href=(ui::path("runs", &run.run_id)) { (ui::time(run.started_at)) }
                        @if run.dry_run { span.quiet { "Dry run" } }
                        (ui::badge(run.status.name()))
                    }
                }
            }
            a href={ "/runs?of=" (ui::encoded(&workflow.id)) } { "All its runs" }
        }
    }
}
