//! Follows every reference of a workflow or an agent to its live version, and gathers every reason why it cannot
//! run. Saving gives those reasons as warnings, and starting a run gives them as its refusal.

mod agents;
mod tools;
mod workflows;

use std::collections::{HashMap, HashSet};

use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexSet;
use synapse_accounts::Workspace;
use synapse_base::ids::WorkflowId;
use synapse_base::words::{quote, with_reasons};
use synapse_base::{Code, Problem, Reader, Result};
use synapse_store::Versioned;
use synapse_tools::Tool;
use synapse_workflow::{Findings, Program, is_caller};

use crate::agents::StoredAgent;
use crate::checked::{CheckedWorkflow, Unsaved};
use crate::compiled::Definitions;
use crate::pins::Pins;
use crate::workflows::Workflow;

/// What following all the references has shown.
#[derive(Default)]
pub struct Resolution {
    pins: Pins,
    /// The reasons why it cannot run.
    blockers: IndexSet<Problem>,
    /// Whether any model call goes to the MCP client.
    pub uses_caller: bool,
}

impl Resolution {
    pub(crate) fn blockers_told_to(&self, reader: Reader) -> Vec<String> {
        self.blockers.iter().map(|blocker| blocker.told_to(reader)).collect()
    }

    /// Refuses, with every reason, if `name` cannot run.
    pub fn into_pins(self, name: &str) -> Result<Pins> {
        if self.blockers.is_empty() {
            return Ok(self.pins);
        }
        let headline = format!("{} cannot run yet.", quote(name));
        Err(with_reasons(Code::NotRunnable, &headline, &Vec::from_iter(self.blockers)))
    }
}

/// How far a walk goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    AllBelow,
    /// The workflows and agents that the definition names must exist, but are not visited.
    OnlyOwn,
}

pub fn of_workflow<'a>(
    definitions: &'a Definitions,
    workspace: &'a Workspace,
    workflow: &'a Workflow,
) -> BoxFuture<'a, Result<Resolution>> {
    Box::pin(async move {
        let mut walk = Walk::new(definitions, workspace);
        walk.root_references.push(&workflow.id);
        let blockers = walk.visit_workflow(workflow, &Terms::default(), RunAs::Root).await?;
        walk.finish(blockers).await
    })
}

pub async fn of_agent(definitions: &Definitions, workspace: &Workspace, agent: &StoredAgent) -> Result<Resolution> {
    of_agent_to(Depth::AllBelow, definitions, workspace, agent).await
}

pub(crate) fn of_agent_to<'a>(
    depth: Depth,
    definitions: &'a Definitions,
    workspace: &'a Workspace,
    agent: &'a StoredAgent,
) -> BoxFuture<'a, Result<Resolution>> {
    Box::pin(async move {
        let mut walk = Walk { depth, ..Walk::new(definitions, workspace) };
        let blockers = walk.visit_agent(&agent.id, agent, &Terms::default()).await?;
        walk.finish(blockers).await
    })
}

/// Follows the references of a workflow that may not be saved yet. Its own findings are left out.
pub(crate) fn of_steps<'a>(
    definitions: &'a Definitions,
    workspace: &'a Workspace,
    id: &'a WorkflowId,
    program: &'a Program,
    depth: Depth,
) -> BoxFuture<'a, Result<Resolution>> {
    Box::pin(async move {
        let mut walk = Walk { depth, ..Walk::new(definitions, workspace) };
        walk.root_references = vec![id, &program.name];
        let blockers = walk.visit_steps(program, &Terms::default()).await?;
        walk.finish(blockers).await
    })
}

/// Returns every reason why one of these could not run once all are saved. One walk visits them all.
pub async fn blockers_of_unsaved(
    definitions: &Definitions,
    workspace: &Workspace,
    unsaved: &Unsaved<'_>,
) -> Result<Vec<Problem>> {
    // A lead that names no members passes over those that cannot run, so they cannot block it.
    let mut walk = Walk { unsaved: Some(unsaved), looks_for_members: false, ..Walk::new(definitions, workspace) };
    let mut blockers = Vec::new();
    for (&id, &workflow) in &unsaved.workflows {
        walk.root_references = vec![id, workflow.name()];
        let own = walk.visit_program(workflow.program(), &workflow.findings, &Terms::default(), RunAs::Root).await?;
        blockers.extend(own.into_iter().map(|blocker| said_of(workflow.name(), blocker)));
    }
    walk.root_references.clear();
    for id in unsaved.agents.keys().rev() {
        walk.follow_agent(id, Terms::default()).await?;
    }
    Ok(Vec::from_iter(walk.finish(blockers).await?.blockers))
}

