//! The pages about workflows, and what those about one workflow share.

pub(crate) mod list;
pub(crate) mod overview;
mod persistent;
pub(crate) mod settings;
pub(crate) mod step;
pub(crate) mod versions;

use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::OperationSpec;
use synapse_operations::catalog::workflows::{
    CHECK_ORCHESTRATION, GET_ORCHESTRATION, GetWorkflow, SavedWorkflow, WorkflowDefinition, WorkflowRef,
};

use crate::forms::Form;
use crate::frame::Tab;
use crate::page::Page;
use crate::ui;

/// Reads the workflow that the page is about. With no `version`, that is the latest one.
async fn read(page: &Page, version: Option<u32>) -> Result<WorkflowDefinition> {
    page.call(&GET_ORCHESTRATION, GetWorkflow { orchestration_id: page.id.clone(), version }).await
}

async fn check(page: &Page, workflow: &WorkflowDefinition) -> Result<SavedWorkflow> {
    page.call(&CHECK_ORCHESTRATION, WorkflowRef { orchestration_id: workflow.id.to_string() }).await
}

fn path_of(workflow: &WorkflowDefinition) -> String {
    ui::path("workflows", &workflow.id)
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
    }
}

/// Begins a form that edits the workflow as it was read, so that it does not overwrite an edit made meanwhile.
fn edit_form<'p>(page: &'p Page, operation: &'static OperationSpec, workflow: &WorkflowDefinition) -> Form<'p> {
    page.form(operation)
        .given("orchestration_id", workflow.id.as_str())
        .given("expected_version", workflow.version)
        .quietly()
}
