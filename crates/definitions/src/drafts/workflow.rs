//! Checking a workflow's document, and saving it as a new version.

use std::sync::Arc;

use serde_json::Value;
use synapse_accounts::{Caller, Workspace};
use synapse_base::ids::WorkflowId;
use synapse_base::json::Object;
use synapse_base::limits::WORKFLOW_STEPS;
use synapse_base::words::{list, quote, with_reasons};
use synapse_base::{Code, Result, refuse};
use synapse_store::{Db, Tx, WorkspaceId, sql};
use synapse_workflow::format::document;
use synapse_workflow::{Findings, Program};

use super::arriving::Arriving;
use crate::agents::AGENTS;
use crate::compiled::{CompiledWorkflow, Definitions};
use crate::pinning::Depth;
use crate::workflows::{self, WORKFLOWS};
use crate::{bases, pinning, references, tool_name};

pub struct WorkflowDraft {
    document: Object,
    program: Arc<Program>,
    findings: Findings,
}

pub struct SavedWorkflow {
    pub id: WorkflowId,
    pub name: String,
    pub version: u32,
    /// The name of its own tool, if it is offered.
    pub tool: Option<String>,
    pub warnings: Vec<String>,
}

impl WorkflowDraft {
    /// Refuses with every fault at once.
    pub async fn checked(
        definitions: &Definitions,
        workspace: &Workspace,
        id: &WorkflowId,
        document: Object,
    ) -> Result<Self> {
        let mut draft = Self::examine(definitions, &workspace.id, document, &Arriving::default()).await?;
        if !draft.faults().is_empty() {
            let headline = "The workflow was not saved. Fix these and send it again:";
            return Err(with_reasons(Code::InvalidWorkflow, headline, draft.faults()));
        }
        check_references(definitions, workspace, id, &draft.program, Depth::AllBelow, &mut draft.findings).await?;
        Ok(draft)
    }

    /// Checks the document by itself, and leaves its faults to the caller.
    pub async fn examine(
        definitions: &Definitions,
        workspace: &WorkspaceId,
        mut document: Object,
        arriving: &Arriving,
    ) -> Result<Self> {
        document::tidy(&mut document);
        for step in document::steps_mut(&mut document).take(WORKFLOW_STEPS) {
            replace_names_with_ids(&definitions.store, workspace, step, arriving).await?;
        }
        let compiled = CompiledWorkflow::new(&document);
        let findings = definitions.findings(workspace, &compiled).await?.clone();
        Ok(Self { document, program: compiled.program, findings })
    }

    pub fn name(&self) -> &str {
        &self.program.name
    }

    pub fn faults(&self) -> &[String] {
        &self.findings.faults
    }

    /// Saves the draft under `id`. With `based_on`, that must still be the current version. A document that has not
    /// changed keeps its version. The caller holds the workspace's lock.
    pub async fn save(self, tx: &Tx, caller: &Caller, id: &WorkflowId, based_on: Option<u32>) -> Result<SavedWorkflow> {
        let workspace = &caller.workspace.id;
        let name = self.name();
        let current = workflows::find(tx, workspace, id).await?.filter(|current| current.id == *id);
        let current_version = current.as_ref().map(|current| current.version);
        if based_on.is_some() && based_on != current_version {
            refuse!(VersionConflict, "{} was changed meanwhile. Read it again with get_orchestration.", quote(name));
        }
        let tool_name = match &current {
            Some(current) if current.name == name => current.tool_name.clone(),
            _ => tool_name::choose(tx, workspace, id, name).await?,
        };
        let version = WORKFLOWS.save(tx, workspace, id, name, &self.document).await?;
        if Some(version) != current_version {
            let add_what_only_workflows_have = sql!(
                workspace,
                "UPDATE definitions
                 SET saved_by = $4, created_at = COALESCE($5, saved_at), tool_name = $6, offered = $7
                 WHERE workspace_id = $1 AND kind = 'workflow' AND id = $2 AND version = $3",
                id,
                version,
                &caller.actor.id,
                current.map(|current| current.created_at),
                &tool_name,
                self.program.offer_to_mcp,
            );
            tx.execute(add_what_only_workflows_have).await?;
            references::store(tx, workspace, id, &self.program).await?;
        }
        Ok(SavedWorkflow {
            id: id.clone(),
            name: name.into(),
            version,
            tool: self.program.offer_to_mcp.then_some(tool_name),
            warnings: self.findings.advice(),
        })
    }
}

/// Returns what the author of a saved workflow should hear.
pub async fn advice_on_workflow(
    definitions: &Definitions,
    workspace: &Workspace,
    id: &WorkflowId,
    version: u32,
    depth: Depth,
) -> Result<Vec<String>> {
    let compiled = definitions.workflow(&workspace.id, id, version).await?;
    let mut findings = definitions.findings(&workspace.id, &compiled).await?.clone();
    check_references(definitions, workspace, id, &compiled.program, depth, &mut findings).await?;
    Ok(findings.advice())
}

/// Child workflows, agents and bases are stored by id, so that renaming one breaks nothing.
async fn replace_names_with_ids(
    db: &Db,
    workspace: &WorkspaceId,
    step: &mut Object,
    arriving: &Arriving,
) -> Result<()> {
    let reference_in = |field: &str| arriving.stored_reference(step.get(field)?);
    match step.get("type").and_then(Value::as_str) {
        Some("workflow") => {
            if let Some(reference) = reference_in("workflow_id")
                && let Some(child) = workflows::find(db, workspace, reference).await?
            {
                step["workflow_id"] = child.id.as_str().into();
            }
        }
        Some("agent") => {
            if let Some(reference) = reference_in("agent_id")
                && let Some(agent) = AGENTS.find(db, workspace, reference).await?
            {
                step["agent_id"] = agent.id.as_str().into();
            }
        }
        _ => {}
    }
    bases::replace_names_with_ids(db, workspace, document::bases_mut(step).collect()).await
}

/// Adds the findings that depend on other definitions.
async fn check_references(
    definitions: &Definitions,
    workspace: &Workspace,
    id: &WorkflowId,
    program: &Program,
    depth: Depth,
    findings: &mut Findings,
) -> Result<()> {
    findings.blockers.extend(pinning::of_steps(definitions, workspace, id, program, depth).await?.blockers);
    for step in program.steps() {
        let Some(reference) = step.child_workflow() else { continue };
        let Some(child) = workflows::find(&definitions.store, &workspace.id, reference).await? else { continue };
        let child = definitions.program(&workspace.id, &child.id, child.version).await?;
        let missing = child.inputs_missing_from(step);
        if !missing.is_empty() {
            findings.warn(format!(
                "Step {}: {} requires {}. Give it in this step's `inputs`, or list it in `input_keys`.",
                quote(&step.id),
                quote(&child.name),
                list(missing)
            ));
        }
    }
    Ok(())
}
