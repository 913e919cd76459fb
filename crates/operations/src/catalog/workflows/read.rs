//! Listing and reading workflows, their versions and their warnings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::ids::WorkflowId;
use synapse_base::json::Object;
use synapse_base::words::shorten;
use synapse_definitions::drafts::advice_on_workflow;
use synapse_definitions::pinning::Depth;
use synapse_definitions::workflows::{self, SavedVersion};

use super::saving::{SavedWorkflow, WorkflowRef};
use crate::pipeline::{
    Effect, Operation, OperationContext, Page, PageBuilder, PageRequest, Time, define, non_empty, paged_arguments,
    paged_result, parse_numeric_cursor, to_object,
};

const DESCRIPTION_CHARS_LISTED: usize = 300;

pub static LIST_ORCHESTRATIONS: Operation<PageRequest, WorkflowList> = define(
    "list_orchestrations",
    Role::Viewer,
    Effect::Reads,
    "List the workflows, with their descriptions and inputs.",
)
.calls(&list_workflows);

#[derive(Clone, Serialize, JsonSchema)]
pub struct WorkflowList {
    pub orchestrations: Vec<WorkflowSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

paged_result!(WorkflowList, orchestrations, WorkflowSummary);

#[derive(Clone, Serialize, JsonSchema)]
pub struct WorkflowSummary {
    pub id: WorkflowId,
    pub name: String,
    pub description: String,
    pub version: u32,
    /// How many steps it has.
    pub steps: usize,
    /// The keys of its inputs.
    pub inputs: Vec<String>,
    pub offer_to_mcp: bool,
    /// The name of its own tool, if it is offered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

async fn list_workflows(context: OperationContext, arguments: PageRequest) -> Result<WorkflowList> {
    let after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 50);
    for workflow in workflows::list_after(context.store(), context.workspace_id(), &after, page.rows_to_fetch()).await?
    {
        let program = context.definitions().program(context.workspace_id(), &workflow.id, workflow.version).await?;
        let summary = WorkflowSummary {
            id: workflow.id,
            name: workflow.name.clone(),
            description: shorten(&program.description, DESCRIPTION_CHARS_LISTED),
            version: workflow.version,
            steps: program.steps().count(),
            inputs: program.inputs().map(|(key, _)| key.to_owned()).collect(),
            offer_to_mcp: workflow.offered,
            tool: workflow.offered.then_some(workflow.tool_name),
        };
        page.push(workflow.name, summary);
    }
    let page = page.finish();
    Ok(WorkflowList { orchestrations: page.items, next_cursor: page.next_cursor })
}

pub static GET_ORCHESTRATION: Operation<GetWorkflow, WorkflowDefinition> = define(
    "get_orchestration",
    Role::Viewer,
    Effect::Reads,
    "Read a workflow's definition: its steps, inputs and settings.",
)
.readable_in_parts()
.calls(&get_workflow);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct GetWorkflow {
    /// Its id or exact name.
    pub orchestration_id: String,
    /// An earlier version. Default: the current one.
    pub version: Option<u32>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct WorkflowDefinition {
    pub id: WorkflowId,
    pub version: u32,
    pub name: String,
    pub description: String,
    pub offer_to_mcp: bool,
    /// The rest of its document, which always has `state_schema` and `steps`.
    #[serde(flatten)]
    pub other_fields: Object,
}

impl WorkflowDefinition {
    /// Each step as its document has it.
    pub fn steps(&self) -> &[Value] {
        self.other_fields.get("steps").and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// All its fields in one object, as a JSON caller gets them and as `Program::compile` takes them.
    pub fn document(&self) -> Object {
        to_object(self).expect("a struct with text keys is a JSON object")
    }
}

async fn get_workflow(context: OperationContext, arguments: GetWorkflow) -> Result<WorkflowDefinition> {
    let workflow = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    let version = arguments.version.unwrap_or(workflow.version);
    let mut document = workflows::document(context.store(), context.workspace_id(), &workflow.id, version).await?;
    document.entry("state_schema").or_insert(json!({}));
    document.entry("steps").or_insert(json!([]));
    Ok(WorkflowDefinition {
        id: workflow.id,
        version,
        name: take_text(&mut document, "name"),
        description: take_text(&mut document, "description"),
        offer_to_mcp: document.shift_remove("offer_to_mcp") == Some(Value::Bool(true)),
        other_fields: document,
    })
}

fn take_text(document: &mut Object, field: &str) -> String {
    match document.shift_remove(field) {
        Some(Value::String(text)) => text,
        _ => String::new(),
    }
}

pub static LIST_VERSIONS: Operation<ListVersions, Page<WorkflowVersion>> =
    define("list_versions", Role::Viewer, Effect::Reads, "List a workflow's versions, newest first.")
        .not_over_mcp()
        .calls(&list_versions);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ListVersions {
    /// Its id or exact name.
    pub orchestration_id: String,
    /// The last `next_cursor`.
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListVersions);

#[derive(Clone, Serialize, JsonSchema)]
pub struct WorkflowVersion {
    /// The version as text.
    pub id: String,
    pub version: u32,
    pub saved_at: Time,
    pub saved_by: Option<String>,
}

async fn list_versions(context: OperationContext, arguments: ListVersions) -> Result<Page<WorkflowVersion>> {
    let workflow = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    let before = non_empty(arguments.cursor.as_deref()).map_or(Ok(u32::MAX), parse_numeric_cursor)?;
    let mut page = PageBuilder::new(arguments.limit, 20);
    let versions =
        workflows::versions(context.store(), context.workspace_id(), &workflow.id, before, page.rows_to_fetch())
            .await?;
    for SavedVersion { version, saved_at, saved_by } in versions {
        let id = version.to_string();
        page.push(id.clone(), WorkflowVersion { id, version, saved_at: Time(saved_at), saved_by });
    }
    Ok(page.finish())
}

pub static CHECK_ORCHESTRATION: Operation<WorkflowRef, SavedWorkflow> =
    define("check_orchestration", Role::Viewer, Effect::Reads, "A workflow's warnings, as things stand now.")
        .not_over_mcp()
        .calls(&check_workflow);

async fn check_workflow(context: OperationContext, arguments: WorkflowRef) -> Result<SavedWorkflow> {
    let workflow = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    let warnings =
        advice_on_workflow(context.definitions(), context.workspace(), &workflow.id, workflow.version, Depth::AllBelow)
            .await?;
    Ok(SavedWorkflow {
        id: workflow.id,
        name: workflow.name,
        version: workflow.version,
        tool: workflow.offered.then_some(workflow.tool_name),
        warnings,
    })
}
