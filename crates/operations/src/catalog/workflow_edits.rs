//! Creating and changing workflows. Each edit makes a whole new document, which is checked and saved as a version.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::ids::new_id;
use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Result, refuse};
use synapse_engine::workflows::{self, Saved};
use synapse_workflow::format::fields::{self, Detail};

use crate::operation::{Call, Change};

#[derive(Serialize, JsonSchema)]
pub(super) struct Version {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool: Option<String>,
    pub(super) warnings: Vec<String>,
}

impl From<Saved> for Version {
    fn from(Saved { id, name, version, tool, warnings }: Saved) -> Self {
        Self { id, name, version, tool, warnings }
    }
}

impl Version {
    pub(super) fn audited(&self, kind: &str) -> Value {
        json!({"type": kind, "id": self.id, "name": self.name, "version": self.version})
    }
}

/// A workflow's own fields, left as JSON so that the check can report all their faults together.
#[derive(Deserialize)]
pub(super) struct Fields<const NEW: bool>(Object);

impl<const NEW: bool> JsonSchema for Fields<NEW> {
    fn schema_name() -> Cow<'static, str> {
        format!("Fields{NEW}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (detail, required) = if NEW { (Detail::Explained, vec!["name"]) } else { (Detail::TypesOnly, vec![]) };
        json_schema!({"type": "object", "properties": fields::properties(fields::WORKFLOW, detail), "required": required})
    }
}

fn steps_schema(_: &mut SchemaGenerator) -> Schema {
    fields::properties(fields::WORKFLOW, Detail::TypesOnly)["steps"].as_object().cloned().unwrap_or_default().into()
}

pub(super) async fn create(call: Call, Fields(document): Fields<true>) -> Result<Change<Version>> {
    save(call, new_id("orch"), None, document).await
}

async fn save(call: Call, id: String, based_on: Option<u32>, document: Object) -> Result<Change<Version>> {
    let draft = call.engine.draft(&call.caller.workspace, &id, document).await?;
    Ok(Change::new(move |tx| async move {
        let version = Version::from(draft.save(&tx, &call.caller, &id, based_on).await?);
        let audited = version.audited("orchestration");
        Ok((version, audited))
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Edited {
    /// Its id or exact name.
    orchestration_id: String,
    /// Refuse if the workflow is no longer at this version.
    expected_version: Option<u32>,
}

impl Edited {
    /// `change` is given the workflow's id and its current document.
    async fn edit(self, call: Call, change: impl FnOnce(&str, &mut Object) -> Result<()>) -> Result<Change<Version>> {
        let workflow = workflows::get(call.store(), call.workspace(), &self.orchestration_id).await?;
        if let Some(expected) = self.expected_version.filter(|expected| *expected != workflow.version) {
            let (name, version) = (quote(&workflow.name), workflow.version);
            refuse!(
                VersionConflict,
                "{name} is at version {version}, not {expected}. Read it again with get_orchestration."
            );
        }
        let mut document = workflows::document(call.store(), call.workspace(), &workflow.id, workflow.version).await?;
        change(&workflow.id, &mut document)?;
        // An imported file's, which the edit outdates.
        document.shift_remove("updated_at");
        save(call, workflow.id, Some(workflow.version), document).await
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Update {
    #[serde(flatten)]
    edited: Edited,
    /// Fields to put back to their defaults.
    #[serde(default)]
    unset: Vec<String>,
    #[serde(flatten)]
    fields: Fields<false>,
}

pub(super) async fn update(
    call: Call,
    Update { edited, unset, fields: Fields(mut given) }: Update,
) -> Result<Change<Version>> {
    let change = |own_id: &str, document: &mut Object| {
        if given.shift_remove("id").is_some_and(|id| id != own_id) {
            refuse!(
                InvalidArguments,
                "`id` cannot be changed, so nothing was saved. Name the workflow in `orchestration_id`."
            );
        }
        for name in &unset {
            if fields::WORKFLOW.iter().all(|field| field.name != name) {
                refuse!(InvalidArguments, "`unset` names {}, which is not a field. Nothing was saved.", quote(name));
            }
            document.shift_remove(name);
        }
        if let Some(steps) = given.get("steps").and_then(Value::as_array)
            && steps.iter().all(|step| Some(&step["id"]) != document.get("entry_step_id"))
        {
            document.shift_remove("entry_step_id");
        }
        document.extend(given);
        Ok(())
    };
    edited.edit(call, change).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AddSteps {
    #[serde(flatten)]
    edited: Edited,
    #[schemars(schema_with = "steps_schema")]
    steps: Vec<Value>,
}

pub(super) async fn add_steps(call: Call, AddSteps { edited, steps }: AddSteps) -> Result<Change<Version>> {
    let change = |_: &str, document: &mut Object| {
        steps_of(document).extend(steps);
        Ok(())
    };
    edited.edit(call, change).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct UpdateStep {
    #[serde(flatten)]
    edited: Edited,
    step_id: String,
    /// Step fields to set, as in create_orchestration. null removes a field.
    patch: Object,
}

pub(super) async fn update_step(
    call: Call,
    UpdateStep { edited, step_id, patch }: UpdateStep,
) -> Result<Change<Version>> {
    let change = |_: &str, document: &mut Object| {
        if patch.get("id").is_some_and(|id| *id != *step_id) {
            refuse!(
                InvalidArguments,
                "A step's `id` cannot be changed, as links use it. Change its `name`, or add a new step."
            );
        }
        let steps = steps_of(document);
        let position = position_of(steps, &step_id)?;
        patch.into_iter().for_each(|(name, value)| steps[position][name] = value);
        Ok(())
    };
    edited.edit(call, change).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RemoveStep {
    #[serde(flatten)]
    edited: Edited,
    step_id: String,
}

pub(super) async fn remove_step(call: Call, RemoveStep { edited, step_id }: RemoveStep) -> Result<Change<Version>> {
    let change = |_: &str, document: &mut Object| {
        let steps = steps_of(document);
        let position = position_of(steps, &step_id)?;
        let removed = steps.remove(position);
        if let Some(entry) = document.get_mut("entry_step_id").filter(|entry| **entry == *step_id) {
            *entry = removed["next_step_id"].clone();
        }
        Ok(())
    };
    edited.edit(call, change).await
}

fn steps_of(document: &mut Object) -> &mut Vec<Value> {
    document.entry("steps").or_insert(json!([])).as_array_mut().expect("a saved workflow's steps are a list")
}

fn position_of(steps: &[Value], step_id: &str) -> Result<usize> {
    match steps.iter().position(|step| step["id"] == step_id) {
        Some(position) => Ok(position),
        None => {
            let ids = list(steps.iter().filter_map(|step| step["id"].as_str()));
            refuse!(NotFound, "The workflow has no step {}. Its steps are {ids}.", quote(step_id))
        }
    }
}
