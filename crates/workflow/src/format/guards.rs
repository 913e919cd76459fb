//! Which steps an approval guards, so that a run which gets to one of them without a yes can ask first.
//!
//! A guard is an approval, or a loop, a parallel or a child workflow that stands for an approval inside it.

use super::carried::HUMAN_RESPONSE;
use super::flow::StepIds;
use super::form::VERDICT_FIELDS;
use super::{Action, Program, Step};

impl Step {
    /// Whether it can change something outside the run.
    pub(crate) fn acts(&self) -> bool {
        matches!(self.action, Action::Tool { .. } | Action::Agent(_) | Action::Workflow { .. } | Action::Ingest(_))
    }

    /// Whether what it reads decides which steps run.
    pub(crate) fn decides(&self) -> bool {
        matches!(self.action, Action::IfElse { .. } | Action::Switch { .. } | Action::Evaluator(_) | Action::Loop(_))
    }

    /// Whether it reads the yes or no of the answer in `key`, and not just another field such as a note.
    fn reads_the_verdict_in(&self, key: &str) -> bool {
        let fields: Vec<_> = self.reads.fields.iter().filter(|(own, _)| own == key).map(|(_, field)| field).collect();
        let has_it = |field: &&Option<String>| field.as_deref().is_none_or(|field| VERDICT_FIELDS.contains(&field));
        self.reads.keys.contains(key) && (fields.is_empty() || fields.iter().any(has_it))
    }
}

impl Program {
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

    /// Whether a no at `guard` also stands against the steps that follow `container`.
    pub(crate) fn guards_what_follows(&self, guard: &Step, container: &Step) -> bool {
        let matters = |step: &Step| {
            let is_read = |key: &String| self.steps().any(|reader| reader.reads.keys.contains(key));
            step.acts() || step.output_key.as_ref().is_some_and(is_read)
        };
        // One item's no is no reason to stop the work that the other items lead to.
        let guards_something = matches!(container.action, Action::Loop(_))
            && self.steps_after_a_yes(guard).iter().any(|id| matters(&self.steps[*id]));
        let goes_on_by_design =
            container.next.as_ref().is_some_and(|next| self.steps_after_a_no(guard).contains(next.as_str()));
        !guards_something && !goes_on_by_design && !self.heeds(guard)
    }

    /// Whether the result of `guard` decides which steps run, so that the builder has made room for a no.
    pub(crate) fn heeds(&self, guard: &Step) -> bool {
        self.steps_informed_by(guard).iter().any(|id| self.steps[*id].decides())
    }

    /// Whether `step` is given the answer to each question that `guard` stands for, as a call that records it is.
    ///
    /// A child's result is no such answer: a call may well take a refusal's text for the real thing.
    pub(crate) fn is_told_the_answer(&self, step: &Step, guard: &Step) -> bool {
        let members = guard.lanes().into_iter().flat_map(|lane| self.deep_members(guard, lane));
        let mut questions: Vec<_> = members.filter(|member| member.is_approval()).collect();
        questions.extend(matches!(guard.action, Action::Human(_)).then_some(guard));
        !questions.is_empty()
            && questions.iter().all(|question| self.steps_informed_by(question).contains(step.id.as_str()))
    }

    /// The later steps that read the result of `guard`, or what others made of it.
    fn steps_informed_by<'p>(&'p self, guard: &'p Step) -> StepIds<'p> {
        let is_a_question = matches!(guard.action, Action::Human(_));
        let ahead: Vec<_> = self.steps_ahead(guard).into_iter().map(|id| &self.steps[id]).collect();
        let is_the_last_question =
            is_a_question && ahead.iter().all(|step| step.id == guard.id || !matches!(step.action, Action::Human(_)));
        let mut informed = self.walk([&guard.id], |writer| {
            let reads_its_result = |reader: &&&Step| match &writer.output_key {
                key if is_a_question && writer.id == guard.id => {
                    key.as_ref().is_some_and(|key| reader.reads_the_verdict_in(key))
                        || (is_the_last_question && reader.reads_the_verdict_in(HUMAN_RESPONSE))
                }
                key => key.as_ref().is_some_and(|key| reader.reads.keys.contains(key)),
            };
            ahead.iter().filter(reads_its_result).map(|reader| &reader.id).collect()
        });
        informed.remove(guard.id.as_str());
        informed
    }
}
