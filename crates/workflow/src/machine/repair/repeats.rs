//! Refuses a new version that would make a run do finished work again.

use std::collections::BTreeSet;

use synapse_base::words::quote;

use super::fit::Versions;
use crate::format::Step;
use crate::format::agent::Kind;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::context::Context;
use crate::machine::state::{Activity, ThreadId};

impl<'c> Burst<'_, 'c> {
    /// The thread is at `old_step`, and would go on at `step`.
    pub(super) fn check_nothing_is_redone(
        &self,
        id: ThreadId,
        earlier: Context<'c>,
        versions: Versions<'c>,
        old_step: &'c Step,
        step: &'c Step,
    ) -> StepResult {
        let Versions { old, new } = versions;
        let visited = self.run.up_to_frame(id).flat_map(|above| self.run.thread(above).visits.keys());
        let visited = visited.filter_map(|step_id| old.steps.get(step_id)).map(|step| &step.id);
        let inside = |step| old.members_of_all_lanes(step).into_iter().map(|member| &member.id).collect();
        let finished = old.walk(visited, inside);
        let was_ahead = old.steps_ahead(old_step);
        let ahead = new.steps_ahead(step);
        if let Some(again) = ahead.intersection(&finished).find(|id| !was_ahead.contains(*id)) {
            return Err(format!("It leads to {} again, which the run has finished.", quote(again)));
        }
        // The run has kept no list of its writes, by which such a route would know to ask first.
        if new.may_rewind && !old.may_rewind && finished.iter().any(|id| old.steps[*id].acts()) {
            return Err("It has a new error route that leads back, and the run has already made calls.".into());
        }

        // A write may have moved under another name, or into a child. Then its tool has left one step and come to another.
        let mut has_written = finished;
        if matches!(self.run.thread(id).activity, Activity::Parent { .. }) {
            has_written.extend(old.walk([&old_step.id], inside));
        }
        let in_use = new.steps_in_use();
        for done in old.steps_with_ids(has_written) {
            let kept = new.steps.get(&done.id).filter(|_| in_use.contains(&*done.id));
            let dropped = &tools_of(Some(done), earlier) - &tools_of(kept, self.context);
            for later in ahead.iter().filter(|_| !dropped.is_empty()).map(|id| &new.steps[*id]) {
                // A step that is renamed within a loop goes on with the items that are left.
                let stays_in_its_loop = new.is_inside(later, step) && old.is_inside(done, old_step);
                let had = old.steps.get(&later.id).filter(|_| was_ahead.contains(&*later.id));
                let added = &tools_of(Some(later), self.context) - &tools_of(had, earlier);
                if let Some(tool) =
                    added.intersection(&dropped).find(|tool| !stays_in_its_loop && self.is_a_write(tool))
                {
                    return Err(format!(
                        "It moves the call to {} from {}, which the run has done, to {}, which it would still do.",
                        quote(tool),
                        quote(&done.id),
                        quote(&later.id)
                    ));
                }
            }
        }
        Ok(())
    }
}

/// The tools that a step can call, through its children and its agents too.
fn tools_of<'c>(step: Option<&'c Step>, context: Context<'c>) -> BTreeSet<&'c str> {
    let mut tools = BTreeSet::new();
    let mut steps = Vec::from_iter(step);
    let mut agents = Vec::new();
    let mut workflows = Vec::new();
    let mut seen_agents = BTreeSet::new();
    let mut seen_workflows = BTreeSet::new();
    loop {
        if let Some(step) = steps.pop() {
            tools.extend(step.tool());
            agents.extend(step.agent());
            workflows.extend(step.child_workflow());
        } else if let Some(agent_id) = agents.pop() {
            let Some(member) = context.resources.agents.get(agent_id).filter(|_| seen_agents.insert(agent_id)) else {
                continue;
            };
            tools.extend(member.tools.iter().map(String::as_str));
            agents.extend(member.delegates.iter().map(String::as_str));
            if let Kind::Orchestrator { workflow_id } = &member.agent.kind {
                workflows.push(workflow_id);
            }
        } else if let Some(workflow_id) = workflows.pop() {
            let program = context.programs.get(workflow_id).filter(|_| seen_workflows.insert(workflow_id));
            steps.extend(program.into_iter().flat_map(|program| program.steps()));
        } else {
            return tools;
        }
    }
}
