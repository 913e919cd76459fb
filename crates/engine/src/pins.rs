//! What the names in a run's steps meant when it began, and those versions as the machine needs them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use synapse_base::Result;
use synapse_store::WorkspaceId;
use synapse_tools::{TOOLS, Tool};
use synapse_workflow::Program;
use synapse_workflow::format::agent::{Agent, Skill};
use synapse_workflow::machine::{Member, Programs, Roster};

use crate::Engine;
use crate::agents::{AGENTS, SKILLS};
use crate::assistant::Person;
use crate::cache::Cache;

/// Where a chat's plan stands among its run's plans. No workflow has this id.
pub(crate) const CHAT_PLAN: &str = "";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pins {
    /// Each child workflow's id and version.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) children: BTreeMap<String, (String, u32)>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) tools: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) agents: BTreeMap<String, PinnedAgent>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) skills: BTreeMap<String, u32>,
    /// The run is a turn of a chat with one of `agents`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_chat: bool,
    /// The chat is with the assistant, which has no pins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) assistant: Option<Person>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PinnedAgent {
    pub(crate) id: String,
    pub(crate) version: u32,
    pub(crate) tools: Vec<String>,
    pub(crate) delegates: Vec<String>,
}

pub(crate) struct Pinned {
    pub(crate) plans: Programs,
    pub(crate) roster: Roster,
    pub(crate) is_chat: bool,
}

impl Pinned {
    /// Someone waits for a chat's reply, so it takes no place unless it can run a workflow.
    pub(crate) fn takes_a_place(&self) -> bool {
        !self.is_chat || self.plans.len() > 1
    }
}

type Versions<T, const CAPACITY: usize> = Cache<(WorkspaceId, String, u32), Arc<T>, CAPACITY>;

/// A version never changes, so it can be kept.
#[derive(Default)]
pub(crate) struct Definitions {
    agents: Versions<Agent, 256>,
    tools: Versions<Tool, 1024>,
    skills: Versions<Skill, 64>,
}

impl Engine {
    /// `id` and `version` are the run's workflow's, or in a chat its agent's.
    pub(crate) async fn pinned(&self, workspace: &WorkspaceId, id: &str, version: u32, pins: &Pins) -> Result<Pinned> {
        let (mut plans, mut roster) =
            (Programs::new(), if pins.assistant.is_some() { self.assistants_roster()? } else { Roster::default() });
        for (reference, (id, version)) in &pins.children {
            plans.insert(reference.clone(), self.plan(workspace, id, *version).await?);
        }
        for (name, version) in &pins.tools {
            roster.tools.insert(name.clone(), self.tool(workspace, name, *version).await?);
        }
        for (name, &version) in &pins.skills {
            let load = async { SKILLS.version(&self.store, workspace, name, version).await.map(Arc::new) };
            let skill = self.definitions.skills.get_or_load((workspace.clone(), name.clone(), version), load).await?;
            roster.skills.insert(name.clone(), skill);
        }
        for (reference, PinnedAgent { id, version, tools, delegates }) in &pins.agents {
            let member = Member {
                agent: self.agent(workspace, id, *version).await?,
                tools: tools.clone(),
                delegates: delegates.clone(),
            };
            roster.agents.insert(reference.clone(), member);
        }
        if pins.is_chat {
            plans.insert(CHAT_PLAN.into(), Program::for_chat(id, &roster.agents[id].agent.name).into());
        } else {
            plans.insert(id.into(), self.plan(workspace, id, version).await?);
        }
        Ok(Pinned { plans, roster, is_chat: pins.is_chat })
    }

    pub(crate) async fn agent(&self, workspace: &WorkspaceId, id: &str, version: u32) -> Result<Arc<Agent>> {
        let load = async { Ok(Agent::compile(&AGENTS.version(&self.store, workspace, id, version).await?).0.into()) };
        self.definitions.agents.get_or_load((workspace.clone(), id.into(), version), load).await
    }

    pub(crate) async fn tool(&self, workspace: &WorkspaceId, name: &str, version: u32) -> Result<Arc<Tool>> {
        let load = async { TOOLS.version(&self.store, workspace, name, version).await.map(Arc::new) };
        self.definitions.tools.get_or_load((workspace.clone(), name.into(), version), load).await
    }
}
