//! Which steps an approval guards, so that a run which gets to one of them without a yes can ask first.
//!
//! A guard is an approval, or a loop, a parallel or a child workflow that stands for an approval inside it.

use super::carried::HUMAN_RESPONSE;
use super::flow::StepIds;
use super::{Action, Plan, Step};

impl Step {
    /// Whether it can change something outside the run.
    pub(crate) fn acts(&self) -> bool {
        matches!(self.action, Action::Tool { .. } | Action::Agent(_) | Action::Workflow { .. } | Action::Ingest(_))
    }

    /// Whether what it reads decides which steps run.
    pub(crate) fn decides(&self) -> bool {
        matches!(self.action, Action::IfElse { .. } | Action::Switch { .. } | Action::Evaluator(_) | Action::Loop(_))
    }
}

impl Plan {
    /// The steps that a yes at `guard` leads to, within its loop or branch.
    pub(crate) fn steps_after_a_yes<'p>(&'p self, guard: &'p Step) -> StepIds<'p> {
        let mut after = self.flow_from(self.steps_after(guard, &guard.next), |step| step.id == guard.id);
        after.remove(guard.id.as_str());
        after
    }

    /// The steps that the builder put behind a no or a deadline, up to where the run is asked again or starts over.
    pub(crate) fn steps_after_a_no<'p>(&'p self, guard: &'p Step) -> StepIds<'p> {
        self.walk(guard.on_reject.iter().chain(&guard.on_deadline), |step| {
            if step.is_approval() || self.comes_before(step, guard) {
                return Vec::new();
            }
            step.links().chain(step.lanes().into_iter().flatten()).collect()
        })
    }

    /// Whether `step` is meant to run only after a yes at `guard`.
    pub(crate) fn is_guarded_by(&self, step: &Step, guard: &Step) -> bool {
        let id = step.id.as_str();
        // In a cycle, a step that every way to the guard passes is behind it only from the second round on.
        let mut with_its_containers = self.all_containers_of(step).into_iter().chain([step]);
        self.steps_after_a_yes(guard).contains(id)
            && !self.steps_after_a_no(guard).contains(id)
            && !with_its_containers.any(|earlier| self.is_reached_only_by(guard, earlier))
    }

    pub(crate) fn guards_an_action(&self, guard: &Step) -> bool {
        self.steps_after_a_yes(guard).iter().any(|id| self.steps[*id].acts())
    }

    /// Whether `guard` has nothing to guard inside `container`, and so must be meant for what follows that.
    pub(crate) fn guards_what_follows(&self, guard: &Step, container: &Step) -> bool {
        let guards_something = match container.action {
            // One item's no is no reason to stop the work that the other items lead to.
            Action::Loop(_) => !self.steps_after_a_yes(guard).is_empty(),
            _ => self.guards_an_action(guard),
        };
        let goes_on_by_design =
            container.next.as_ref().is_some_and(|next| self.steps_after_a_no(guard).contains(next.as_str()));
        !guards_something && !goes_on_by_design && !self.heeds(guard)
    }

    /// Whether a later step acts on the result of `guard`, so that the builder has made room for a no.
    pub(crate) fn heeds(&self, guard: &Step) -> bool {
        let is_a_question = matches!(guard.action, Action::Human(_));
        let ahead: Vec<_> = self.steps_ahead(guard).into_iter().map(|id| &self.steps[id]).collect();
        let is_the_last_question =
            is_a_question && ahead.iter().all(|step| step.id == guard.id || !matches!(step.action, Action::Human(_)));
        let informed = self.walk([&guard.id], |writer| {
            let reads_its_result = |reader: &&&Step| {
                let reads_its_key = writer.output_key.as_ref().is_some_and(|key| reader.reads.keys.contains(key));
                reads_its_key
                    || (is_the_last_question && writer.id == guard.id && reader.reads.keys.contains(HUMAN_RESPONSE))
            };
            ahead.iter().filter(reads_its_result).map(|reader| &reader.id).collect()
        });
        let mut informed = informed.into_iter().filter(|id| *id != guard.id).map(|id| &self.steps[id]);
        // A call that is given a child's result may well take a refusal's text for the real thing.
        informed.any(|step| step.decides() || (is_a_question && step.acts()))
    }
}