fn own_blockers(findings: &Findings) -> Vec<Problem> {
    findings.faults.iter().chain(&findings.blockers).cloned().map(Problem::from).collect()
}

fn said_of(name: &str, blocker: Problem) -> Problem {
    blocker.after(&format!("In {}: ", quote(name)))
}

/// A walk through definitions. A `follow_` function finds one, and makes it pending. A `visit_` function pins what one
/// names, and returns its blockers.
struct Walk<'a> {
    definitions: &'a Definitions,
    workspace: &'a Workspace,
    depth: Depth,
    resolution: Resolution,
    pending: Vec<Pending<'a>>,
    /// These are found before the stored definitions. They have no versions, so the pins of such a walk mean nothing.
    unsaved: Option<&'a Unsaved<'a>>,
    /// Each tool is read once, however many steps call it.
    tools: HashMap<String, Versioned<Tool>>,
    seen_workflows: HashSet<(String, Terms)>,
    seen_agents: HashSet<(String, Terms)>,
    /// The steps of the workflow at the top may name that workflow in these ways.
    root_references: Vec<&'a str>,
    /// Whether a lead that names no members gets all the agents that can run.
    looks_for_members: bool,
}

/// A definition that was found, and is still to be visited.
enum Pending<'a> {
    Workflow { workflow: Workflow, terms: Terms },
    UnsavedWorkflow { workflow: &'a CheckedWorkflow, terms: Terms },
    Agent { reference: String, agent: StoredAgent, terms: Terms },
}

#[derive(Clone, Copy, PartialEq)]
enum RunAs {
    Root,
    Child,
}

/// What a definition asks of one that it names.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Terms {
    cost_is_limited: bool,
    /// This model takes the place of an agent's own.
    model: Option<String>,
}

impl<'a> Walk<'a> {
    fn new(definitions: &'a Definitions, workspace: &'a Workspace) -> Self {
        Self {
            definitions,
            workspace,
            depth: Depth::AllBelow,
            resolution: Resolution::default(),
            pending: Vec::new(),
            unsaved: None,
            tools: HashMap::new(),
            seen_workflows: HashSet::new(),
            seen_agents: HashSet::new(),
            root_references: Vec::new(),
            looks_for_members: true,
        }
    }

    /// Visits all that is below the definition at the top. It is boxed because looking for members is recursive.
    fn finish(mut self, root_blockers: Vec<Problem>) -> BoxFuture<'a, Result<Resolution>> {
        self.resolution.blockers.extend(root_blockers);
        let visit_all = async move {
            while self.depth == Depth::AllBelow
                && let Some(pending) = self.pending.pop()
            {
                let (name, blockers) = match &pending {
                    Pending::Workflow { workflow, terms } => {
                        (workflow.name.as_str(), self.visit_workflow(workflow, terms, RunAs::Child).await?)
                    }
                    Pending::UnsavedWorkflow { workflow, terms } => {
                        let visit = self.visit_program(workflow.program(), &workflow.findings, terms, RunAs::Child);
                        (workflow.name(), visit.await?)
                    }
                    Pending::Agent { reference, agent, terms } => {
                        (agent.name.as_str(), self.visit_agent(reference, agent, terms).await?)
                    }
                };
                for blocker in blockers {
                    self.resolution.blockers.insert(said_of(name, blocker));
                }
            }
            Ok(self.resolution)
        };
        visit_all.boxed()
    }

    fn model_problem(&mut self, chosen: Option<&str>, terms: &Terms) -> Option<Problem> {
        let models = &self.definitions.models;
        let default = models.default_model(self.workspace);
        let model = chosen.unwrap_or(&default);
        self.resolution.uses_caller |= is_caller(model);
        let problem = if terms.cost_is_limited {
            models.problem_under_a_cost_limit(self.workspace, model)
        } else {
            models.problem(self.workspace, model)
        };
        problem.map(|problem| problem.in_sentence(""))
    }
}
