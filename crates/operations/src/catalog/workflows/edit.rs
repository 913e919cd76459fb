//! Creating, updating and deleting a whole workflow.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_definitions::workflows;
use synapse_deletion::ensure_workflow_unused;
use synapse_workflow::format::fields::{self, Detail};

use super::saving::{Edit, SavedWorkflow, WorkflowRef};
use crate::pipeline::arguments::take;
use crate::pipeline::{
    AuditTarget, Change, DefinitionVersion, Delete, DeleteOutcome, Deletion, Effect, Operation, OperationContext,
    define,
};

const HOW_TO_CREATE: &str = "\
Create a workflow. A run has one `state` object: its message is state.user_input, its inputs are state.<key>, and \
each step's result goes to its output_key. Templates are Jinja: {{ state.key.sub }}, {{ state.key | default('') }} for \
what may be missing, other filters, if and for; conditions are Python expressions over `state`. Link steps with \
next_step_id. Example steps: \
[{\"id\":\"draft\",\"type\":\"llm\",\"prompt_template\":\"Write a reply to: {{ state.user_input }}\",\
\"output_key\":\"reply\",\"next_step_id\":\"ok\"},\
{\"id\":\"ok\",\"type\":\"human\",\"approval\":true,\"human_prompt\":\"Send this reply?\",\"input_keys\":[\"reply\"],\
\"next_step_id\":\"done\"},\
{\"id\":\"done\",\"type\":\"print\",\"print_content\":\"Approved: {{ state.reply }}\",\"output_key\":\"result\"}]. \
All faults are reported at once, and then nothing is saved. Read `warnings`: one with a missing step does not run.";

/// These are accepted so that what `get_orchestration` gives can be sent back. A new workflow takes all but `id`.
const UNADVERTISED_FIELDS: &[&str] = &[
    "id",
    "live_version",
    "draft_version",
    "max_total_cost_usd",
    "max_run_credits",
    "avatar",
    "trigger",
    "created_at",
    "updated_at",
];

pub static CREATE_ORCHESTRATION: Operation<CreateWorkflow, SavedWorkflow> =
    define("create_orchestration", Role::Builder, Effect::Writes, HOW_TO_CREATE)
        .also_accepting(UNADVERTISED_FIELDS.split_at(1).1)
        .changes(&create_workflow);

#[derive(Clone, Default)]
pub struct CreateWorkflow {
    pub draft: bool,
    /// This stays JSON, so that the workflow's check can report all its faults together.
    pub document: Object,
}

impl<'de> Deserialize<'de> for CreateWorkflow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut document = Object::deserialize(deserializer)?;
        Ok(Self { draft: take(&mut document, "draft")?, document })
    }
}

impl JsonSchema for CreateWorkflow {
    fn schema_name() -> Cow<'static, str> {
        "CreateWorkflow".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut properties = fields::properties(fields::WORKFLOW, Detail::Explained);
        properties.insert("draft".into(), json!({"type": "boolean"}));
        json_schema!({"type": "object", "properties": properties, "required": ["name"]})
    }
}

async fn create_workflow(context: OperationContext, arguments: CreateWorkflow) -> Result<Change<SavedWorkflow>> {
    Edit::of_new(arguments.document, arguments.draft).finish(context).await
}

pub static UPDATE_ORCHESTRATION: Operation<UpdateWorkflow, SavedWorkflow> = define(
    "update_orchestration",
    Role::Builder,
    Effect::Replaces,
    "Set the given fields of a workflow (see create_orchestration). `steps` replaces every step; for one, use \
     update_step. Runs under way keep their version.",
)
.also_accepting(UNADVERTISED_FIELDS)
.changes(&update_workflow);

#[derive(Clone, Default, JsonSchema)]
pub struct UpdateWorkflow {
    pub orchestration_id: String,
    /// Refuse if the workflow is no longer at this version.
    pub expected_version: Option<u32>,
    /// Not live until publish_orchestration. Later edits stay drafts.
    #[schemars(default)]
    pub draft: bool,
    /// Fields to put back to their defaults.
    #[schemars(default)]
    pub unset: Vec<String>,
    /// The fields of the workflow's document to set. In JSON they stand beside the arguments above.
    #[schemars(flatten, schema_with = "workflow_fields")]
    pub fields: Object,
}

fn workflow_fields(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "properties": fields::properties(fields::WORKFLOW, Detail::TypesOnly)})
}

impl<'de> Deserialize<'de> for UpdateWorkflow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Object::deserialize(deserializer)?;
        Ok(Self {
            orchestration_id: take(&mut fields, "orchestration_id")?,
            expected_version: take(&mut fields, "expected_version")?,
            draft: take(&mut fields, "draft")?,
            unset: take(&mut fields, "unset")?,
            fields,
        })
    }
}

async fn update_workflow(context: OperationContext, arguments: UpdateWorkflow) -> Result<Change<SavedWorkflow>> {
    let mut edit =
        Edit::begin(&context, &arguments.orchestration_id, arguments.expected_version, arguments.draft).await?;
    let mut given = arguments.fields;
    if given.shift_remove("id").is_some_and(|id| id != edit.id.as_str()) {
        refuse!(
            InvalidArguments,
            "`id` cannot be changed, so nothing was saved. Name the workflow in `orchestration_id`."
        );
    }
    for name in &arguments.unset {
        if fields::WORKFLOW.iter().all(|field| field.name != name) {
            refuse!(InvalidArguments, "`unset` names {}, which is not a field. Nothing was saved.", quote(name));
        }
        edit.document.shift_remove(name);
    }
    // If the new steps lack the old entry, the first of them becomes the entry.
    if let Some(Value::Array(steps)) = given.get("steps")
        && steps.iter().all(|step| Some(&step["id"]) != edit.document.get("entry_step_id"))
    {
        edit.document.shift_remove("entry_step_id");
    }
    edit.document.extend(given);
    edit.finish(context).await
}

pub static DELETE_ORCHESTRATION: Operation<Delete<WorkflowRef>, DeleteOutcome> = define(
    "delete_orchestration",
    Role::Builder,
    Effect::Deletes,
    "Delete a workflow. Call twice: a preview gives the confirm_token.",
)
.deletes(&delete_workflow);

async fn delete_workflow(context: OperationContext, arguments: WorkflowRef) -> Result<Deletion> {
    let workspace = context.workspace_id().clone();
    let workflow = workflows::get(context.store(), &workspace, &arguments.orchestration_id).await?;
    ensure_workflow_unused(context.store(), &workspace, &workflow).await?;
    let target = AuditTarget::Workflow(DefinitionVersion::new(&workflow.id, &workflow.name, workflow.edited_version()));
    Deletion::of(target, "Its finished runs stay readable.", |tx| async move {
        synapse_deletion::delete_workflow(&tx, &workspace, &workflow).await
    })
}
