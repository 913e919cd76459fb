//! Reading and deleting workflows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_base::words::shorten;
use synapse_engine::in_use;
use synapse_engine::workflows::{self, Workflow};

use super::administration::Page;
use super::runs::parse_cursor;
use super::workflow_edits::Version;
use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};
use crate::size::{PartRequest, WholeOrPart};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    /// Its id or exact name.
    pub(super) orchestration_id: String,
}

impl Deletable for Named {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let workspace = call.workspace().clone();
        let workflow = workflows::get(call.store(), &workspace, &self.orchestration_id).await?;
        in_use::refuse_for_workflow(call.store(), &workspace, &workflow).await?;
        let target =
            json!({"type": "orchestration", "id": workflow.id, "name": workflow.name, "version": workflow.version});
        let audited = target.clone();
        let change = Change::new(move |tx| async move {
            workflows::delete(&tx, &workspace, &workflow).await.map(|()| ((), audited))
        });
        Ok(Deletion { will_delete: target.clone(), note: "Its finished runs stay readable.", identity: target, change })
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    orchestrations: Vec<Listed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    id: String,
    name: String,
    description: String,
    version: u32,
    steps: usize,
    inputs: Vec<String>,
    offer_to_mcp: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
}

pub(super) async fn list(call: Call, request: PageRequest) -> Result<Listing> {
    let rows = request.rows(50);
    let mut fetched = Vec::new();
    for workflow in
        workflows::list_after(call.store(), call.workspace(), request.cursor().unwrap_or_default(), rows).await?
    {
        let plan = call.engine.plan(call.workspace(), &workflow.id, workflow.version).await?;
        let listed = Listed {
            id: workflow.id,
            name: workflow.name.clone(),
            description: shorten(&plan.description, 300),
            version: workflow.version,
            steps: plan.steps().count(),
            inputs: plan.inputs().map(|(key, _)| key.to_owned()).collect(),
            offer_to_mcp: workflow.offered,
            tool: workflow.offered.then_some(workflow.tool_name),
        };
        fetched.push((workflow.name, listed));
    }
    let (orchestrations, next_cursor) = page(rows, fetched);
    Ok(Listing { orchestrations, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Get {
    /// Its id or exact name.
    orchestration_id: String,
    /// An earlier version. Default: the current one.
    version: Option<u32>,
    #[serde(flatten)]
    part: PartRequest,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Definition {
    id: String,
    version: u32,
    name: String,
    description: String,
    offer_to_mcp: bool,
    #[serde(flatten)]
    other_fields: Object,
}

pub(super) async fn get(call: Call, get: Get) -> Result<WholeOrPart<Definition>> {
    let workflow = workflows::get(call.store(), call.workspace(), &get.orchestration_id).await?;
    let version = get.version.unwrap_or(workflow.version);
    let mut other_fields = workflows::document(call.store(), call.workspace(), &workflow.id, version).await?;
    other_fields.entry("state_schema").or_insert(Object::new().into());
    other_fields.entry("steps").or_insert(Value::Array(Vec::new()));
    let mut text =
        |name| other_fields.shift_remove(name).as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    let (name, description) = (text("name"), text("description"));
    let offer_to_mcp = other_fields.shift_remove("offer_to_mcp").is_some_and(|offered| offered == true);
    get.part.apply(Definition { id: workflow.id, version, name, description, offer_to_mcp, other_fields })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Versions {
    #[serde(flatten)]
    workflow: Named,
    #[serde(flatten)]
    page: PageRequest,
}

pub(super) async fn list_versions(call: Call, Versions { workflow, page }: Versions) -> Result<Page> {
    let (workflow, rows) =
        (workflows::get(call.store(), call.workspace(), &workflow.orchestration_id).await?, page.rows(20));
    let before = page.cursor().map_or(Ok(u32::MAX), parse_cursor)?;
    let versions = workflows::versions(call.store(), call.workspace(), &workflow.id, before, rows).await?.into_iter();
    Ok(Page::of(rows, versions.map(|(version, at, by)| json!({"id": version.to_string(), "version": version, "saved_at": at.to_string(), "saved_by": by}))))
}

pub(super) async fn check(call: Call, Named { orchestration_id }: Named) -> Result<Version> {
    let Workflow { id, name, version, offered, tool_name, .. } =
        workflows::get(call.store(), call.workspace(), &orchestration_id).await?;
    let warnings = call.engine.advice_on_workflow(&call.caller.workspace, &id, version).await?;
    Ok(Version { id, name, version, tool: offered.then_some(tool_name), warnings })
}
