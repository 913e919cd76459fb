//! Which step comes next.
//!
//! A workflow's own thread follows links. A loop body or a branch runs its list in order, until a step chooses: then
//! it follows links while there are any, and goes back to the list after that, passing over the paths not taken.

use synapse_base::words::quote;

use super::thread::{Activity, Lane, Role, ThreadId};
use super::turn::{StepResult, Turn};
use crate::format::{Action, Human, Step};

#[derive(Debug, Default, PartialEq)]
pub(super) enum Way {
    /// To `next_step_id`, or down the list.
    #[default]
    Onward,
    To(String),
    /// An approval was refused; the sentence says so.
    Refused(String),
    /// A null target: this thread's work is over.
    Stop,
    /// An end step: the workflow is over.
    End,
}

impl Way {
    pub(super) fn to_or_stop(target: &Option<String>) -> Self {
        target.clone().map_or(Self::Stop, Self::To)
    }
}

impl<'c> Turn<'_, 'c> {
    /// The loop guard. True if the step is used up and the thread went elsewhere.
    pub(super) fn divert_if_exhausted(&mut self, id: ThreadId, step: &'c Step) -> StepResult<bool> {
        let thread = self.run.thread(id);
        let used_up = |step: &Step| thread.visits.get(&step.id).is_some_and(|count| *count >= step.max_iterations);
        if !used_up(step) || matches!(thread.role, Role::Lane(Lane { linked: false, .. })) {
            return Ok(false);
        }
        let Some(target) = step.on_exhausted.as_ref().filter(|target| !used_up(&self.plan(id).steps[*target])) else {
            return Err(format!(
                "Links led to {} again, past its `max_iterations` of {}. Raise that, or set `on_exhausted_step_id`.",
                quote(&step.id),
                step.max_iterations
            ));
        };
        self.go(id, step, Way::To(target.clone()));
        Ok(true)
    }

    pub(super) fn leave(&mut self, id: ThreadId, step: &'c Step, way: Way) {
        self.run.scope_mut(id).ending |= way == Way::End;
        let thread = self.run.thread_mut(id);
        *thread.visits.entry(step.id.clone()).or_default() += 1;
        if let Role::Workflow(scope) = &mut thread.role {
            scope.turns += 1;
            if let Way::Refused(sentence) = &way {
                scope.refusal = Some(sentence.clone());
            }
        }
        self.go(id, step, way);
    }

    fn go(&mut self, id: ThreadId, step: &'c Step, way: Way) {
        let target = match &way {
            Way::Onward => step.next.as_ref(),
            Way::To(target) => Some(target),
            Way::Refused(_) => step.on_reject.as_ref(),
            Way::Stop | Way::End => None,
        };
        let next = match &self.run.thread(id).role {
            Role::Workflow(scope) => target.filter(|_| !scope.ending).cloned(),
            Role::Lane(lane) => {
                let mut lane = lane.clone();
                let next = self.next_in_lane(id, &mut lane, step, &way, target);
                self.run.thread_mut(id).role = Role::Lane(lane);
                next
            }
        };
        let thread = self.run.thread_mut(id);
        if let Some(next) = next {
            (thread.step, thread.activity) = (next, Activity::Ready);
            return;
        }
        thread.activity = Activity::Done;
        if let Some(parent) = thread.parent
            && let Activity::Parent { woken, .. } = &mut self.run.thread_mut(parent).activity
        {
            *woken = true;
        }
    }

    fn next_in_lane(
        &self,
        id: ThreadId,
        lane: &mut Lane,
        step: &Step,
        way: &Way,
        target: Option<&String>,
    ) -> Option<String> {
        let containers: Vec<_> = self.run.chain(id).skip(1).map(|above| self.step(above)).collect();
        let listed = containers[0].lanes()[lane.index];
        let position_of = |id: &str| listed.iter().position(|other| other == id);
        // A link to a loop or parallel that this lane is in, or to what follows one, leads out of the lane.
        let leads_out = |id: &str| {
            position_of(id).is_none() && containers.iter().any(|c| c.id == id || c.next.as_deref() == Some(id))
        };
        match way {
            Way::Stop => return None,
            Way::End if lane.linked => return None,
            Way::Refused(_) => lane.refused = true,
            _ if matches!(step.action, Action::Human(Human { approval: true, .. })) => lane.refused = false,
            _ => {}
        }
        let mut choices = step.choices();
        if !choices.is_empty() {
            if matches!(&step.action, Action::IfElse { if_true, if_false, .. } if if_true.is_none() || if_false.is_none())
            {
                choices.extend(&step.next);
            }
            let stops = |id: &str| id == step.id || leads_out(id);
            let plan = self.plan(id);
            lane.skipped
                .extend(plan.reach(choices.into_iter().filter(|id| !stops(id)), stops).into_iter().map(String::from));
            let taken = plan.reach(target.filter(|id| !stops(id)), stops);
            lane.skipped.retain(|id| !taken.contains(id.as_str()));
            lane.linked = true;
        }
        if let Some(target) = target.filter(|_| lane.linked) {
            lane.position = position_of(target).unwrap_or(lane.position);
            return (!leads_out(target)).then(|| target.clone());
        }
        let mut ahead = listed.iter().enumerate().skip(lane.position + 1);
        let (position, next) = ahead.find(|(_, id)| !lane.refused && !lane.skipped.contains(*id))?;
        (lane.position, lane.linked) = (position, false);
        Some(next.clone())
    }
}
