//! Listing the versions of a workflow, an agent or a tool, and taking an agent or a tool back to an earlier one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_definitions::agents::AGENTS;
use synapse_definitions::checked::{CheckedAgent, advice_on_agent};
use synapse_definitions::pinning::Depth;
use synapse_definitions::references::Kind;
use synapse_definitions::versions::{self, SavedVersion};
use synapse_definitions::workflows;
use synapse_tools::TOOLS;

use super::tools::warnings_about;
use crate::pipeline::{
    AuditTarget, Audited, Change, DefinitionVersion, Effect, Operation, OperationContext, PageBuilder, Time, define,
    non_empty, numeric_cursor, paged_arguments, paged_result,
};

pub static LIST_VERSIONS: Operation<ListVersions, VersionList> =
    define("list_versions", Role::Viewer, Effect::Reads, "List the versions of one of these, and which is live.")
        .calls(&list_versions);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListVersions {
    pub orchestration_id: Option<String>,
    pub agent_id: Option<String>,
    pub tool_name: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListVersions);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct VersionList {
    /// The newest is first.
    pub items: Vec<VersionSummary>,
    /// It is null for a workflow that has never been published.
    pub live_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

paged_result!(VersionList, items, VersionSummary);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct VersionSummary {
    /// The version as text.
    pub id: String,
    pub version: u32,
    pub live: bool,
    /// Whether it is the draft that edits build on.
    pub draft: bool,
    /// It is null for an agent or a tool that the first release saved.
    pub saved_at: Option<Time>,
    /// It is known only for a workflow. The audit log has the others.
    pub saved_by: Option<String>,
}

async fn list_versions(context: OperationContext, arguments: ListVersions) -> Result<VersionList> {
    let db = context.store();
    let workspace = context.workspace_id();
    let named = [arguments.orchestration_id, arguments.agent_id, arguments.tool_name].map(non_empty);
    let (kind, id, live_version, draft_version) = match named {
        [Some(reference), None, None] => {
            let workflow = workflows::get(db, workspace, &reference).await?;
            (Kind::Workflow, workflow.id.to_string(), workflow.live_version(), workflow.draft_version)
        }
        [None, Some(reference), None] => {
            let agent = AGENTS.get(db, workspace, &reference).await?;
            (Kind::Agent, agent.id.into(), Some(agent.version), None)
        }
        [None, None, Some(name)] => {
            let tool = TOOLS.get(db, workspace, &name).await?;
            (Kind::Tool, tool.id, Some(tool.version), None)
        }
        _ => refuse!(InvalidArguments, "Give one of `orchestration_id`, `agent_id` and `tool_name`."),
    };
    let before = numeric_cursor(arguments.cursor.as_deref(), u32::MAX)?;
    let mut page = PageBuilder::new(arguments.limit, 20);
    for saved in versions::list(db, workspace, kind, &id, before, page.rows_to_fetch()).await? {
        let SavedVersion { version, saved_at, saved_by } = saved;
        let summary = VersionSummary {
            id: version.to_string(),
            version,
            live: live_version == Some(version),
            draft: draft_version == Some(version),
            saved_at: saved_at.map(Time),
            saved_by,
        };
        page.push(version.to_string(), summary);
    }
    let page = page.finish();
    Ok(VersionList { items: page.items, live_version, draft_version, next_cursor: page.next_cursor })
}

pub static REVERT_TO_VERSION: Operation<RevertToVersion, Reverted> =
    define("revert_to_version", Role::Builder, Effect::Writes, "Take an agent or a tool back to a version.")
        .changes(&revert_to_version);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RevertToVersion {
    pub agent_id: Option<String>,
    pub tool_name: Option<String>,
    pub version: u32,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Reverted {
    pub name: String,
    /// The new version, which is a copy of the one that was asked for.
    pub version: u32,
    pub warnings: Vec<String>,
}

async fn revert_to_version(context: OperationContext, arguments: RevertToVersion) -> Result<Change<Reverted>> {
    match [arguments.agent_id, arguments.tool_name].map(non_empty) {
        [Some(reference), None] => revert_agent(context, &reference, arguments.version).await,
        [None, Some(name)] => revert_tool(context, name, arguments.version).await,
        _ => refuse!(
            InvalidArguments => GoBackByPublishing,
            "Give either `agent_id` or `tool_name`."
        ),
    }
}

async fn revert_agent(context: OperationContext, reference: &str, version: u32) -> Result<Change<Reverted>> {
    let earlier = AGENTS.get_at(context.store(), context.workspace_id(), reference, Some(version)).await?;
    let checked = CheckedAgent::new(context.store(), context.workspace_id(), earlier.id, earlier.definition).await?;
    let warnings =
        advice_on_agent(context.definitions(), context.workspace(), &checked.agent, Depth::AllBelow, context.reader())
            .await?;
    Ok(Change::new(move |tx| async move {
        // It may have been deleted meanwhile.
        AGENTS.get(&tx, context.workspace_id(), &checked.agent.id).await?;
        let saved = checked.save(&tx, context.workspace_id()).await?;
        let target = AuditTarget::Agent(DefinitionVersion::of(&saved));
        Ok(Audited::new(Reverted { name: saved.name, version: saved.version, warnings }, target))
    }))
}

async fn revert_tool(context: OperationContext, name: String, version: u32) -> Result<Change<Reverted>> {
    let tool = TOOLS.get_at(context.store(), context.workspace_id(), &name, Some(version)).await?.definition;
    if let Some(app) = tool.app() {
        refuse!(InUse, "That version of {} is a tool of the app {}, which describes it.", quote(&name), quote(app));
    }
    let warnings = warnings_about(&context, &tool).await?;
    Ok(Change::new(move |tx| async move {
        // It may have been deleted meanwhile.
        TOOLS.get(&tx, context.workspace_id(), &name).await?;
        let version = tool.save(&tx, context.workspace_id(), context.secret_key()).await?;
        let target = AuditTarget::CustomTool(DefinitionVersion::new(&name, &name, version));
        Ok(Audited::new(Reverted { name, version, warnings }, target))
    }))
}
