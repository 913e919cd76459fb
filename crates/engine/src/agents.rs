//! Agents and skills in the store.

use std::collections::BTreeSet;

use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::json::Object;
use synapse_base::limits::LIST_ENTRIES;
use synapse_base::words::with_reasons;
use synapse_base::{Code, Result, refuse};
use synapse_store::{Db, Shelf, Shelved, WorkspaceId};
use synapse_workflow::Findings;
use synapse_workflow::format::agent::{self, Agent, Skill};

use crate::pinning::Pinning;
use crate::{Engine, workflows};

/// Documents, which [`Agent::compile`] reads.
pub const AGENTS: Shelf<Object> = Shelf::new("agent");
/// A skill's id is its name.
pub const SKILLS: Shelf<Skill> = Shelf::new("skill");

/// By id, by name, or by a name in another case. With no reference, the first by name.
pub async fn pick(db: &Db, workspace: &WorkspaceId, reference: Option<&str>) -> Result<Shelved<Object>> {
    let Some(reference) = reference else {
        let Some(first) = AGENTS.list(db, workspace, "", 1).await?.pop() else {
            refuse!(NotFound, "There is no agent yet. Make one with create_agent.");
        };
        return Ok(first);
    };
    match AGENTS.get(db, workspace, reference).await {
        Err(error) if error.code == Code::NotFound => {
            let mut alike = AGENTS.all(db, workspace).await?;
            alike.retain(|agent| agent.name.to_lowercase() == reference.to_lowercase());
            alike.pop().filter(|_| alike.is_empty()).ok_or(error)
        }
        found => found,
    }
}

impl Engine {
    /// The agent as it is to be saved, and its warnings. Refuses with every fault at once.
    pub async fn draft_agent(
        &self,
        workspace: &Workspace,
        id: String,
        document: Object,
    ) -> Result<(Shelved<Object>, Vec<String>)> {
        let (draft, findings) = self.examine_agent(&workspace.id, id, document, &BTreeSet::new()).await?;
        if !findings.faults.is_empty() {
            let headline = "The agent was not saved. Mend these and send it again:";
            return Err(with_reasons(Code::InvalidArguments, headline, &findings.faults));
        }
        let warnings = self.advice_on_agent(workspace, &draft).await?;
        Ok((draft, warnings))
    }

    pub async fn advice_on_agent(&self, workspace: &Workspace, agent: &Shelved<Object>) -> Result<Vec<String>> {
        let blockers = Vec::from_iter(Pinning::of_agent(self, workspace, agent).await?.reasons);
        Ok(Findings { blockers, ..Agent::compile(&agent.definition).1 }.advice())
    }

    /// Checks the document by itself. `arriving` are the ids and names of what is saved together with it.
    pub(crate) async fn examine_agent(
        &self,
        workspace: &WorkspaceId,
        id: String,
        mut document: Object,
        arriving: &BTreeSet<String>,
    ) -> Result<(Shelved<Object>, Findings)> {
        agent::reread(&mut document);
        let named = |reference: &Value| reference.as_str().filter(|name| !arriving.contains(*name)).map(String::from);
        // Members and the workflow are stored by id, so that renaming one breaks nothing.
        for member in document
            .get_mut("delegate_agent_ids")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .take(LIST_ENTRIES)
        {
            if let Some(name) = named(member)
                && let Some(found) = AGENTS.find(&self.store, workspace, &name).await?
            {
                *member = found.id.into();
            }
        }
        if let Some(name) = document.get("orchestration_id").and_then(named)
            && let Some(found) = workflows::find(&self.store, workspace, &name).await?
        {
            document["orchestration_id"] = found.id.into();
        }
        let bases = document.get_mut("knowledge").and_then(Value::as_array_mut).into_iter().flatten();
        self.name_bases_by_id(workspace, bases.collect()).await?;
        let (agent, findings) = Agent::compile(&document);
        Ok((Shelved { id, name: agent.name, version: 0, definition: document }, findings))
    }
}
