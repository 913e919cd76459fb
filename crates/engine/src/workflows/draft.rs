//! Checking a workflow's document, and saving it as a new version.

use std::collections::BTreeSet;
use std::sync::Arc;

use synapse_accounts::{Caller, Workspace};
use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Code, Result, Timestamp, refuse};
use synapse_store::{Json, Tx, sql};
use synapse_workflow::format::{Action, document};
use synapse_workflow::{Findings, Plan};

use super::plans::{Compiled, missing_child, with_reasons};
use super::{Pins, tool_name};
use crate::{Engine, tool_use};

/// A document that has no faults.
pub struct Draft {
    document: Object,
    pub(super) plan: Arc<Plan>,
    pub(super) findings: Findings,
}

/// What is saved together with a workflow, and so is not missing.
#[derive(Default)]
pub(super) struct Arriving {
    /// By id and by name.
    pub(super) workflows: BTreeSet<String>,
    pub(super) tools: BTreeSet<String>,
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
    pub async fn draft(&self, workspace: &Workspace, document: Object) -> Result<Draft> {
        let draft = self.examine(workspace, document, &Arriving::default()).await?;
        if !draft.findings.faults.is_empty() {
            let headline = "The workflow was not saved. Mend these and send it again:";
            return Err(with_reasons(Code::InvalidWorkflow, headline, &draft.findings.faults));
        }
        Ok(draft)
    }

    pub(super) async fn examine(
        &self,
        workspace: &Workspace,
        mut document: Object,
        arriving: &Arriving,
    ) -> Result<Draft> {
        document::tidy(&mut document);
        let mut missing = BTreeSet::new();
        let own_name = document.get("name").cloned();
        // A child is stored by id, so that renaming it breaks nothing.
        for step in document::steps_mut(&mut document).take(synapse_base::limits::WORKFLOW_STEPS) {
            let runs_a_child = step.get("type").is_some_and(|kind| kind == "workflow");
            let Some(child) = step.get_mut("workflow_id").filter(|_| runs_a_child) else { continue };
            let Some(reference) = child.as_str().filter(|reference| !arriving.workflows.contains(*reference)) else {
                continue;
            };
            match super::find(&self.store, &workspace.id, reference).await? {
                Some(found) => *child = found.id.into(),
                None if own_name.as_ref() == Some(child) => {}
                None => _ = missing.insert(missing_child(reference)),
            }
        }
        let compiled = Compiled::new(&document);
        let mut findings = self.findings(&compiled).await?.clone();
        findings.blockers.extend(missing);
        for step in compiled.plan.steps() {
            let Action::Workflow { workflow_id, .. } = &step.action else { continue };
            let found = super::find(&self.store, &workspace.id, workflow_id).await?;
            let Some(child) = found.filter(|_| !arriving.workflows.contains(workflow_id)) else { continue };
            let child = self.plan(&workspace.id, &child.id, child.version).await?;
            if child.hides_a_refusal_from(step) {
                let (step, child) = (quote(&step.id), quote(&child.name));
                findings.warn(format!(
                    "Step {step}: {child} handles a refusal itself, so this workflow may go on after a no. To stop \
                     it, set `on_reject_step_id` here."
                ));
            }
            let needed = child.inputs_missing_from(step);
            if !needed.is_empty() {
                let (step, child, needed) = (quote(&step.id), quote(&child.name), list(needed));
                findings.warn(format!("Step {step}: {child} requires {needed}. Pass that in `input_keys`."));
            }
        }
        findings.blockers.extend(self.models.blockers(workspace, &compiled.plan, compiled.plan.max_usd.is_some()));
        let calls =
            compiled.plan.tool_calls().filter(|(_, name, _)| !name.is_empty() && !arriving.tools.contains(*name));
        findings.blockers.extend(self.pin_tools(workspace, calls.collect(), &mut Pins::default()).await?);
        Ok(Draft { document, plan: compiled.plan, findings })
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
        tx.execute(sql!(workspace, "DELETE FROM workflow_children WHERE workspace_id = $1 AND workflow_id = $2", id))
            .await?;
        for child in self.plan.children().collect::<BTreeSet<_>>() {
            tx.execute(sql!(
                workspace,
                "INSERT INTO workflow_children (workspace_id, workflow_id, child) VALUES ($1, $2, $3)",
                id,
                child
            ))
            .await?;
        }
        tool_use::note_uses(tx, workspace, id, &self.plan).await?;
        Ok(saved(version))
    }
}
