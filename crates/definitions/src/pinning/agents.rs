//! The walk through an agent, its skills and its team.

use indexmap::IndexSet;
use synapse_base::ids::AgentId;
use synapse_base::words::quote;
use synapse_base::{NextStep, Problem, Result};
use synapse_workflow::format::agent::{Agent, Kind};

use super::{Depth, Pending, Terms, Walk, own_blockers};
use crate::agents::{AGENTS, SKILLS, StoredAgent};
use crate::bases;
use crate::pins::AgentPin;
use crate::references::References;
use crate::refusals::problem_in;
use crate::workflows::WORKFLOWS;

impl Walk<'_> {
    /// Returns the agent's id, or `None` if it does not exist.
    pub(super) async fn follow_agent(&mut self, reference: &str, terms: Terms) -> Result<Option<AgentId>> {
        let found = match self.unsaved.and_then(|unsaved| unsaved.agent(reference)) {
            Some(checked) => Some(checked.agent.clone()),
            None => AGENTS.find(&self.definitions.store, &self.workspace.id, reference).await?,
        };
        let Some(agent) = found else { return Ok(None) };
        let id = agent.id.clone();
        if self.seen_agents.insert((reference.into(), terms.clone())) {
            self.pending.push(Pending::Agent { reference: reference.into(), agent, terms });
        }
        Ok(Some(id))
    }

    pub(super) async fn visit_agent(
        &mut self,
        reference: &str,
        stored: &StoredAgent,
        terms: &Terms,
    ) -> Result<Vec<Problem>> {
        let (agent, findings) = Agent::compile(&stored.definition);
        let references = References::of_agent(&agent);
        let mut blockers = own_blockers(&findings);

        let has_own_limit = matches!(&agent.kind, Kind::Delegate { team, .. } if team.spend_limit_usd.is_some());
        let terms_below = Terms { cost_is_limited: terms.cost_is_limited || has_own_limit, model: None };
        for &workflow in &references.workflows {
            if !self.follow_workflow(workflow, &terms_below).await? {
                let hint = WORKFLOWS.suggest(&self.definitions.store, &self.workspace.id, workflow).await?;
                let problem = format!(
                    "Its workflow {} does not exist.{hint} Create it, or change `orchestration_id`.",
                    quote(workflow)
                );
                blockers.push(problem.into());
            }
        }
        let delegates = self.follow_members(&stored.id, &references, &terms_below, &mut blockers).await?;

        // An orchestrator only runs its workflow, so it needs no model and no tools.
        let mut tools = Vec::new();
        if !matches!(agent.kind, Kind::Orchestrator { .. }) {
            let model = terms.model.as_deref().or(agent.model.as_deref());
            if let Some(problem) = self.model_problem(model, &terms_below) {
                blockers.push(problem.after("Its model: "));
            }
            tools = self.pin_agents_tools(&agent, &references, &mut blockers).await?;
        }
        if !references.bases.is_empty() {
            let bases = bases::to_search(&self.definitions.store, self.workspace, &references.bases).await;
            blockers.extend(problem_in(bases)?);
        }
        self.pin_skills(&references.skills, &mut blockers).await?;

        let pin = AgentPin { id: stored.id.clone(), version: stored.version, tools, delegates };
        self.resolution.pins.agents.insert(reference.into(), pin);
        Ok(blockers)
    }

    async fn pin_skills(&mut self, names: &[&str], blockers: &mut Vec<Problem>) -> Result<()> {
        for &name in names {
            if self.unsaved.is_some_and(|unsaved| unsaved.skills.contains(name)) {
                continue;
            }
            match SKILLS.find(&self.definitions.store, &self.workspace.id, name).await? {
                Some(skill) => _ = self.resolution.pins.skills.insert(skill.name, skill.version),
                None => {
                    let hint = SKILLS.suggest(&self.definitions.store, &self.workspace.id, name).await?;
                    let cause = format!("Its skill {} does not exist.{hint} Make it, or change `skills`.", quote(name));
                    blockers.push(Problem::new(cause, NextStep::CreateSkill));
                }
            }
        }
        Ok(())
    }

    /// Returns the references of the members of `lead`'s team.
    async fn follow_members(
        &mut self,
        lead: &AgentId,
        references: &References<'_>,
        terms: &Terms,
        blockers: &mut Vec<Problem>,
    ) -> Result<Vec<String>> {
        let mut candidates: Vec<String> = references.agents.iter().map(|&reference| reference.into()).collect();
        if references.has_all_agents && self.looks_for_members && self.depth == Depth::AllBelow {
            candidates = self.agents_that_can_run(terms).await?;
        }
        let mut members = IndexSet::new();
        for reference in candidates {
            match self.follow_agent(&reference, terms.clone()).await? {
                Some(id) if id == *lead => {}
                Some(_) => _ = members.insert(reference),
                None => {
                    let hint = AGENTS.suggest(&self.definitions.store, &self.workspace.id, &reference).await?;
                    let name = quote(&reference);
                    let problem =
                        format!("Its member {name} does not exist.{hint} Create it, or change `delegate_agent_ids`.");
                    blockers.push(problem.into());
                }
            }
        }
        Ok(Vec::from_iter(members))
    }

    /// One broken agent must not stop a lead that never asked for it, so each is tried in a walk of its own.
    async fn agents_that_can_run(&self, terms: &Terms) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for agent in AGENTS.all(&self.definitions.store, &self.workspace.id).await? {
            if matches!(Agent::compile(&agent.definition).0.kind, Kind::Delegate { .. }) {
                continue;
            }
            let id = agent.id.to_string();
            let mut walk = Self { looks_for_members: false, ..Self::new(self.definitions, self.workspace) };
            walk.pending.push(Pending::Agent { reference: id.clone(), agent, terms: terms.clone() });
            if walk.finish(Vec::new()).await?.blockers.is_empty() {
                ids.push(id);
            }
        }
        Ok(ids)
    }
}
