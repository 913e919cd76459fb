//! Follows every name in a workflow or an agent to its current version, and gathers every reason why it cannot run.
//! Saving gives those reasons as warnings, and starting a run as its refusal.

use std::collections::HashSet;

use indexmap::IndexSet;
use synapse_accounts::Workspace;
use synapse_base::json::Object;
use synapse_base::limits::AGENT_TOOLS;
use synapse_base::words::{list, quote, with_reasons};
use synapse_base::{Code, Result};
use synapse_knowledge::Filter;
use synapse_store::Shelved;
use synapse_tools::TOOLS;
use synapse_workflow::Program;
use synapse_workflow::format::agent::{Agent, Kind};
use synapse_workflow::format::{Action, Step};

use crate::Engine;
use crate::agents::{AGENTS, SKILLS};
use crate::knowledge::for_the_run;
use crate::model_access::is_caller;
use crate::pins::{PinnedAgent, Pins};
use crate::workflows::{self, Workflow};

pub(crate) struct Pinning<'a> {
    engine: &'a Engine,
    workspace: &'a Workspace,
    pins: Pins,
    pub(crate) reasons: IndexSet<String>,
    pub(crate) uses_caller: bool,
    ahead: Vec<(Found, Terms)>,
    seen: HashSet<(String, Terms)>,
    /// The ids and names of the workflow at the top, which its own steps may name.
    itself: Vec<String>,
    /// It only asks whether one agent could be another's member.
    is_trial: bool,
}

enum Found {
    Workflow(Workflow),
    /// With the name that it was found by.
    Agent(String, Shelved<Object>),
}

/// What the one who names a thing asks of it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    cost_is_limited: bool,
    /// In place of an agent's own.
    model: Option<String>,
}

impl<'a> Pinning<'a> {
    pub(crate) fn new(engine: &'a Engine, workspace: &'a Workspace, itself: Vec<String>) -> Self {
        let (pins, reasons, uses_caller, ahead, seen, is_trial) = Default::default();
        Self { engine, workspace, pins, reasons, uses_caller, ahead, seen, itself, is_trial }
    }

    pub(crate) async fn of_workflow(engine: &'a Engine, workspace: &'a Workspace, workflow: &Workflow) -> Result<Self> {
        let mut pinning = Self::new(engine, workspace, vec![workflow.id.clone()]);
        let own = pinning.add_workflow(workflow, &Terms::default()).await?;
        pinning.with(own).await
    }

    pub(crate) async fn of_agent(
        engine: &'a Engine,
        workspace: &'a Workspace,
        agent: &Shelved<Object>,
    ) -> Result<Self> {
        let mut pinning = Self::new(engine, workspace, Vec::new());
        let own = pinning.add_agent(&agent.id, agent, &Terms::default()).await?;
        pinning.with(own).await
    }

    /// Takes the reasons of what is at the top, and goes through all that is below it.
    pub(crate) async fn with(mut self, own: Vec<String>) -> Result<Self> {
        self.reasons.extend(own);
        while let Some((found, terms)) = self.ahead.pop() {
            let (name, reasons) = match &found {
                Found::Workflow(workflow) => (&workflow.name, self.add_workflow(workflow, &terms).await?),
                Found::Agent(reference, agent) => (&agent.name, self.add_agent(reference, agent, &terms).await?),
            };
            self.reasons.extend(reasons.into_iter().map(|why| format!("In {}: {why}", quote(name))));
        }
        Ok(self)
    }

    /// Refuses, with every reason, if `name` cannot run.
    pub(crate) fn into_pins(self, name: &str) -> Result<Pins> {
        if self.reasons.is_empty() {
            return Ok(self.pins);
        }
        Err(with_reasons(Code::NotRunnable, &format!("{} cannot run yet.", quote(name)), &Vec::from_iter(self.reasons)))
    }

    async fn add_workflow(&mut self, workflow: &Workflow, terms: &Terms) -> Result<Vec<String>> {
        let compiled = self.engine.compiled(&self.workspace.id, &workflow.id, workflow.version).await?;
        let findings = self.engine.findings(&compiled).await?;
        Ok([&findings.faults[..], &findings.blockers, &self.add_steps(&compiled.plan, terms).await?].concat())
    }

