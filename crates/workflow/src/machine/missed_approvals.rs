//! Follows the approvals that a run has gone past without a yes, so that no write behind one leaves unasked.
//!
//! That happens in two ways. An error route can jump over an approval. And a no inside a branch, a loop or a child
//! workflow ends only that part, while the run goes on after it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use synapse_base::words::quote;

use super::thread::{ThreadId, is_default};
use super::turn::Turn;
use crate::Program;
use crate::format::agent::Kind;
use crate::format::{Action, Step};

/// How many loops, parallels and children deep an approval is looked for.
const SEARCHED_LEVELS: usize = 4;

/// Each maps a guard's step id to a sentence that tells a person what became of its approval.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct MissedApprovals {
    /// The workflow's own links deal with these, until an error route or the end of the thread leaves those links.
    #[serde(skip_serializing_if = "is_default")]
    refused: BTreeMap<String, String>,
    /// A write behind one of these waits for a person.
    #[serde(skip_serializing_if = "is_default")]
    bypassed: BTreeMap<String, String>,
}

impl MissedApprovals {
    pub(super) fn refused_at(step_id: &str, sentence: &str) -> Self {
        Self { refused: [(step_id.into(), sentence.into())].into(), ..Self::default() }
    }
}

impl<'c> Turn<'_, 'c> {
    fn missed(&mut self, id: ThreadId) -> &mut MissedApprovals {
        &mut self.run.thread_mut(id).missed_approvals
    }

    /// Why the write that the thread is about to send lacks its approval, if it does.
    pub(super) fn missed_approval(&self, id: ThreadId) -> Option<String> {
        // In each workflow on the way up, this is the step that the write happens in.
        let mut step = self.step(id);
        for above in self.run.ancestry(id) {
            let (thread, plan) = (self.run.thread(above), self.plan(above));
            let mut bypassed = thread.missed_approvals.bypassed.iter();
            // An approval is among these only after a detour, which may have left it unanswered.
            let was_answered = |guard: &Step| !guard.is_approval();
            let holds = |guard: &Step| {
                plan.is_guarded_by(step, guard) && !(was_answered(guard) && plan.is_told_the_answer(step, guard))
            };
            if let Some((_, why)) = bypassed.find(|(guard, _)| holds(&plan.steps[*guard])) {
                return Some(why.clone());
            }
            if let Some(parent) = thread.parent.filter(|_| thread.scope().is_some()) {
                step = self.step(parent);
            }
        }
        None
    }

    /// A guard that starts again gets a new answer, and so do those inside a loop or parallel that starts.
    pub(super) fn forget_earlier_answers(&mut self, id: ThreadId, step: &Step) {
        let plan = self.plan(id);
        let is_elsewhere = |guard: &String, _: &mut String| {
            *guard != step.id && plan.all_containers_of(&plan.steps[guard]).iter().all(|around| around.id != step.id)
        };
        let missed = self.missed(id);
        missed.refused.retain(is_elsewhere);
        missed.bypassed.retain(is_elsewhere);
    }

    pub(super) fn note_refusal(&mut self, id: ThreadId, step: &Step, sentence: &str) {
        // A no to one held call is about that call alone.
        if step.tool().is_none() {
            self.missed(id).refused.insert(step.id.clone(), sentence.into());
        }
    }

    /// A plain no to a question that is no approval, and whose answer no step reads, is still a no.
    pub(super) fn note_unheard_no(&mut self, id: ThreadId, question: &Step) {
        if !self.plan(id).heeds(question) {
            let why = format!("The answer at \"{}\" was no.", question.name);
            self.missed(id).bypassed.insert(question.id.clone(), why);
        }
    }

    /// A yes stands in for the missed approvals, but not for one that is meant to come before it.
    pub(super) fn note_yes(&mut self, id: ThreadId, approval: &'c Step) {
        let plan = self.plan(id);
        let missed = self.missed(id);
        missed.bypassed.retain(|guard, _| {
            let guard = &plan.steps[guard];
            plan.is_guarded_by(approval, guard) && plan.is_reached_only_by(approval, guard)
        });
        if !missed.refused.is_empty() && plan.guards_an_action(approval) {
            missed.refused.clear();
        }
    }

    /// A step that chooses on the way to an approval decides anew whether that approval is needed.
    pub(super) fn note_choice(&mut self, id: ThreadId, chooser: &'c Step) {
        let plan = self.plan(id);
        self.missed(id).bypassed.retain(|guard, _| !plan.comes_before(chooser, &plan.steps[guard]));
    }

    /// The thread leaves `step` by an error route or a deadline.
    pub(super) fn note_detour(&mut self, id: ThreadId, step: &'c Step) {
        let plan = self.plan(id);
        let mut bypassed = std::mem::take(&mut self.missed(id).refused);
        for guard in plan.steps_ahead(step).into_iter().map(|id| &plan.steps[id]) {
            if let Some(approval) = self.approval_in(plan, guard, SEARCHED_LEVELS)
                && plan.comes_before(step, guard)
            {
                let why = format!("After {}, the run went round the approval \"{}\".", quote(&step.id), approval.name);
                bypassed.entry(guard.id.clone()).or_insert(why);
            }
        }
        self.missed(id).bypassed.extend(bypassed);
    }

    /// The approval that `step` is, or that it stands for. `depth` bounds the search, since a workflow can run itself.
    fn approval_in(&self, plan: &'c Program, step: &'c Step, depth: usize) -> Option<&'c Step> {
        if step.is_approval() {
            return Some(step);
        }
        let depth = depth.checked_sub(1)?;
        if let Some(child) = self.child_plan(step) {
            let mut own_steps = child.steps().filter(|own| child.containers_of(own).next().is_none());
            let approval = own_steps.find_map(|own| self.approval_in(child, own, depth));
            return approval.filter(|_| !plan.heeds(step));
        }
        let mut members = step.lanes().into_iter().flat_map(|lane| plan.members(step, lane));
        members
            .find_map(|member| self.approval_in(plan, member, depth).filter(|_| plan.guards_what_follows(member, step)))
    }

    fn child_plan(&self, step: &Step) -> Option<&'c Program> {
        let agent = step.agent().and_then(|agent| self.context.roster.agents.get(agent));
        match (&step.action, agent.map(|member| &member.agent.kind)) {
            (Action::Workflow { workflow_id, .. }, _) | (_, Some(Kind::Orchestrator { workflow_id })) => {
                self.context.programs.get(workflow_id).map(|plan| &**plan)
            }
            _ => None,
        }
    }

    /// A branch or a pass has ended. An approval that it missed may be meant for what follows its parallel or loop.
    pub(super) fn hand_up_missed_in_lane(&mut self, lane: ThreadId) {
        let MissedApprovals { refused, bypassed } = std::mem::take(self.missed(lane));
        let parent = self.run.parent_of(lane);
        let (plan, container) = (self.plan(lane), self.step(parent));
        let is_for_what_follows = |guard: &Step| {
            plan.containers_of(guard).any(|own| own.id == container.id) && plan.guards_what_follows(guard, container)
        };
        if let Some((_, why)) = refused.into_iter().chain(bypassed).find(|(id, _)| is_for_what_follows(&plan.steps[id]))
        {
            self.missed(parent).bypassed.entry(container.id.clone()).or_insert(why);
        }
    }

    /// A child workflow has ended, and its parent goes on as if all were approved.
    pub(super) fn hand_up_missed_in_child(&mut self, parent: ThreadId, child: ThreadId) {
        let MissedApprovals { refused, bypassed } = self.missed(child).clone();
        let step = self.step(parent);
        let last_refusal = self.run.thread(child).refusal.as_ref().map(|refusal| refusal.sentence.clone());
        if let Some(why) = refused.into_values().chain(bypassed.into_values()).next().or(last_refusal)
            && !self.plan(parent).heeds(step)
        {
            self.missed(parent).bypassed.insert(step.id.clone(), why);
        }
    }
}
