//! A definition that can be run: a workflow or an agent.

use synapse_base::Result;
use synapse_store::{Db, WorkspaceId};

use crate::agents::{AGENTS, StoredAgent};
use crate::workflows::{self, WORKFLOWS, Workflow};

pub enum Runnable {
    Workflow(Workflow),
    Agent(StoredAgent),
}

impl Runnable {
    /// Looks for a workflow with this id or name first, and then for an agent.
    pub async fn get(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Self> {
        if let Some(workflow) = workflows::find(db, workspace, reference).await? {
            return Ok(Self::Workflow(workflow));
        }
        if let Some(agent) = AGENTS.find(db, workspace, reference).await? {
            return Ok(Self::Agent(agent));
        }
        let mut hint = WORKFLOWS.suggest(db, workspace, reference).await?;
        if hint.is_empty() {
            hint = AGENTS.suggest(db, workspace, reference).await?;
        }
        Err(workflows::not_found(reference, &hint))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Workflow(workflow) => &workflow.name,
            Self::Agent(agent) => &agent.name,
        }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Workflow(workflow) => &workflow.id,
            Self::Agent(agent) => &agent.id,
        }
    }
}