    pub(crate) async fn add_steps(&mut self, plan: &Program, terms: &Terms) -> Result<Vec<String>> {
        let below = Terms { cost_is_limited: terms.cost_is_limited || plan.max_usd.is_some(), model: None };
        let mut reasons = Vec::new();
        for step in plan.steps() {
            let mut problems = Vec::new();
            if step.uses_model() {
                problems.extend(self.model_problem(step.model.as_deref(), &below));
            }
            if let Some(name) = step.tool().filter(|name| !name.is_empty()) {
                let given = step.given_arguments();
                let missing = || {
                    format!(
                        "the tool {} does not exist. Make it with create_http_tool, or change `forced_tool`.",
                        quote(name)
                    )
                };
                problems.extend(self.add_tool(name, given.as_deref()).await?.unwrap_or_else(|| vec![missing()]));
            }
            if let Some(agent) = step.agent()
                && self.need_agent(agent, Terms { model: step.model.clone(), ..below.clone() }).await?.is_none()
            {
                problems.push(format!(
                    "the agent {} does not exist. Make it with create_agent, or change `agent_id`.",
                    quote(agent)
                ));
            }
            problems.extend(self.knowledge_problem(step).await?);
            reasons.extend(problems.into_iter().map(|problem| format!("Step {}: {problem}", quote(&step.id))));
        }
        for child in plan.children() {
            if !self.need_workflow(child, &below).await? {
                reasons.push(format!(
                    "A step runs the workflow {}, which does not exist. Create it, or change `workflow_id`.",
                    quote(child)
                ));
            }
        }
        Ok(reasons)
    }

    async fn add_agent(&mut self, reference: &str, stored: &Shelved<Object>, terms: &Terms) -> Result<Vec<String>> {
        let (agent, findings) = Agent::compile(&stored.definition);
        let (mut reasons, mut below) = ([findings.faults, findings.blockers].concat(), Terms { model: None, ..*terms });
        let (mut tools, mut delegates) = (Vec::new(), Vec::new());
        if let Kind::Orchestrator { workflow_id } = &agent.kind {
            if !self.need_workflow(workflow_id, &below).await? {
                reasons.push(format!(
                    "Its workflow {} does not exist. Create it, or change `orchestration_id`.",
                    quote(workflow_id)
                ));
            }
        } else {
            if let Kind::Delegate { members, team } = &agent.kind {
                below.cost_is_limited |= team.spend_limit_usd.is_some();
                delegates = self.add_members(&stored.id, members, &below, &mut reasons).await?;
            }
            let problem = self.model_problem(terms.model.as_deref().or(agent.model.as_deref()), &below);
            reasons.extend(problem.map(|problem| format!("Its model: {problem}")));
            tools = self.add_tools(&agent, &mut reasons).await?;
        }
        if !agent.knowledge.is_empty() {
            reasons.extend(for_the_run(self.engine.active_bases(self.workspace, &agent.knowledge).await)?.err());
        }
        for name in &agent.skills {
            match SKILLS.find(&self.engine.store, &self.workspace.id, name).await? {
                Some(skill) => _ = self.pins.skills.insert(skill.name, skill.version),
                None => reasons.push(format!(
                    "Its skill {} does not exist. Make it with create_skill, or change `skills`.",
                    quote(name)
                )),
            }
        }
        self.pins
            .agents
            .insert(reference.into(), PinnedAgent { id: stored.id.clone(), version: stored.version, tools, delegates });
        Ok(reasons)
    }

    async fn add_tools(&mut self, agent: &Agent, reasons: &mut Vec<String>) -> Result<Vec<String>> {
        let (mut tools, mut missing) = (IndexSet::new(), IndexSet::new());
        for name in agent.tools.iter().map(String::as_str).chain(agent.tools_in_policy()) {
            match self.add_tool(name, None).await? {
                Some(problems) => {
                    reasons.extend(problems.into_iter().map(|problem| format!("Of its tools, {problem}")))
                }
                None if agent.tools.iter().any(|tool| tool == name) => _ = missing.insert(name),
                None => reasons.push(format!(
                    "Its `tool_policy` names {}, which is no tool. Mend that with update_agent.",
                    quote(name)
                )),
            }
            tools.insert(name.to_owned());
        }
        if !missing.is_empty() {
            reasons.push(format!("It needs tools that do not exist: {}. Make them, turn on their app, or take them out with update_agent.", list(missing)));
        }
        if agent.has_all_tools {
            for tool in TOOLS.list(&self.engine.store, &self.workspace.id, "", AGENT_TOOLS as u32 + 1).await? {
                self.pins.tools.entry(tool.name.clone()).or_insert(tool.version);
                tools.insert(tool.name);
            }
        }
        if tools.len() > AGENT_TOOLS {
            reasons.push(format!(
                "It has more than the {AGENT_TOOLS} tools that a model takes. Name those that it needs."
            ));
        }
        Ok(Vec::from_iter(tools))
    }

