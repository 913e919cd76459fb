//! The pages about workflows, and what those about one workflow share.

pub(crate) mod link;
pub(crate) mod list;
pub(crate) mod overview;
mod persistent;
pub(crate) mod publish;
pub(crate) mod remove;
mod replay;
pub(crate) mod settings;
pub(crate) mod start;
pub(crate) mod step;
pub(crate) mod versions;
pub(crate) mod words;

use maud::{Markup, html};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_operations::OperationSpec;
use synapse_operations::catalog::workflows::{
    CHECK_ORCHESTRATION, GET_ORCHESTRATION, GetWorkflow, SavedWorkflow, WorkflowDefinition, WorkflowRef,
};

use crate::editor::{BaseVersion, Submission};
use crate::forms::Form;
use crate::frame::Tab;
use crate::page::Page;
use crate::ui;

/// Reads the workflow that the page is about. With no `version`, that is its draft, or else the live one.
async fn read(page: &Page, version: Option<u32>) -> Result<WorkflowDefinition> {
    page.call(&GET_ORCHESTRATION, GetWorkflow::at(&page.id, version)).await
}

async fn check(page: &Page, workflow: &WorkflowDefinition) -> Result<SavedWorkflow> {
    page.call(&CHECK_ORCHESTRATION, WorkflowRef { orchestration_id: workflow.id.to_string() }).await
}

fn path_of(workflow: &WorkflowDefinition) -> String {
    ui::path("workflows", &workflow.id)
}

fn path_of_step(workflow: &WorkflowDefinition, step_id: &str) -> String {
    format!("{}/step?id={}", path_of(workflow), ui::encoded(step_id))
}

/// The path of the graph, with one step picked out.
fn path_at(workflow: &WorkflowDefinition, step_id: &str) -> String {
    format!("{}?at={}", path_of(workflow), ui::encoded(step_id))
}

/// The line above the heading of a page that is about one part of a workflow.
fn breadcrumb(workflow: &WorkflowDefinition, step_id: &str, kind: &str) -> Markup {
    html! {
        p.above {
            a href=(path_at(workflow, step_id)) { (workflow.name) }
            span { (kind) }
        }
        (draft_notice(workflow))
    }
}

/// Returns the version that an editor's form was filled from. `current` is the newest.
async fn read_base(
    page: &Page,
    submission: &Submission,
    current: &WorkflowDefinition,
) -> Result<(BaseVersion, Object)> {
    let base = BaseVersion::of(submission, current.version, current.draft_version.is_some());
    let document = if base.version == current.version {
        current.document()
    } else {
        read(page, Some(base.version)).await?.document()
    };
    Ok((base, document))
}

fn header(page: &Page, workflow: &WorkflowDefinition) -> Markup {
    let path = path_of(workflow);
    let tabs = [
        Tab::new(&path, "Overview"),
        Tab::new(&format!("{path}/versions"), "Versions"),
        Tab::new(&format!("{path}/settings"), "Workflow settings"),
    ];
    html! {
        (ui::heading(&workflow.name))
        (page.tabs(&tabs))
        (draft_notice(workflow))
    }
}

fn draft_notice(workflow: &WorkflowDefinition) -> Markup {
    html! {
        @if let Some(draft) = workflow.draft_version {
            p.notice.warning #draft {
                "Version " (draft) " is a draft, and your edits go there. "
                @match workflow.live_version {
                    Some(live) => { "Version " (live) " is live. " }
                    None => "No version is live yet. ",
                }
                a href={ (path_of(workflow)) "/publish" } { "Review and publish" }
            }
        }
    }
}

/// Begins a form that edits the workflow as it was read, so that it does not overwrite an edit made meanwhile. An
/// edit of a draft stays one, even if that draft has been published since.
fn edit_form<'p>(page: &'p Page, operation: &'static OperationSpec, workflow: &WorkflowDefinition) -> Form<'p> {
    page.form(operation)
        .given("orchestration_id", workflow.id.as_str())
        .given("expected_version", workflow.version)
        .given("draft", workflow.draft_version.is_some())
        .quietly()
}
