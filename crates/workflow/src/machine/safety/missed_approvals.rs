//! Follows the approvals that a run has gone past without a yes, so that no write behind one is sent without asking.
//!
//! That happens in two ways. An error route can jump over an approval. And a no inside a branch, a loop or a child
//! workflow ends only that part, while the run goes on after it.

use synapse_base::words::quote;

use crate::Program;
use crate::format::Step;
use crate::format::agent::Kind;
use crate::machine::burst::Burst;
use crate::machine::exit::Exit;
use crate::machine::state::{MissedApprovals, ThreadId};

/// An approval is looked for only this many loops, parallels and children deep, because a workflow can run itself.
const SEARCHED_LEVELS: usize = 4;

impl<'c> Burst<'_, 'c> {
    fn missed(&mut self, id: ThreadId) -> &mut MissedApprovals {
        &mut self.run.thread_mut(id).missed_approvals
    }

    /// Says why the write that the thread is about to send lacks its approval, if it does.
    pub(crate) fn missed_approval(&self, id: ThreadId) -> Option<String> {
        // In each workflow on the way up, this is the step that the write happens in.
        let mut step = self.step(id);
        for above in self.run.ancestry(id) {
            let thread = self.run.thread(above);
            let program = self.program(above);
            for (guard_id, why) in &thread.missed_approvals.bypassed {
                if needs_a_yes_from(program, step, &program.steps[guard_id]) {
                    return Some(why.clone());
                }
            }
            if let Some(yes) = thread.missed_approvals.stale.values().find(|yes| yes.steps.contains(&step.id)) {
                return Some(yes.why.clone());
            }
            if thread.frame().is_some()
                && let Some(parent) = thread.parent
            {
                step = self.step(parent);
            }
        }
        None
    }

    /// A guard that starts again gets a new answer, and so do the guards inside a loop or parallel that starts.
    pub(crate) fn forget_earlier_answers(&mut self, id: ThreadId, starting: &Step) {
        let program = self.program(id);
        let is_elsewhere =
            |guard: &String| *guard != starting.id && !program.is_inside(&program.steps[guard], starting);
        let missed = self.missed(id);
        missed.refused.retain(|guard, _| is_elsewhere(guard));
        missed.bypassed.retain(|guard, _| is_elsewhere(guard));
        missed.stale.retain(|guard, _| is_elsewhere(guard));
    }

    /// Notes what it means for the thread's approvals that it leaves `step` by `exit`.
    pub(crate) fn follow_approvals(&mut self, id: ThreadId, step: &'c Step, exit: &Exit) {
        match exit {
            Exit::Refused(refusal) => self.note_refusal(id, step, &refusal.sentence),
            Exit::Detour(_, refusal) => {
                if let Some(refusal) = refusal {
                    self.note_refusal(id, step, &refusal.sentence);
                }
                self.note_detour(id, step);
            }
            Exit::Next | Exit::To(_) | Exit::Stop | Exit::End => {
                if step.is_approval() {
                    self.note_yes(id, step);
                } else if step.decides() && step.container().is_none() {
                    self.note_choice(id, step);
                }
            }
        }
    }

    fn note_refusal(&mut self, id: ThreadId, step: &Step, sentence: &str) {
        // A no to one held call is about that call alone.
        if step.tool().is_none() {
            self.missed(id).refused.insert(step.id.clone(), sentence.into());
        }
    }

    /// A plain no to a question that is not an approval is still a no, unless the workflow branches on the answer.
    pub(crate) fn note_no_to_a_form(&mut self, id: ThreadId, question: &Step) {
        if !self.program(id).allows_for_a_no(question, question) {
            let why = format!("The answer at \"{}\" was no.", question.name);
            self.missed(id).bypassed.insert(question.id.clone(), why);
        }
    }

    /// A yes stands in for the missed approvals, but not for one that is meant to come before it.
    fn note_yes(&mut self, id: ThreadId, approval: &'c Step) {
        let program = self.program(id);
        let missed = self.missed(id);
        missed.bypassed.retain(|guard_id, _| {
            let guard = &program.steps[guard_id];
            program.is_guarded_by(approval, guard) && program.is_reached_only_by(approval, guard)
        });
        if !missed.refused.is_empty() && program.guards_an_action(approval) {
            missed.refused.clear();
        }
    }

    /// A step that chooses on the way to an approval decides again whether that approval is needed.
    fn note_choice(&mut self, id: ThreadId, chooser: &'c Step) {
        let program = self.program(id);
        self.missed(id).bypassed.retain(|guard, _| !program.comes_before(chooser, &program.steps[guard]));
    }

    /// The thread leaves `step` by an error route or a deadline, and so goes round the approvals ahead of it.
    fn note_detour(&mut self, id: ThreadId, step: &'c Step) {
        let program = self.program(id);
        let mut bypassed = std::mem::take(&mut self.missed(id).refused);
        for guard in program.steps_with_ids(program.steps_ahead(step)) {
            if let Some(approval) = self.approval_of(program, guard)
                && program.comes_before(step, guard)
            {
                let why = format!("After {}, the run went round the approval \"{}\".", quote(&step.id), approval.name);
                bypassed.entry(guard.id.clone()).or_insert(why);
            }
        }
        self.missed(id).bypassed.extend(bypassed);
    }

    /// Returns the approval that `step` is, or that it stands for.
    pub(crate) fn approval_of(&self, program: &'c Program, step: &'c Step) -> Option<&'c Step> {
        self.approval_in(program, step, SEARCHED_LEVELS)
    }

    fn approval_in(&self, program: &'c Program, step: &'c Step, levels_left: usize) -> Option<&'c Step> {
        if step.is_approval() {
            return Some(step);
        }
        let levels_left = levels_left.checked_sub(1)?;
        if let Some(child) = self.child_program(step) {
            let mut top_level = child.steps().filter(|own| child.containers_of(own).next().is_none());
            let approval = top_level.find_map(|own| self.approval_in(child, own, levels_left))?;
            return if program.allows_for_a_no(step, step) { None } else { Some(approval) };
        }
        program.members_of_all_lanes(step).into_iter().find_map(|member| {
            let approval = self.approval_in(program, member, levels_left)?;
            self.guards_what_follows(program, member, step).then_some(approval)
        })
    }

    fn guards_what_follows(&self, program: &Program, guard: &Step, container: &Step) -> bool {
        program.guards_what_follows(guard, container, |step| self.may_write(step))
    }

    /// The workflow that `step` runs, either as its child or through an agent that is an orchestrator.
    fn child_program(&self, step: &'c Step) -> Option<&'c Program> {
        let workflow_id = match step.child_workflow() {
            Some(workflow_id) => workflow_id,
            None => {
                let member = self.context.resources.agents.get(step.agent()?)?;
                let Kind::Orchestrator { workflow_id } = &member.agent.kind else { return None };
                workflow_id
            }
        };
        self.context.programs.get(workflow_id).map(|program| &**program)
    }

    /// A branch or a pass has ended. An approval that it missed may be meant for what follows its parallel or loop.
    pub(crate) fn hand_up_missed_in_lane(&mut self, lane: ThreadId) {
        let MissedApprovals { refused, bypassed, stale: _ } = std::mem::take(self.missed(lane));
        let parent = self.run.parent_of(lane);
        let program = self.program(lane);
        let container = self.step(parent);
        for (guard_id, why) in refused.into_iter().chain(bypassed) {
            let guard = &program.steps[&guard_id];
            if program.is_directly_inside(guard, container) && self.guards_what_follows(program, guard, container) {
                self.missed(parent).bypassed.entry(container.id.clone()).or_insert(why);
                return;
            }
        }
    }

    /// A child workflow has ended, and its parent goes on as if everything in it were approved.
    pub(crate) fn hand_up_missed_in_child(&mut self, parent: ThreadId, child: ThreadId) {
        let step = self.step(parent);
        let child = self.run.thread(child);
        let missed = &child.missed_approvals;
        let first_missed = missed.refused.values().chain(missed.bypassed.values()).next();
        let last_refusal = child.refusal.as_ref().map(|refusal| &refusal.sentence);
        if let Some(why) = first_missed.or(last_refusal).cloned()
            && !self.program(parent).allows_for_a_no(step, step)
        {
            self.missed(parent).bypassed.insert(step.id.clone(), why);
        }
    }
}

/// Whether `step` must wait for a person, now that the run has bypassed `guard`.
fn needs_a_yes_from(program: &Program, step: &Step, guard: &Step) -> bool {
    // An approval itself is bypassed only by a detour, which may have left it with no answer to heed.
    program.is_guarded_by(step, guard) && (guard.is_approval() || !program.heeds(step, guard))
}
