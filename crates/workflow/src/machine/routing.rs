//! Which step comes next.
//!
//! A workflow's own thread follows links. A loop body or a branch runs its list in order, until a step chooses: then
//! it follows links while there are any, and goes back to the list after that, passing over the paths not taken.

use synapse_base::words::quote;

use super::thread::{Activity, Lane, Refusal, Role, ThreadId};
use super::turn::{StepResult, Turn};
use super::writes::Write;
use crate::format::{Action, Step};

#[derive(Debug, Default, PartialEq)]
pub(super) enum Way {
    /// To `next_step_id`, or down the list.
    #[default]
    Onward,
    To(String),
    Refused(Refusal),
    /// After an error or a deadline. An approval that ends so is refused.
    Detour(String, Option<Refusal>),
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
        if let Role::Lane(lane) = &mut self.run.thread_mut(id).role {
            // The rounds are over, so the list must not lead into another.
            lane.position = lane.position.max(lane.chosen_at);
        }
        self.go(id, step, Way::To(target.clone()));
        Ok(true)
    }

    pub(super) fn leave(&mut self, id: ThreadId, step: &'c Step, way: Way) {
        self.follow_approvals(id, step, &way);
        if !matches!(way, Way::Detour(..)) {
            self.run.thread_mut(id).rewound_from.remove(&step.id);
        }
        let thread = self.run.thread_mut(id);
        thread.unconfirmed = None;
        thread.write = Write::default();
        *thread.visits.entry(step.id.clone()).or_default() += 1;
        if let Role::Workflow(scope) = &mut thread.role {
            scope.turns += 1;
        }
        match &way {
            Way::Refused(refusal) | Way::Detour(_, Some(refusal)) => thread.refusal = Some(refusal.clone()),
            Way::Detour(_, None) => {}
            // A refusal that ends the workflow from inside a loop or branch is the workflow's.
            Way::End => {
                let refusal = thread.refusal.clone();
                for above in self.run.chain(id).collect::<Vec<_>>() {
                    let above = self.run.thread_mut(above);
                    above.ending = true;
                    above.refusal = refusal.clone().or(above.refusal.take());
                }
            }
            _ if step.is_approval() => thread.refusal = None,
            _ => {}
        }
        self.go(id, step, way);
    }

    fn follow_approvals(&mut self, id: ThreadId, step: &'c Step, way: &Way) {
        match way {
            Way::Refused(refusal) => self.note_refusal(id, step, &refusal.sentence),
            Way::Detour(_, refusal) => {
                if let Some(refusal) = refusal {
                    self.note_refusal(id, step, &refusal.sentence);
                }
                self.note_detour(id, step);
            }
            _ if step.is_approval() => self.note_yes(id, step),
            _ if step.decides() && step.lanes().is_empty() => self.note_choice(id, step),
            Way::Onward | Way::To(_) | Way::Stop | Way::End => {}
        }
    }

    fn go(&mut self, id: ThreadId, step: &'c Step, way: Way) {
        let target = match &way {
            Way::Onward => step.next.as_ref(),
            Way::To(target) | Way::Detour(target, _) => Some(target),
            Way::Refused(_) => step.on_reject.as_ref(),
            Way::Stop | Way::End => None,
        };
        let next = match &self.run.thread(id).role {
            Role::Workflow(_) => target.filter(|_| !self.run.thread(id).ending).cloned(),
            Role::Lane(lane) => {
                let mut lane = lane.clone();
                let next = self.next_in_lane(id, &mut lane, step, &way, target);
                self.run.thread_mut(id).role = Role::Lane(lane);
                next
            }
            Role::Talk(_) | Role::Use(_) => unreachable!("an agent's threads take no steps"),
        };
        let thread = self.run.thread_mut(id);
        if let Some(next) = next {
            (thread.step, thread.activity) = (next, Activity::Ready);
            return;
        }
        thread.activity = Activity::Done;
        if let Some(parent) = thread.parent {
            self.run.wake(parent);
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
        let leads_out =
            |id: &str| position_of(id).is_none() && containers.iter().any(|container| container.is_left_by(id));
        match way {
            Way::Stop => return None,
            Way::End if lane.linked => return None,
            Way::Refused(_) | Way::Detour(_, Some(_)) => {
                _ = lane.barrier.get_or_insert((step.id.clone(), lane.position))
            }
            Way::Detour(_, None) => {}
            // A yes to another question, such as "discard it?", lifts a refusal only by linking back into the list.
            _ if step.is_approval() => {
                lane.barrier
                    .take_if(|(refused, _)| *refused == step.id || target.is_some_and(|id| listed.contains(id)));
            }
            _ => {}
        }
        let mut choices = step.choices();
        let chooses = !choices.is_empty();
        if chooses {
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
            (lane.linked, lane.chosen_at) = (true, lane.position);
        }
        if matches!(way, Way::Detour(..)) {
            (lane.on_detour, lane.linked, lane.chosen_at) = (true, true, lane.position);
        }
        if let Some(target) = target.filter(|_| lane.linked) {
            lane.on_detour &= position_of(target).is_none();
            let moves_the_list = |at: &usize| chooses || *at <= lane.chosen_at || *at > lane.position;
            lane.position = position_of(target).filter(moves_the_list).unwrap_or(lane.position);
            return (!leads_out(target)).then(|| target.clone());
        }
        if lane.on_detour {
            return None;
        }
        let open = lane.barrier.as_ref().map_or(listed.len(), |(_, at)| at + 1);
        let mut ahead = listed.iter().enumerate().take(open).skip(lane.position + 1);
        let (position, next) = ahead.find(|(_, id)| !lane.skipped.contains(*id))?;
        (lane.position, lane.linked) = (position, false);
        Some(next.clone())
    }
}
