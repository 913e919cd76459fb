//! A run's pins: the versions that the names in its steps meant when it began.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use synapse_base::ids::{ActorId, AgentId, KeyId, WorkflowId};
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp};
use synapse_store::WorkspaceId;
use synapse_tools::Tool;
use synapse_workflow::machine::{Context, PinnedAgent, Programs, Resources};

use crate::compiled::Definitions;

/// The keys of these maps are references, as the definitions wrote them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pins {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) children: BTreeMap<String, WorkflowPin>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) tools: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) agents: BTreeMap<String, AgentPin>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) skills: BTreeMap<String, u32>,
    /// The assistant uses no stored definitions. Its run pins the person whose rights it uses.
    #[serde(rename = "assistant", skip_serializing_if = "Option::is_none")]
    person: Option<Person>,
}

/// A child workflow's id and version.
#[derive(Serialize, Deserialize)]
pub(crate) struct WorkflowPin(pub(crate) WorkflowId, pub(crate) u32);

#[derive(Serialize, Deserialize)]
pub(crate) struct AgentPin {
    pub(crate) id: AgentId,
    pub(crate) version: u32,
    pub(crate) tools: Vec<String>,
    pub(crate) delegates: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Person {
    pub actor_id: ActorId,
    pub key_id: KeyId,
}

/// The pinned versions, compiled for the machine.
#[derive(Default)]
pub struct Pinned {
    pub programs: Programs,
    pub resources: Resources,
    /// These are the tools of `resources`, with all that the machine does not need to know of them.
    pub tools: HashMap<String, Arc<Tool>>,
    /// The host in each variable that the URL of one of these tools starts with.
    pub hosts: HashMap<String, String>,
}

impl Pinned {
    pub fn context<'a>(&'a self, default_model: &'a str, now: Timestamp) -> Context<'a> {
        Context { programs: &self.programs, resources: &self.resources, default_model, now }
    }
}

impl Pins {
    pub fn of_person(person: Person) -> Self {
        Self { person: Some(person), ..Self::default() }
    }

    pub fn person(&self) -> Option<&Person> {
        self.person.as_ref()
    }

    pub fn tool_version(&self, name: &str) -> Option<u32> {
        self.tools.get(name).copied()
    }

    /// Names each definition that has another version than it has in `earlier`. `pinned` is what these pins load.
    pub fn newer_than(&self, earlier: &Self, pinned: &Pinned) -> Vec<String> {
        let mut phrases = Vec::new();
        let mut compare = |kind, name: &str, old: Option<u32>, new| {
            phrases.extend(old.and_then(|old| describe_new_version(kind, name, old, new)));
        };
        for (reference, WorkflowPin(_, version)) in &self.children {
            let old = earlier.children.get(reference).map(|WorkflowPin(_, version)| *version);
            compare("workflow", &pinned.programs[reference].name, old, *version);
        }
        for (reference, pin) in &self.agents {
            let old = earlier.agents.get(reference).map(|pin| pin.version);
            compare("agent", &pinned.resources.agents[reference].agent.name, old, pin.version);
        }
        for (kind, own, earlier) in [("tool", &self.tools, &earlier.tools), ("skill", &self.skills, &earlier.skills)] {
            for (name, version) in own {
                compare(kind, name, earlier.get(name).copied(), *version);
            }
        }
        phrases
    }

    pub fn load<'a>(
        &'a self,
        definitions: &'a Definitions,
        workspace: &'a WorkspaceId,
    ) -> BoxFuture<'a, Result<Pinned>> {
        Box::pin(async move {
            let mut pinned = Pinned::default();
            for (reference, WorkflowPin(id, version)) in &self.children {
                pinned.programs.insert(reference.clone(), definitions.program(workspace, id, *version).await?);
            }
            for (name, &version) in &self.tools {
                let tool = definitions.tool(workspace, name, version).await?;
                if let Tool::Http(tool) = &*tool
                    && let Some(variable) =
                        tool.base_variable().filter(|variable| !pinned.hosts.contains_key(*variable))
                {
                    let host = Box::pin(definitions.tools.host_in(&definitions.store, workspace, variable)).await?;
                    pinned.hosts.insert(variable.into(), host);
                }
                pinned.resources.tools.insert(name.clone(), tool.clone());
                pinned.tools.insert(name.clone(), tool);
            }
            for (name, &version) in &self.skills {
                pinned.resources.skills.insert(name.clone(), definitions.skill(workspace, name, version).await?);
            }
            for (reference, pin) in &self.agents {
                let agent = definitions.agent(workspace, &pin.id, pin.version).await?;
                let member = PinnedAgent {
                    agent,
                    version: pin.version,
                    tools: pin.tools.clone(),
                    delegates: pin.delegates.clone(),
                };
                pinned.resources.agents.insert(reference.clone(), member);
            }
            Ok(pinned)
        })
    }
}

pub fn describe_new_version(kind: &str, name: &str, old: u32, new: u32) -> Option<String> {
    (old != new).then(|| format!("the {kind} {}, from version {old} to {new}", quote(name)))
}
