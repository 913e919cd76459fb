//! Finding what an import replaces.
//!
//! An import names its things inside a file, so they are not known in advance. What it has replaced shows afterwards,
//! in the versions of the things that were there before it.

use std::collections::HashSet;

use synapse_base::Result;
use synapse_definitions::agents::{AGENTS, SKILLS};
use synapse_definitions::workflows;
use synapse_store::{Db, Tx, WorkspaceId};
use synapse_tools::TOOLS;

use crate::pipeline::{Existing, OperationContext};

/// The things that were there before an import. It is empty if nobody has to be asked.
pub(super) struct BeforeImport(Vec<Versioned>);

struct Versioned {
    thing: Existing,
    version: u32,
}

impl BeforeImport {
    pub(super) async fn read(context: &OperationContext, tx: &Tx) -> Result<Self> {
        if context.replace_guard.is_none() {
            return Ok(Self(Vec::new()));
        }
        Ok(Self(all_replaceable(tx, context.workspace_id()).await?))
    }

    /// Call this after the import, in the same transaction.
    pub(super) async fn note_replaced(self, context: &OperationContext, tx: &Tx) -> Result<()> {
        let Some(guard) = &context.replace_guard else { return Ok(()) };
        let after = all_replaceable(tx, context.workspace_id()).await?;
        let current: HashSet<_> = after.iter().map(|one| (&one.thing.key, one.version)).collect();
        for before in &self.0 {
            if !current.contains(&(&before.thing.key, before.version)) {
                guard.note(before.thing.clone());
            }
        }
        Ok(())
    }
}

async fn all_replaceable(db: &Db, workspace: &WorkspaceId) -> Result<Vec<Versioned>> {
    let mut all = Vec::new();
    for workflow in workflows::list_after(db, workspace, "", u32::MAX).await? {
        let contents = if workflow.draft_version.is_some() { "its steps and its draft" } else { "its steps" };
        let thing = Existing::named("workflow", &workflow.name, contents);
        all.push(Versioned { thing, version: workflow.version });
    }
    for agent in AGENTS.all(db, workspace).await? {
        let thing = Existing::named("agent", &agent.name, "all of its settings");
        all.push(Versioned { thing, version: agent.version });
    }
    for tool in TOOLS.all(db, workspace).await? {
        all.push(Versioned { thing: Existing::tool(&tool.name), version: tool.version });
    }
    for skill in SKILLS.all(db, workspace).await? {
        all.push(Versioned { thing: Existing::skill(&skill.name), version: skill.version });
    }
    Ok(all)
}
