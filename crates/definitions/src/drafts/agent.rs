//! Checking an agent's document, and saving it as a new version.

use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::ids::AgentId;
use synapse_base::json::Object;
use synapse_base::limits::LIST_ENTRIES;
use synapse_base::words::with_reasons;
use synapse_base::{Code, Result};
use synapse_store::{Db, Tx, WorkspaceId};
use synapse_workflow::format::agent::{self, Agent};

use super::arriving::Arriving;
use crate::agents::{AGENTS, StoredAgent};
use crate::compiled::Definitions;
use crate::pinning::Depth;
use crate::{bases, pinning, workflows};

pub struct AgentDraft {
    /// Its version is 0 until it is saved.
    pub agent: StoredAgent,
    pub faults: Vec<String>,
}

impl AgentDraft {
    /// Refuses with every fault at once.
    pub async fn checked(db: &Db, workspace: &WorkspaceId, id: AgentId, document: Object) -> Result<Self> {
        let draft = Self::examine(db, workspace, id, document, &Arriving::default()).await?;
        if !draft.faults.is_empty() {
            let headline = "The agent was not saved. Fix these and send it again:";
            return Err(with_reasons(Code::InvalidArguments, headline, &draft.faults));
        }
        Ok(draft)
    }

    /// Checks the document by itself, and leaves its faults to the caller.
    pub async fn examine(
        db: &Db,
        workspace: &WorkspaceId,
        id: AgentId,
        mut document: Object,
        arriving: &Arriving,
    ) -> Result<Self> {
        agent::reread(&mut document);
        replace_names_with_ids(db, workspace, &mut document, arriving).await?;
        let (compiled, findings) = Agent::compile(&document);
        let agent = StoredAgent { id, name: compiled.name, version: 0, definition: document };
        Ok(Self { agent, faults: findings.faults })
    }

    /// The caller holds the workspace's lock.
    pub async fn save(self, tx: &Tx, workspace: &WorkspaceId) -> Result<StoredAgent> {
        let agent = self.agent;
        let version = AGENTS.save(tx, workspace, &agent.id, &agent.name, &agent.definition).await?;
        Ok(StoredAgent { version, ..agent })
    }
}

/// Returns what the author of an agent should hear.
pub async fn advice_on_agent(
    definitions: &Definitions,
    workspace: &Workspace,
    agent: &StoredAgent,
    depth: Depth,
) -> Result<Vec<String>> {
    let (_, mut findings) = Agent::compile(&agent.definition);
    findings.blockers = Vec::from_iter(pinning::of_agent_to(depth, definitions, workspace, agent).await?.blockers);
    Ok(findings.advice())
}

/// Members, the workflow and bases are stored by id, so that renaming one breaks nothing.
async fn replace_names_with_ids(
    db: &Db,
    workspace: &WorkspaceId,
    document: &mut Object,
    arriving: &Arriving,
) -> Result<()> {
    for member in list_in(document, "delegate_agent_ids").iter_mut().take(LIST_ENTRIES) {
        if let Some(reference) = arriving.stored_reference(member)
            && let Some(found) = AGENTS.find(db, workspace, reference).await?
        {
            *member = found.id.as_str().into();
        }
    }
    if let Some(workflow) = document.get_mut("orchestration_id")
        && let Some(reference) = arriving.stored_reference(workflow)
        && let Some(found) = workflows::find(db, workspace, reference).await?
    {
        *workflow = found.id.as_str().into();
    }
    bases::replace_names_with_ids(db, workspace, list_in(document, "knowledge").iter_mut().collect()).await
}

fn list_in<'d>(document: &'d mut Object, field: &str) -> &'d mut [Value] {
    match document.get_mut(field) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}
