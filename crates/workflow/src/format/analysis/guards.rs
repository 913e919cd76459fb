//! Which steps an approval guards, so that a run which gets to one of them without a yes can ask first.
//!
//! A guard is an approval, or a loop, a parallel or a child workflow that stands for an approval inside it.

use super::graph::StepIds;
use crate::format::program::Program;
use crate::format::steps::Step;

/// What the steps after a guard make of the answer to one of its questions.
struct Regard<'p> {
    /// Some step chooses by the verdict, or works on only the items that got a yes.
    is_acted_on: bool,
    /// The steps that would run after a no just as after a yes.
    heedless: StepIds<'p>,
}

impl Program {
    /// The steps that a yes at `guard` leads to, within its loop or branch.
    fn steps_after_a_yes<'p>(&'p self, guard: &'p Step) -> StepIds<'p> {
        let mut after = self.flow_until(self.steps_after(guard, &guard.next), |step| step.id == guard.id);
        after.remove(guard.id.as_str());
        after
    }

    /// The steps that the author put behind a no or a deadline, up to where the run asks again or starts over.
    fn steps_after_a_no<'p>(&'p self, guard: &'p Step) -> StepIds<'p> {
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
        if !self.steps_after_a_yes(guard).contains(id) || self.steps_after_a_no(guard).contains(id) {
            return false;
        }
        // In a cycle, a step that lies on every path to the guard is behind it only from the second round on.
        let mut with_its_containers = self.all_containers_of(step).into_iter().chain([step]);
        !with_its_containers.any(|earlier| self.is_reached_only_by(guard, earlier))
    }

    pub(crate) fn guards_an_action(&self, guard: &Step) -> bool {
        self.steps_after_a_yes(guard).iter().any(|id| self.steps[*id].acts())
    }

    /// Whether a no at `guard` also counts against the steps that follow `container`. Only a run knows which tools
    /// write, so it says which steps `may_write`.
    pub(crate) fn guards_what_follows(
        &self,
        guard: &Step,
        container: &Step,
        may_write: impl Fn(&Step) -> bool,
    ) -> bool {
        // A no to one item is no reason to stop the work that the other items lead to.
        let guards_its_own_item = container.is_loop() && self.steps_only_after_a_yes(guard).any(may_write);
        let goes_on_by_design =
            container.next.as_ref().is_some_and(|next| self.steps_after_a_no(guard).contains(next.as_str()));
        !guards_its_own_item && !goes_on_by_design && !self.allows_for_a_no(guard, container)
    }

    fn steps_only_after_a_yes<'p>(&'p self, guard: &'p Step) -> impl Iterator<Item = &'p Step> {
        let after_a_no = self.steps_after_a_no(guard);
        let after_a_yes = self.steps_with_ids(self.steps_after_a_yes(guard));
        after_a_yes.into_iter().filter(move |step| !after_a_no.contains(step.id.as_str()))
    }

    /// Whether the author has allowed for a no at `guard`, in all that follows `after`. That is the guard itself, or
    /// the loop or parallel that it is in.
    pub(crate) fn allows_for_a_no(&self, guard: &Step, after: &Step) -> bool {
        self.holds_for_each_question(guard, after, |Regard { is_acted_on, heedless }| {
            is_acted_on && !heedless.iter().any(|id| self.steps[*id].acts())
        })
    }

    /// Whether `step`, which follows `guard`, serves a no too: it is told the verdict, or is behind a choice by it.
    pub(crate) fn heeds(&self, step: &Step, guard: &Step) -> bool {
        self.holds_for_each_question(guard, guard, |regard| !regard.heedless.contains(step.id.as_str()))
    }

    /// A loop or parallel stands for the approvals inside it. With none, nothing holds.
    fn holds_for_each_question(&self, guard: &Step, after: &Step, holds: impl Fn(Regard<'_>) -> bool) -> bool {
        let questions = match guard.container() {
            Some(_) => self.steps_inside(guard).into_iter().filter(|member| member.is_approval()).collect(),
            None => vec![guard],
        };
        !questions.is_empty() && questions.into_iter().all(|question| holds(self.regard_for(question, after)))
    }

    fn regard_for<'p>(&'p self, question: &'p Step, after: &'p Step) -> Regard<'p> {
        let informed = self.steps_that_know_the_verdict(question);
        let filtered = self.steps_on_approved_items(question);
        let acts_on_it = |step: &Step| {
            filtered.contains(step.id.as_str()) || (step.decides() && informed.contains(step.id.as_str()))
        };
        let is_last = |step: &Step| step.id == after.id || (step.decides() && acts_on_it(step));
        let mut heedless = self.flow_until(self.steps_after(after, &after.next), is_last);
        heedless.remove(after.id.as_str());
        let is_acted_on = heedless.iter().any(|id| acts_on_it(&self.steps[*id]));
        // A child's result tells a call nothing, because the call may take a refusal's text for a real result.
        heedless.retain(|id| !(filtered.contains(id) || (question.is_human() && informed.contains(id))));
        Regard { is_acted_on, heedless }
    }

    /// If a no ends a loop's pass, the results of the steps behind it are those of the approved items alone. Returns
    /// the steps that use them.
    fn steps_on_approved_items<'p>(&'p self, question: &'p Step) -> StepIds<'p> {
        let is_a_form = question.is_human() && !question.is_approval();
        if is_a_form || !self.containers_of(question).any(Step::is_loop) {
            return StepIds::new();
        }
        let writers: Vec<_> = self.steps_only_after_a_yes(question).collect();
        let mut users = self.steps_that_use(&writers, question);
        users.retain(|id| writers.iter().all(|writer| writer.id != *id));
        users
    }
}
