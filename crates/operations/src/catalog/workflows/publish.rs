//! Making a version of a workflow live: its draft, or an older one to go back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::ids::WorkflowId;
use synapse_base::words::{quote, with_reasons};
use synapse_base::{Code, Error, Result, refuse};
use synapse_definitions::checked::advice_on_workflow;
use synapse_definitions::parents;
use synapse_definitions::pinning::{self, Depth};
use synapse_definitions::versions::{self, Candidate};
use synapse_definitions::workflows::{self, Workflow};
use synapse_store::{Db, WorkspaceId};
use synapse_triggers::schedules::{self, TargetType};
use synapse_workflow::Program;

use crate::pipeline::{AuditTarget, Audited, Change, DefinitionVersion, Effect, Operation, OperationContext, define};

const WAY_ROUND_A_SCHEDULE: &str = "Give the schedule `inputs` that both versions take, or turn it off until then.";
const USES_CALLER: &str =
    "It has steps on the model `caller`, so each scheduled run will pause until an MCP client answers them.";

pub static PUBLISH_ORCHESTRATION: Operation<PublishWorkflow, PublishedWorkflow> = define(
    "publish_orchestration",
    Role::Builder,
    Effect::Writes,
    "Make a version live: the newest, or an older one to go back. discard_draft alone keeps the live one.",
)
.changes(&publish_workflow);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PublishWorkflow {
    pub orchestration_id: String,
    pub version: Option<u32>,
    #[serde(default)]
    pub discard_draft: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PublishedWorkflow {
    pub id: WorkflowId,
    pub name: String,
    /// The same as `live_version`.
    pub version: u32,
    pub live_version: u32,
    /// The version that was live before. Publishing that is the way back.
    pub previous_version: Option<u32>,
    /// The draft that it still has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_version: Option<u32>,
    /// The name of its own tool, if it is offered to MCP clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub warnings: Vec<String>,
}

async fn publish_workflow(context: OperationContext, arguments: PublishWorkflow) -> Result<Change<PublishedWorkflow>> {
    let workflow = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    let version = version_meant(&context, &workflow, &arguments).await?;
    let program = context.definitions().program(context.workspace_id(), &workflow.id, version).await?;
    let was = workflow.live_version();
    let discarded_draft = workflow.draft_version.filter(|draft| arguments.discard_draft && *draft != version);
    // Nothing must keep a draft from being discarded.
    let only_discards = arguments.discard_draft && was == Some(version);
    let mut warnings = if only_discards { Vec::new() } else { check(&context, &workflow, version, &program).await? };

    Ok(Change::new(move |tx| async move {
        let workspace = context.workspace_id();
        let id = &workflow.id;
        if workflow.has_changed(&tx, workspace).await? {
            let name = quote(&workflow.name);
            refuse!(VersionConflict => ListVersions, "{name} was changed meanwhile, so nothing was published.");
        }
        if was != Some(version) {
            warnings.extend(check_schedules(&tx, workspace, &workflow, version, &program).await?);
            Candidate { id, version, program: &program, current: Some(&workflow) }.make_live(&tx, workspace).await?;
        }
        if discarded_draft.is_some() {
            versions::discard_draft(&tx, workspace, id).await?;
        }
        context.note_changed_workflow(&tx, id, discarded_draft.filter(|_| only_discards).or(was), version).await?;
        let published = PublishedWorkflow::new(workflows::get(&tx, workspace, id).await?, was, warnings);
        if was == Some(version) && discarded_draft.is_none() {
            return Ok(Audited::unchanged(published));
        }
        let live = DefinitionVersion::new(id, &published.name, version);
        Ok(Audited::new(published, AuditTarget::PublishedWorkflow { live, was, discarded_draft }))
    }))
}

impl PublishedWorkflow {
    fn new(workflow: Workflow, previous_version: Option<u32>, mut warnings: Vec<String>) -> Self {
        let Workflow { id, name, version, draft_version, offered, tool_name, .. } = workflow;
        warnings.extend(draft_version.map(|draft| {
            format!("Version {draft} is still its draft, so edits build on that and stay drafts until it is discarded.")
        }));
        let tool = offered.then_some(tool_name);
        Self { id, name, version, live_version: version, previous_version, draft_version, tool, warnings }
    }
}

async fn version_meant(context: &OperationContext, workflow: &Workflow, arguments: &PublishWorkflow) -> Result<u32> {
    let name = quote(&workflow.name);
    let newest = workflows::newest_version(context.store(), context.workspace_id(), &workflow.id).await?;
    match (arguments.version, workflow.live_version()) {
        (Some(version), _) if (1..=newest).contains(&version) => Ok(version),
        (Some(version), _) => refuse!(NotFound => ListVersions, "{name} has no version {version}."),
        (None, _) if !arguments.discard_draft => Ok(newest),
        (None, Some(live)) => Ok(live),
        (None, None) => refuse!(WrongStatus, "{name} has nothing but its draft. To be rid of that, delete it."),
    }
}

/// Refuses a version that cannot run, or that its parents could not run. Returns its warnings.
async fn check(context: &OperationContext, live: &Workflow, version: u32, program: &Program) -> Result<Vec<String>> {
    let definitions = context.definitions();
    let workspace = context.workspace();
    let resolution = pinning::of_workflow(definitions, workspace, &Workflow { version, ..live.clone() }).await?;
    let uses_caller = resolution.uses_caller;
    resolution
        .into_pins(&program.name)
        .map_err(|error| Error { message: format!("Version {version} cannot be published. {error}"), ..error })?;
    let broken = parents::that_would_break(definitions, &workspace.id, live, program).await?;
    if !broken.is_empty() {
        return Err(would_break(live, version, &broken));
    }
    let mut warnings =
        advice_on_workflow(definitions, workspace, &live.id, version, Depth::OnlyOwn, context.reader()).await?;
    if uses_caller
        && !schedules::names_for(context.store(), &workspace.id, TargetType::Orchestration, &live.id).await?.is_empty()
    {
        warnings.push(USES_CALLER.into());
    }
    Ok(warnings)
}

/// Refuses if a schedule that is on could not start it. Returns a warning for each such one that is off.
async fn check_schedules(
    db: &Db,
    workspace: &WorkspaceId,
    live: &Workflow,
    version: u32,
    program: &Program,
) -> Result<Vec<String>> {
    let unfit = schedules::unfit_for(db, workspace, &live.id, program).await?;
    let (on, off): (Vec<_>, Vec<_>) = unfit.into_iter().partition(|schedule| schedule.is_on);
    if !on.is_empty() {
        let reasons = Vec::from_iter(on.iter().map(|schedule| format!("{} {WAY_ROUND_A_SCHEDULE}", schedule.reason)));
        return Err(would_break(live, version, &reasons));
    }
    Ok(off.into_iter().map(|schedule| schedule.reason).collect())
}

fn would_break(live: &Workflow, version: u32, reasons: &[String]) -> Error {
    let headline = format!("Version {version} of {} cannot be published. It would break these:", quote(&live.name));
    with_reasons(Code::InUse, &headline, reasons)
}
