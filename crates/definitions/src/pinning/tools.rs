//! Pins the tools of steps and agents.

use indexmap::IndexSet;
use synapse_base::limits::AGENT_TOOLS;
use synapse_base::words::{list, quote};
use synapse_base::{NextStep, Problem, Result};
use synapse_store::Versioned;
use synapse_tools::{TOOLS, Tool};
use synapse_workflow::format::agent::Agent;

use super::Walk;
use crate::references::References;

impl Walk<'_> {
    /// Returns the names of all the tools that the agent has.
    pub(super) async fn pin_agents_tools(
        &mut self,
        agent: &Agent,
        references: &References<'_>,
        blockers: &mut Vec<Problem>,
    ) -> Result<Vec<String>> {
        let mut tools = IndexSet::new();
        let mut missing = IndexSet::new();
        for &name in &references.tools {
            match self.pin_tool(name, None).await? {
                Some(problems) => blockers.extend(problems.into_iter().map(|problem| problem.after("Of its tools, "))),
                None if agent.tools.iter().any(|tool| tool == name) => _ = missing.insert(name),
                None => blockers.push(Problem::new(
                    format!("Its `tool_policy` names {}, which is no tool.", quote(name)),
                    NextStep::EditAgent,
                )),
            }
            tools.insert(name.to_owned());
        }
        if let Some(first) = missing.first() {
            let hint = TOOLS.suggest(&self.definitions.store, &self.workspace.id, first).await?;
            blockers.push(Problem::new(
                format!(
                    "It needs tools that do not exist: {}.{hint} Make them, turn on their app, or take them out.",
                    list(missing)
                ),
                NextStep::EditAgent,
            ));
        }
        if references.has_all_tools {
            for tool in TOOLS.list(&self.definitions.store, &self.workspace.id, "", AGENT_TOOLS as u32 + 1).await? {
                self.resolution.pins.tools.entry(tool.name.clone()).or_insert(tool.version);
                tools.insert(tool.name);
            }
            tools.extend(self.unsaved.iter().flat_map(|unsaved| unsaved.tools.keys()).map(|&name| name.to_owned()));
        }
        if tools.len() > AGENT_TOOLS {
            blockers.push(
                format!("It has more than the {AGENT_TOOLS} tools that a model takes. Name those that it needs.")
                    .into(),
            );
        }
        Ok(Vec::from_iter(tools))
    }

    /// Returns why the tool could not be called with the `given` arguments, or `None` if there is no such tool.
    pub(super) async fn pin_tool(&mut self, name: &str, given: Option<&[&str]>) -> Result<Option<Vec<Problem>>> {
        let store = &self.definitions.store;
        if !self.tools.contains_key(name) {
            let Some(found) = self.find_tool(name).await? else { return Ok(None) };
            self.tools.insert(name.into(), found);
        }
        let tool = &self.tools[name];
        let mut problems = Vec::new();
        let missing = given.map(|given| tool.definition.lacks(given)).unwrap_or_default();
        if !missing.is_empty() {
            problems.push(
                format!("the tool {} requires {}. Add that to `tool_arguments`.", quote(name), list(missing)).into(),
            );
        }
        let is_first_use = self.resolution.pins.tools.insert(name.into(), tool.version).is_none();
        if is_first_use {
            for obstacle in self.definitions.tools.obstacles(store, self.workspace, &tool.definition).await? {
                problems.push(obstacle.after(&format!("the tool {} cannot be called. ", quote(name))));
            }
        }
        Ok(Some(problems))
    }

    async fn find_tool(&self, name: &str) -> Result<Option<Versioned<Tool>>> {
        let Some(&tool) = self.unsaved.and_then(|unsaved| unsaved.tools.get(name)) else {
            return TOOLS.find(&self.definitions.store, &self.workspace.id, name).await;
        };
        Ok(Some(Versioned { id: name.into(), name: name.into(), version: 0, definition: tool.clone() }))
    }
}
