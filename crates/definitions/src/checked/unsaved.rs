//! Definitions that are to be saved together. Whether one of them can run depends on the others.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use synapse_base::ids::{AgentId, WorkflowId};
use synapse_tools::Tool;

use super::{CheckedAgent, CheckedWorkflow};

/// Each of them takes the place of the stored definition with its id or its name.
#[derive(Default)]
pub struct Unsaved<'a> {
    pub(crate) workflows: IndexMap<&'a str, &'a CheckedWorkflow>,
    pub(crate) agents: IndexMap<&'a str, &'a CheckedAgent>,
    pub(crate) tools: IndexMap<&'a str, &'a Tool>,
    pub(crate) skills: BTreeSet<&'a str>,
    workflows_by_name: HashMap<&'a str, &'a CheckedWorkflow>,
    agents_by_name: HashMap<&'a str, &'a CheckedAgent>,
}

impl<'a> Unsaved<'a> {
    pub fn new(
        workflows: &'a IndexMap<WorkflowId, CheckedWorkflow>,
        agents: &'a IndexMap<AgentId, CheckedAgent>,
        tools: &'a IndexMap<String, Tool>,
        skills: BTreeSet<&'a str>,
    ) -> Self {
        Self {
            workflows: workflows.iter().map(|(id, workflow)| (id.as_str(), workflow)).collect(),
            agents: agents.iter().map(|(id, agent)| (id.as_str(), agent)).collect(),
            tools: tools.values().map(|tool| (tool.name(), tool)).collect(),
            skills,
            workflows_by_name: workflows.values().map(|workflow| (workflow.name(), workflow)).collect(),
            agents_by_name: agents.values().map(|checked| (checked.agent.name.as_str(), checked)).collect(),
        }
    }

    pub(crate) fn workflow(&self, reference: &str) -> Option<&'a CheckedWorkflow> {
        self.workflows.get(reference).or_else(|| self.workflows_by_name.get(reference)).copied()
    }

    pub(crate) fn agent(&self, reference: &str) -> Option<&'a CheckedAgent> {
        self.agents.get(reference).or_else(|| self.agents_by_name.get(reference)).copied()
    }
}
