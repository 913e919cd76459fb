//! Listing and reading workflows and their warnings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::ids::WorkflowId;
use synapse_base::json::Object;
use synapse_base::words::shorten;
use synapse_definitions::checked::{self, advice_on_workflow};
use synapse_definitions::pinning::Depth;
use synapse_definitions::workflows;

use super::saving::{SavedWorkflow, WorkflowRef};
use crate::catalog::runs::Version;
use crate::pipeline::{Effect, Operation, OperationContext, PageBuilder, PageRequest, define, paged_result, to_object};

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
    /// The version that this describes: the live one, or else the draft.
    pub version: u32,
    /// It is null until the workflow is first published.
    pub live_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_version: Option<u32>,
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
        let live_version = workflow.live_version();
        let version = live_version.unwrap_or(workflow.edited_version());
        let program = context.definitions().program(context.workspace_id(), &workflow.id, version).await?;
        let summary = WorkflowSummary {
            id: workflow.id,
            name: workflow.name.clone(),
            description: shorten(&program.description, DESCRIPTION_CHARS_LISTED),
            version,
            live_version,
            draft_version: workflow.draft_version,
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

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetWorkflow {
    pub orchestration_id: String,
    /// "latest" is the live one. Default: its draft, if any.
    pub version: Option<Version>,
}

impl GetWorkflow {
    /// Asks for the version with this number, or without one for the version that edits build on.
    pub fn at(reference: impl Into<String>, number: Option<u32>) -> Self {
        Self { orchestration_id: reference.into(), version: number.map(Version::Number) }
    }

    /// Asks for the version that runs. A workflow that was never published gives its draft.
    pub fn live(reference: impl Into<String>) -> Self {
        Self { orchestration_id: reference.into(), version: Some(Version::Latest) }
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WorkflowDefinition {
    pub id: WorkflowId,
    pub version: u32,
    /// The version that runs. It is null until the workflow is first published.
    pub live_version: Option<u32>,
    /// The version that edits build on, while that is not live.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_version: Option<u32>,
    pub name: String,
    pub description: String,
    pub offer_to_mcp: bool,
    /// The rest of its document, which always has `state_schema` and `steps`.
    #[serde(flatten)]
    pub other_fields: Object,
}

impl WorkflowDefinition {
    /// Whether this version is the one that runs.
    pub fn is_live(&self) -> bool {
        self.live_version == Some(self.version)
    }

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
    let version = match arguments.version {
        Some(Version::Number(number)) => number,
        Some(Version::Latest) => workflow.live_version().unwrap_or(workflow.edited_version()),
        None => workflow.edited_version(),
    };
    let mut document = workflows::document(context.store(), context.workspace_id(), &workflow.id, version).await?;
    document.entry("state_schema").or_insert(json!({}));
    document.entry("steps").or_insert(json!([]));
    Ok(WorkflowDefinition {
        live_version: workflow.live_version(),
        draft_version: workflow.draft_version,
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

pub static CHECK_ORCHESTRATION: Operation<WorkflowRef, SavedWorkflow> = define(
    "check_orchestration",
    Role::Viewer,
    Effect::Reads,
    "The warnings of a workflow's draft, or else of its live version, as things stand now.",
)
.not_over_mcp()
.calls(&check_workflow);

async fn check_workflow(context: OperationContext, arguments: WorkflowRef) -> Result<SavedWorkflow> {
    let workflow = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    let version = workflow.edited_version();
    let warnings = advice_on_workflow(
        context.definitions(),
        context.workspace(),
        &workflow.id,
        version,
        Depth::AllBelow,
        context.reader(),
    )
    .await?;
    let checked = checked::SavedWorkflow {
        live_version: workflow.live_version(),
        id: workflow.id,
        name: workflow.name,
        version,
        discarded_draft: None,
        tool: workflow.offered.then_some(workflow.tool_name),
        warnings,
    };
    Ok(checked.into())
}