    /// Why it could not be called with the `given` arguments, or `None` if there is no such tool.
    async fn add_tool(&mut self, name: &str, given: Option<&[&str]>) -> Result<Option<Vec<String>>> {
        let (store, workspace) = (&self.engine.store, self.workspace);
        let Some(Shelved { version, definition: tool, .. }) = TOOLS.find(store, &workspace.id, name).await? else {
            return Ok(None);
        };
        let mut problems = Vec::new();
        if let Some(lacking) = given.map(|given| tool.lacks(given)).filter(|lacking| !lacking.is_empty()) {
            problems.push(format!(
                "the tool {} requires {}. Add that to `tool_arguments`.",
                quote(name),
                list(lacking)
            ));
        }
        if self.pins.tools.insert(name.into(), version).is_none() {
            let obstacles = self.engine.tools.obstacles(store, workspace, &tool).await?;
            problems.extend(obstacles.iter().map(|why| format!("the tool {} cannot be called. {why}", quote(name))));
        }
        Ok(Some(problems))
    }

    async fn add_members(
        &mut self,
        lead: &str,
        named: &[String],
        terms: &Terms,
        reasons: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let able = if named.is_empty() && !self.is_trial { self.able_agents(terms).await? } else { Vec::new() };
        let mut members = IndexSet::new();
        for reference in named.iter().chain(&able) {
            match self.need_agent(reference, terms.clone()).await? {
                Some(id) if id == lead => {}
                Some(_) => _ = members.insert(reference.clone()),
                None => reasons.push(format!(
                    "Its member {} does not exist. Create it, or change `delegate_agent_ids`.",
                    quote(reference)
                )),
            }
        }
        Ok(Vec::from_iter(members))
    }

    /// One broken agent must not stop a delegate that never asked for it.
    async fn able_agents(&self, terms: &Terms) -> Result<Vec<String>> {
        let mut able = Vec::new();
        for stored in AGENTS.all(&self.engine.store, &self.workspace.id).await? {
            if matches!(Agent::compile(&stored.definition).0.kind, Kind::Delegate { .. }) {
                continue;
            }
            let (id, mut trial) =
                (stored.id.clone(), Self { is_trial: true, ..Self::new(self.engine, self.workspace, Vec::new()) });
            trial.ahead.push((Found::Agent(id.clone(), stored), terms.clone()));
            able.extend(trial.boxed().await?.reasons.is_empty().then_some(id));
        }
        Ok(able)
    }

    /// With its type spelt out, as the compiler cannot follow the recursion.
    fn boxed(self) -> std::pin::Pin<Box<dyn Future<Output = Result<Self>> + Send + 'a>> {
        Box::pin(self.with(Vec::new()))
    }

    /// Its id, if it exists.
    async fn need_agent(&mut self, reference: &str, terms: Terms) -> Result<Option<String>> {
        let Some(found) = AGENTS.find(&self.engine.store, &self.workspace.id, reference).await? else {
            return Ok(None);
        };
        let id = found.id.clone();
        if self.seen.insert((format!("agent {reference}"), terms.clone())) {
            self.ahead.push((Found::Agent(reference.into(), found), terms));
        }
        Ok(Some(id))
    }

    /// False if it does not exist.
    async fn need_workflow(&mut self, reference: &str, terms: &Terms) -> Result<bool> {
        if self.itself.iter().any(|own| own == reference) {
            return Ok(true);
        }
        let Some(found) = workflows::find(&self.engine.store, &self.workspace.id, reference).await? else {
            return Ok(false);
        };
        if self.seen.insert((format!("workflow {reference}"), terms.clone())) {
            self.pins.children.insert(reference.into(), (found.id.clone(), found.version));
            self.ahead.push((Found::Workflow(found), terms.clone()));
        }
        Ok(true)
    }

    async fn knowledge_problem(&self, step: &Step) -> Result<Option<String>> {
        let checked = match (&step.action, step.bases()) {
            (Action::Retrieve(retrieve), bases @ [_, ..]) => {
                let filter = Filter::read(&retrieve.fixed_filters().unwrap_or_default().into(), None);
                self.engine.active_bases(self.workspace, bases).await.and(filter).map(drop)
            }
            (_, [base]) => self.engine.base_to_add_to(self.workspace, base).await.map(drop),
            _ => Ok(()),
        };
        Ok(for_the_run(checked)?.err())
    }

    fn model_problem(&mut self, chosen: Option<&str>, terms: &Terms) -> Option<String> {
        let default = self.engine.models.default_model(self.workspace);
        let model = chosen.unwrap_or(&default);
        self.uses_caller |= is_caller(model);
        self.engine.models.problem(self.workspace, model, terms.cost_is_limited).map(|problem| problem + ".")
    }
}
