//! Checking a workflow's document, and saving it as a new version.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use synapse_accounts::{Caller, Workspace};
use synapse_base::json::Object;
use synapse_base::limits::WORKFLOW_STEPS;
use synapse_base::words::{list, quote, with_reasons};
use synapse_base::{Code, Result, Timestamp, refuse};
use synapse_store::{Json, Tx, WorkspaceId, sql};
use synapse_workflow::format::document;
use synapse_workflow::{Findings, Program};

use super::plans::Compiled;
use super::tool_name;
use crate::agents::AGENTS;
use crate::pinning::{Pinning, Terms};
use crate::{Engine, in_use};

/// A document that has no faults.
pub struct Draft {
    document: Object,
    pub(crate) plan: Arc<Program>,
    pub(crate) findings: Findings,
}

pub struct Saved {
    pub id: String,
    pub name: String,
    pub version: u32,
    /// The name of its own tool, if it is offered.
    pub tool: Option<String>,
    pub warnings: Vec<String>,
}

impl Engine {
    /// Refuses with every fault at once.
    pub async fn draft(&self, workspace: &Workspace, id: &str, document: Object) -> Result<Draft> {
        let mut draft = self.examine(&workspace.id, document, &BTreeSet::new()).await?;
        if !draft.findings.faults.is_empty() {
            let headline = "The workflow was not saved. Mend these and send it again:";
            return Err(with_reasons(Code::InvalidWorkflow, headline, &draft.findings.faults));
        }
        self.add_findings_on_others(workspace, id, &draft.plan, &mut draft.findings).await?;
        Ok(draft)
    }

    /// What the author of a saved workflow should hear.
    pub async fn advice_on_workflow(&self, workspace: &Workspace, id: &str, version: u32) -> Result<Vec<String>> {
        let compiled = self.compiled(&workspace.id, id, version).await?;
        let mut findings = self.findings(&compiled).await?.clone();
        self.add_findings_on_others(workspace, id, &compiled.plan, &mut findings).await?;
        Ok(findings.advice())
    }

    /// Checks the document by itself. `arriving` are the ids and names of what is saved together with it.
    pub(crate) async fn examine(
        &self,
        workspace: &WorkspaceId,
        mut document: Object,
        arriving: &BTreeSet<String>,
    ) -> Result<Draft> {
        document::tidy(&mut document);
        // A child or an agent is stored by id, so that renaming it breaks nothing.
        for step in document::steps_mut(&mut document).take(WORKFLOW_STEPS) {
            let named = |field: &str| step.get(field).and_then(Value::as_str).filter(|name| !arriving.contains(*name));
            let found = match (step.get("type").and_then(Value::as_str), named("workflow_id"), named("agent_id")) {
                (Some("workflow"), Some(child), _) => {
                    super::find(&self.store, workspace, child).await?.map(|found| ("workflow_id", found.id))
                }
                (Some("agent"), _, Some(agent)) => {
                    AGENTS.find(&self.store, workspace, agent).await?.map(|found| ("agent_id", found.id))
                }
                _ => None,
            };
            step.extend(found.map(|(field, id)| (field.into(), id.into())));
            self.name_bases_by_id(workspace, document::bases_mut(step).collect()).await?;
        }
        let compiled = Compiled::new(&document);
        let findings = self.findings(&compiled).await?.clone();
        Ok(Draft { document, plan: compiled.plan, findings })
    }

    async fn add_findings_on_others(
        &self,
        workspace: &Workspace,
        id: &str,
        plan: &Program,
        findings: &mut Findings,
    ) -> Result<()> {
        let mut pinning = Pinning::new(self, workspace, vec![id.into(), plan.name.clone()]);
        let own = pinning.add_steps(plan, &Terms::default()).await?;
        findings.blockers.extend(pinning.with(own).await?.reasons);
        for step in plan.steps() {
            let Some(workflow_id) = step.child_workflow() else { continue };
            let Some(child) = super::find(&self.store, &workspace.id, workflow_id).await? else { continue };
            let child = self.plan(&workspace.id, &child.id, child.version).await?;
            let (place, name) = (quote(&step.id), quote(&child.name));
            let needed = child.inputs_missing_from(step);
            if !needed.is_empty() {
                findings.warn(format!(
                    "Step {place}: {name} requires {}. Give it in this step's `inputs`, or list it in `input_keys`.",
                    list(needed)
                ));
            }
        }
        Ok(())
    }
}

impl Draft {
    /// Saves it under `id`. With `based_on`, only if that is still the current version. The caller holds the
    /// workspace's lock. A document that has not changed keeps its version.
    pub async fn save(self, tx: &Tx, caller: &Caller, id: &str, based_on: Option<u32>) -> Result<Saved> {
        let (workspace, name, now) = (&caller.workspace.id, &self.plan.name, Timestamp::now());
        let current = super::find(tx, workspace, id).await?.filter(|current| current.id == id);
        if based_on.is_some() && based_on != current.as_ref().map(|current| current.version) {
            refuse!(VersionConflict, "{} was changed meanwhile. Read it again with get_orchestration.", quote(name));
        }
        if let Some(other) = super::find(tx, workspace, name).await?.filter(|other| other.id != id) {
            let (name, other) = (quote(name), other.id);
            refuse!(NameTaken, "The name {name} belongs to the workflow {other}. Choose another, or update that one.");
        }
        let tool_name = match &current {
            Some(current) if current.name == *name => current.tool_name.clone(),
            _ => tool_name::choose(tx, workspace, id, name).await?,
        };
        let saved = |version| Saved {
            id: id.into(),
            name: name.clone(),
            version,
            tool: self.plan.offer_to_mcp.then(|| tool_name.clone()),
            warnings: self.findings.advice(),
        };
        if let Some(current) = &current
            && synapse_base::json::to_text(&super::document(tx, workspace, id, current.version).await?)
                == synapse_base::json::to_text(&self.document)
        {
            return Ok(saved(current.version));
        }
        let version = super::last_version(tx, workspace, id).await? + 1;
        tx.execute(sql!(
            workspace,
            "INSERT INTO workflow_versions (workspace_id, workflow_id, version, created_at, actor_id, document)
             VALUES ($1, $2, $3, $4, $5, $6)",
            id,
            version,
            now,
            &caller.actor.id,
            Json(&self.document),
        ))
        .await?;
        tx.execute(sql!(
            workspace,
            "INSERT INTO workflows (workspace_id, id, name, tool_name, offered, version, created_at, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $7) ON CONFLICT (workspace_id, id)
             DO UPDATE SET name = $3, tool_name = $4, offered = $5, version = $6, updated_at = $7",
            id,
            name,
            &tool_name,
            self.plan.offer_to_mcp,
            version,
            now,
        ))
        .await?;
        in_use::note_uses(tx, workspace, id, &self.plan).await?;
        Ok(saved(version))
    }
}
