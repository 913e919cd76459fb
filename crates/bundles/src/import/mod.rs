//! Saves all of a bundle, or nothing.

mod read;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use synapse_accounts::{Caller, Workspace};
use synapse_base::ids::{AgentId, WorkflowId};
use synapse_base::words::{quote, with_reasons};
use synapse_base::{Code, Error, Problem, Result};
use synapse_definitions::agents::{AGENTS, SKILLS, StoredAgent};
use synapse_definitions::checked::{CheckedAgent, CheckedWorkflow, SavedWorkflow, Saving, Unsaved};
use synapse_definitions::{Definitions, pinning, workflows};
use synapse_secrets::SecretKey;
use synapse_store::Tx;
use synapse_tools::apps::{self, App};
use synapse_tools::{TOOLS, Tool};
use synapse_triggers::schedules;
use synapse_workflow::format::agent::Skill;

use crate::schedules::{ArrivingSchedule, SavedSchedule};

/// A bundle that has no faults.
#[derive(Default)]
pub struct Import {
    workflows: IndexMap<WorkflowId, CheckedWorkflow>,
    agents: IndexMap<AgentId, CheckedAgent>,
    tools: IndexMap<String, Tool>,
    skills: IndexMap<String, Skill>,
    apps: IndexMap<String, App>,
    schedules: IndexMap<String, ArrivingSchedule>,
    /// Each is about something that will not work as it did where it came from.
    warnings: Vec<String>,
}

#[derive(Default)]
pub struct Imported {
    pub workflows: Vec<SavedWorkflow>,
    pub agents: Vec<StoredAgent>,
    pub tools: Vec<Tool>,
    pub skills: Vec<String>,
    pub apps: Vec<String>,
    pub schedules: Vec<SavedSchedule>,
    pub warnings: Vec<String>,
}

/// What an import does about a definition that the workspace already has. An existing app is always left alone.
#[derive(Clone, Copy, PartialEq)]
pub enum IfExisting {
    /// Workflows and agents are replaced by id, and tools, skills and schedules by name.
    Replace,
    /// This also skips the definitions that the workspace once had and has deleted.
    Skip,
    /// A workflow gets a draft. Nothing else can have one, so all else is skipped.
    Draft,
}

/// The ids of the definitions in a bundle. Only stored ones with the same ids can be replaced.
pub struct Ids {
    pub workflows: BTreeSet<String>,
    pub agents: BTreeSet<String>,
    pub tools: BTreeSet<String>,
    pub skills: BTreeSet<String>,
}

impl Import {
    pub fn ids(&self) -> Ids {
        Ids {
            workflows: self.workflows.keys().map(ToString::to_string).collect(),
            agents: self.agents.keys().map(ToString::to_string).collect(),
            tools: self.tools.keys().cloned().collect(),
            skills: self.skills.keys().cloned().collect(),
        }
    }

    /// Refuses, with every reason, unless all of it could run once it is saved.
    pub async fn ensure_all_can_run(&self, definitions: &Definitions, workspace: &Workspace) -> Result<()> {
        let db = &definitions.store;
        let skills = self.skills.keys().map(String::as_str).collect();
        let unsaved = Unsaved::new(&self.workflows, &self.agents, &self.tools, skills);
        let mut reasons = pinning::blockers_of_unsaved(definitions, workspace, &unsaved).await?;
        for (name, tool) in &self.tools {
            for obstacle in definitions.tools.obstacles(db, workspace, tool).await? {
                reasons.push(obstacle.after(&format!("The tool {} cannot be called. ", quote(name))));
            }
        }
        for (id, workflow) in &self.workflows {
            let mut unfit = schedules::unfit_for(db, &workspace.id, id, workflow.program()).await?;
            unfit.retain(|stored| stored.is_on && !self.schedules.contains_key(&stored.name));
            reasons.extend(unfit.into_iter().map(|stored| stored.reason.into()));
        }
        reasons.extend(self.warnings.iter().cloned().map(Problem::from));
        if reasons.is_empty() {
            return Ok(());
        }
        Err(with_reasons(Code::NotRunnable, "Nothing was imported, because not all of it could run here:", &reasons))
    }

    /// The caller holds the workspace's lock.
    pub async fn save(self, tx: &Tx, caller: &Caller, key: &SecretKey, if_existing: IfExisting) -> Result<Imported> {
        let saved = self.save_each(tx, caller, key, if_existing).await;
        saved.map_err(|error| Error { message: format!("Nothing was imported. {error}"), ..error })
    }

    async fn save_each(self, tx: &Tx, caller: &Caller, key: &SecretKey, if_existing: IfExisting) -> Result<Imported> {
        let workspace = &caller.workspace.id;
        let replaces = if_existing == IfExisting::Replace;
        let without_drafts = self.tools.len() + self.skills.len() + self.agents.len();
        let mut saved = Imported { warnings: self.warnings, ..Imported::default() };
        for (name, app) in self.apps {
            if apps::find(tx, workspace, &name).await?.is_none() {
                app.save(tx, workspace, None).await?;
                saved.apps.push(name);
            }
        }
        for (name, tool) in self.tools {
            if replaces || TOOLS.is_new(tx, workspace, &name, &name).await? {
                tool.save(tx, workspace, key).await?;
                saved.tools.push(tool);
            }
        }
        for (name, skill) in self.skills {
            if replaces || SKILLS.is_new(tx, workspace, &name, &name).await? {
                SKILLS.save(tx, workspace, &name, &name, &skill).await?;
                saved.skills.push(name);
            }
        }
        for (id, checked) in self.agents {
            if replaces || AGENTS.is_new(tx, workspace, &id, &checked.agent.name).await? {
                saved.agents.push(checked.save(tx, workspace).await?);
            }
        }
        let saving = if if_existing == IfExisting::Draft { Saving::ImportAsDraft } else { Saving::Import };
        let some_were_skipped = saved.tools.len() + saved.skills.len() + saved.agents.len() < without_drafts;
        if if_existing == IfExisting::Draft && some_were_skipped {
            let warning =
                "Only workflows have drafts, so the tools, skills and agents that are here were left as they are.";
            saved.warnings.push(warning.into());
        }
        for (id, checked) in self.workflows {
            if if_existing != IfExisting::Skip || workflows::is_new(tx, workspace, &id, checked.name()).await? {
                let workflow = checked.save(tx, caller, &id, saving).await?;
                if let Some(draft) = workflow.discarded_draft {
                    let name = quote(&workflow.name);
                    let warning =
                        format!("The draft of {name} was discarded. It can still be read as version {draft}.");
                    saved.warnings.push(warning);
                }
                saved.workflows.push(workflow);
            }
        }
        for schedule in self.schedules.into_values() {
            saved.schedules.extend(schedule.save(tx, caller, if_existing).await?);
        }
        Ok(saved)
    }
}
