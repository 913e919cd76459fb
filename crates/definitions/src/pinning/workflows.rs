//! The walk through a workflow and its steps.

use synapse_base::words::quote;
use synapse_base::{NextStep, Problem, Result};
use synapse_knowledge::Filter;
use synapse_tools::TOOLS;
use synapse_workflow::format::{Action, Step};
use synapse_workflow::{Findings, Program};

use super::{Pending, RunAs, Terms, Walk, own_blockers};
use crate::agents::AGENTS;
use crate::bases;
use crate::pins::WorkflowPin;
use crate::references::References;
use crate::refusals::problem_in;
use crate::workflows::{self, WHY_NOT_LIVE, WORKFLOWS, Workflow};

impl Walk<'_> {
    /// Returns whether the workflow exists.
    pub(super) async fn follow_workflow(&mut self, reference: &str, terms: &Terms) -> Result<bool> {
        if self.root_references.contains(&reference) {
            return Ok(true);
        }
        if let Some(workflow) = self.unsaved.and_then(|unsaved| unsaved.workflow(reference)) {
            if self.seen_workflows.insert((reference.into(), terms.clone())) {
                self.pending.push(Pending::UnsavedWorkflow { workflow, terms: terms.clone() });
            }
            return Ok(true);
        }
        let Some(workflow) = workflows::find(&self.definitions.store, &self.workspace.id, reference).await? else {
            return Ok(false);
        };
        if self.seen_workflows.insert((reference.into(), terms.clone())) {
            let pin = WorkflowPin(workflow.id.clone(), workflow.version);
            self.resolution.pins.children.insert(reference.into(), pin);
            self.pending.push(Pending::Workflow { workflow, terms: terms.clone() });
        }
        Ok(true)
    }

    pub(super) async fn visit_workflow(
        &mut self,
        workflow: &Workflow,
        terms: &Terms,
        run_as: RunAs,
    ) -> Result<Vec<Problem>> {
        if workflow.live_version().is_none() {
            return Ok(vec![Problem::new(WHY_NOT_LIVE, NextStep::Publish)]);
        }
        let compiled = self.definitions.workflow(&self.workspace.id, &workflow.id, workflow.version).await?;
        let findings = self.definitions.findings(&self.workspace.id, &compiled).await?;
        self.visit_program(&compiled.program, findings, terms, run_as).await
    }

    pub(super) async fn visit_program(
        &mut self,
        program: &Program,
        findings: &Findings,
        terms: &Terms,
        run_as: RunAs,
    ) -> Result<Vec<Problem>> {
        let mut blockers = own_blockers(findings);
        if run_as == RunAs::Child {
            blockers.extend(program.why_it_cannot_be_a_child().map(|why| String::from(why).into()));
        }
        blockers.extend(self.visit_steps(program, terms).await?);
        Ok(blockers)
    }

    pub(super) async fn visit_steps(&mut self, program: &Program, terms: &Terms) -> Result<Vec<Problem>> {
        let terms = Terms { cost_is_limited: terms.cost_is_limited || program.max_usd.is_some(), model: None };
        let mut blockers = Vec::new();
        let mut children = Vec::new();
        for step in program.steps() {
            let references = References::of_step(step);
            for problem in self.visit_step(step, &references, &terms).await? {
                blockers.push(problem.after(&format!("Step {}: ", quote(&step.id))));
            }
            children.extend(references.workflows);
        }
        for child in children {
            if !self.follow_workflow(child, &terms).await? {
                let hint = WORKFLOWS.suggest(&self.definitions.store, &self.workspace.id, child).await?;
                let problem = format!(
                    "A step runs the workflow {}, which does not exist.{hint} Create it, or change `workflow_id`.",
                    quote(child)
                );
                blockers.push(problem.into());
            }
        }
        Ok(blockers)
    }

    async fn visit_step(&mut self, step: &Step, references: &References<'_>, terms: &Terms) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        if step.uses_model() {
            problems.extend(self.model_problem(step.model.as_deref(), terms));
        }
        for &name in &references.tools {
            match self.pin_tool(name, step.given_arguments().as_deref()).await? {
                Some(of_tool) => problems.extend(of_tool),
                None => {
                    let hint = TOOLS.suggest(&self.definitions.store, &self.workspace.id, name).await?;
                    let cause =
                        format!("the tool {} does not exist.{hint} Make it, or change `forced_tool`.", quote(name));
                    problems.push(Problem::new(cause, NextStep::CreateTool));
                }
            }
        }
        for &agent in &references.agents {
            let terms = Terms { model: step.model.clone(), ..*terms };
            if self.follow_agent(agent, terms).await?.is_none() {
                let hint = AGENTS.suggest(&self.definitions.store, &self.workspace.id, agent).await?;
                let cause = format!("the agent {} does not exist.{hint} Make it, or change `agent_id`.", quote(agent));
                problems.push(Problem::new(cause, NextStep::CreateAgent));
            }
        }
        problems.extend(problem_in(self.check_bases(step, &references.bases).await)?);
        Ok(problems)
    }

    async fn check_bases(&self, step: &Step, references: &[&str]) -> Result<()> {
        let Some(first) = references.first() else { return Ok(()) };
        if let Action::Retrieve(retrieve) = &step.action {
            bases::to_search(&self.definitions.store, self.workspace, references).await?;
            Filter::read(&retrieve.fixed_filters().unwrap_or_default().into(), None)?;
        } else {
            bases::to_add_to(&self.definitions.store, self.workspace, first).await?;
        }
        Ok(())
    }
}
