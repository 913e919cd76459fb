//! Import and export.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_base::words::quote;

use super::agents::described;
use super::workflow_edits::Version;
use crate::operation::{Call, Change};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Import {
    bundle: Object,
    /// Skip what the workspace has, or has had.
    #[serde(default)]
    only_new: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Imported {
    orchestrations: Vec<Version>,
    agents: Vec<Version>,
    tools: Vec<String>,
    skills: Vec<String>,
    apps: Vec<String>,
    warnings: Vec<String>,
}

/// What in the file can run depends on the rest of it, so the warnings are drawn up after the commit.
pub(super) async fn import(call: Call, Import { bundle, only_new }: Import) -> Result<Imported> {
    let (import, caller) = (call.engine.read_bundle(call.workspace(), bundle).await?, call.caller.clone());
    let key = call.engine.tools.key.clone();
    let change = Change::new(move |tx| async move {
        let saved = import.save(&tx, &caller, &key, only_new).await?;
        let named = |kind: &str, name: &str| json!({"type": kind, "id": name, "name": name});
        let workflows = saved
            .workflows
            .iter()
            .map(|one| json!({"type": "orchestration", "id": one.id, "name": one.name, "version": one.version}));
        let audited: Vec<_> = workflows
            .chain(saved.agents.iter().map(|agent| described("agent", agent)))
            .chain(saved.tools.iter().map(|tool| named("custom_tool", tool.name())))
            .chain(saved.skills.iter().map(|name| named("skill", name)))
            .chain(saved.apps.iter().map(|name| named("app", name)))
            .collect();
        Ok((saved, if audited.is_empty() { Value::Null } else { audited.into() }))
    });
    let saved = call.commit("import_bundle", change).await?;
    let (engine, workspace) = (&call.engine, &call.caller.workspace);
    let (mut orchestrations, mut agents, mut warnings) = (Vec::new(), Vec::new(), saved.warnings);
    for workflow in saved.workflows {
        let warnings = engine.advice_on_workflow(workspace, &workflow.id, workflow.version).await?;
        orchestrations.push(Version { warnings, ..workflow.into() });
    }
    for agent in saved.agents {
        let warnings = engine.advice_on_agent(workspace, &agent).await?;
        agents.push(Version { id: agent.id, name: agent.name, version: agent.version, tool: None, warnings });
    }
    for tool in &saved.tools {
        let obstacles = engine.tools.obstacles(call.store(), workspace, tool).await?;
        warnings.extend(obstacles.iter().map(|why| format!("The tool {} cannot be called. {why}", quote(tool.name()))));
    }
    warnings.extend(saved.apps.iter().map(|name| {
        format!("The app `{name}` is off. Look at it with `synapse apps list`, then `synapse apps enable {name}`.")
    }));
    let tools = saved.tools.iter().map(|tool| tool.name().into()).collect();
    Ok(Imported { orchestrations, agents, tools, skills: saved.skills, apps: saved.apps, warnings })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Export {
    /// Ids or exact names of workflows and agents. Default: everything.
    #[serde(default)]
    orchestration_ids: Vec<String>,
}

pub(super) async fn export(call: Call, Export { orchestration_ids }: Export) -> Result<Object> {
    call.engine.export_bundle(call.workspace(), &orchestration_ids, call.caller.role).await
}
