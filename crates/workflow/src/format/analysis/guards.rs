//! Which steps an approval guards, so that a run which gets to one of them without a yes can ask first.
//!
//! A guard is an approval, or a loop, a parallel or a child workflow that stands for an approval inside it.

use super::graph::StepIds;
use crate::format::form::VERDICT_FIELDS;
use crate::format::program::Program;
use crate::format::steps::Step;
use crate::keys::HUMAN_RESPONSE;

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

    /// Whether a no at `guard` also counts against the steps that follow `container`.
    pub(crate) fn guards_what_follows(&self, guard: &Step, container: &Step) -> bool {
        let matters = |step: &Step| step.acts() || self.steps().any(|reader| reader.reads_output_of(step));
        // A no to one item is no reason to stop the work that the other items lead to.
        let guards_its_own_item =
            container.is_loop() && self.steps_after_a_yes(guard).iter().any(|id| matters(&self.steps[*id]));
        let goes_on_by_design =
            container.next.as_ref().is_some_and(|next| self.steps_after_a_no(guard).contains(next.as_str()));
        !guards_its_own_item && !goes_on_by_design && !self.branches_on(guard)
    }

    /// Whether the result of `guard` decides which steps run, so that the author has allowed for a no.
    pub(crate) fn branches_on(&self, guard: &Step) -> bool {
        self.steps_informed_by(guard).iter().any(|id| self.steps[*id].decides())
    }

    /// Whether `step` is given the answer to each question that `guard` stands for, as a call that records it is.
    ///
    /// A child's result is no such answer, because a call may take a refusal's text for a real result.
    pub(crate) fn is_told_the_answer(&self, step: &Step, guard: &Step) -> bool {
        let members = guard.lanes().into_iter().flat_map(|lane| self.deep_members(guard, lane));
        let mut questions: Vec<_> = members.filter(|member| member.is_approval()).collect();
        if guard.is_human() {
            questions.push(guard);
        }
        let informs_the_step = |question: &&Step| self.steps_informed_by(question).contains(step.id.as_str());
        !questions.is_empty() && questions.iter().all(informs_the_step)
    }

    /// The later steps that read the result of `guard`, or what others made of it.
    fn steps_informed_by<'p>(&'p self, guard: &'p Step) -> StepIds<'p> {
        let ahead = self.steps_with_ids(self.steps_ahead(guard));
        let is_the_last_question = ahead.iter().all(|step| step.id == guard.id || !step.is_human());
        let reads_the_answer = |reader: &Step| {
            let by_own_key = guard.output_key.as_ref().is_some_and(|key| reads_the_verdict(reader, key));
            by_own_key || (is_the_last_question && reads_the_verdict(reader, HUMAN_RESPONSE))
        };
        let informs = |writer: &Step, reader: &Step| {
            if writer.id == guard.id && guard.is_human() {
                reads_the_answer(reader)
            } else {
                reader.reads_output_of(writer)
            }
        };
        let mut informed = self.walk([&guard.id], |writer| {
            ahead.iter().filter(|reader| informs(writer, reader)).map(|reader| &reader.id).collect()
        });
        informed.remove(guard.id.as_str());
        informed
    }
}

/// Whether `reader` reads the yes or no of the answer in `key`, and not just another field such as a note.
fn reads_the_verdict(reader: &Step, key: &str) -> bool {
    if !reader.reads.names(key) {
        return false;
    }
    let mut paths = reader.reads.paths.iter().filter(|path| path.key == key).peekable();
    let fields_are_unknown = paths.peek().is_none();
    fields_are_unknown || paths.any(|path| path.field.as_deref().is_none_or(|field| VERDICT_FIELDS.contains(&field)))
}
