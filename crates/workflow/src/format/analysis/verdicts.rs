//! Which steps know the *verdict* of a question, which is its yes or no.
//!
//! To read an answer is not enough: a step may only count the answers, or take a note from one. It must name the
//! verdict's field, pass the answer on whole, or read what such a step has made.

use std::collections::BTreeMap;

use super::graph::StepIds;
use crate::format::form::{APPROVE, VERDICT_FIELDS};
use crate::format::program::Program;
use crate::format::step_type::StepType;
use crate::format::steps::{Loop, Repeat, Step};
use crate::keys::HUMAN_RESPONSE;
use crate::reads::Chain;

/// How much of an answer a value has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    /// It was made from the answer, which may or may not be in it.
    Unknown,
    /// The whole answer is in it.
    Answer,
    /// It depends on the verdict.
    Verdict,
}

type Contents<'p> = BTreeMap<&'p str, Content>;

impl Program {
    /// The later steps that know the verdict of `question`. For a child workflow, its result stands for that.
    pub(super) fn steps_that_know_the_verdict<'p>(&'p self, question: &'p Step) -> StepIds<'p> {
        let mut contents = Contents::new();
        let own = if question.is_human() { Content::Answer } else { Content::Verdict };
        let with_its_containers = self.all_containers_of(question).into_iter().chain([question]);
        contents.extend(with_its_containers.filter_map(|step| Some((step.output_key.as_deref()?, own))));
        if question.is_human() && self.gives_the_last_answer(question) {
            contents.insert(HUMAN_RESPONSE, Content::Answer);
        }
        let mut informed = self.follow(question, contents.clone());
        // After a for-each, `human_response` has the answer about the last item only.
        contents.remove(HUMAN_RESPONSE);
        let is_for_each = |step: &&Step| step.as_loop().is_some_and(Loop::is_for_each);
        for for_each in self.all_containers_of(question).into_iter().filter(is_for_each) {
            let by_other_keys = self.follow(question, contents.clone());
            informed.retain(|id| by_other_keys.contains(id) || self.is_inside(&self.steps[*id], for_each));
        }
        informed
    }

    /// The later steps that read what `writers` wrote, or what others made of it.
    pub(super) fn steps_that_use<'p>(&'p self, writers: &[&'p Step], after: &'p Step) -> StepIds<'p> {
        let keys = writers.iter().filter_map(|writer| writer.output_key.as_deref());
        self.follow(after, keys.map(|key| (key, Content::Verdict)).collect())
    }

    /// Whether no question can be answered after `question`, so that `human_response` keeps its answer.
    fn gives_the_last_answer(&self, question: &Step) -> bool {
        let mut rivals = self.steps_with_ids(self.steps_ahead(question));
        for parallel in self.all_containers_of(question).into_iter().filter(|container| !container.is_loop()) {
            rivals.extend(self.steps_inside(parallel));
        }
        rivals.iter().all(|step| step.id == question.id || !step.is_human())
    }

    /// Follows `contents` through the steps after `question`, and returns those that get to know the verdict.
    fn follow<'p>(&'p self, question: &'p Step, mut contents: Contents<'p>) -> StepIds<'p> {
        let fields: &[&str] = if question.is_approval() { &[APPROVE] } else { &VERDICT_FIELDS };
        let mut ahead = self.steps_with_ids(self.steps_ahead(question));
        ahead.retain(|step| step.id != question.id);
        let mut informed = StepIds::new();
        let mut has_spread = true;
        while std::mem::take(&mut has_spread) {
            for step in &ahead {
                let read = |key: &String| Some(content_read(step, key, *contents.get(key.as_str())?, fields));
                let Some(content) = step.reads.keys.iter().filter_map(read).max() else { continue };
                if content == Content::Verdict {
                    informed.insert(&step.id);
                }
                for key in step.output_key.iter().chain(step.as_loop().map(|looping| &looping.item_key)) {
                    if contents.get(key.as_str()) < Some(&content) {
                        contents.insert(key, content);
                        has_spread = true;
                    }
                }
            }
        }
        informed
    }
}

/// How much `step` gets of the `content` of `key`. `fields` are those that hold the verdict.
fn content_read(step: &Step, key: &str, content: Content, fields: &[&str]) -> Content {
    let hops = step.reads.chains.iter().filter(|chain| chain.key == key).flat_map(|chain| chain.hops.iter().flatten());
    let names_the_verdict = hops.chain(&step.reads.loose_fields).any(|field| fields.contains(&field.as_str()));
    if content == Content::Verdict || names_the_verdict {
        return Content::Verdict;
    }
    if content == Content::Unknown || !takes_whole(step, key) {
        return Content::Unknown;
    }
    // A model, a person or another system sees the verdict in a whole answer. These steps only hand it on.
    if step.computes() || step.is_loop() { Content::Answer } else { Content::Verdict }
}

fn takes_whole(step: &Step, key: &str) -> bool {
    let takes_its_inputs = step.uses_model()
        || matches!(step.step_type, StepType::Agent | StepType::Human | StepType::Workflow | StepType::Merge);
    let list = step.as_loop().and_then(|looping| match &looping.repeat {
        Repeat::Over(list) => list.as_a_chain(),
        Repeat::While(_) | Repeat::Count(_) => None,
    });
    (takes_its_inputs && step.input_keys.iter().any(|input| input == key))
        || step.reads.shown_chains.iter().chain(list).any(|chain| chain.key == key && ends_at_an_answer(chain))
}

/// After a loop, each answer is the `result` of an entry in a list.
fn ends_at_an_answer(chain: &Chain) -> bool {
    chain.hops.iter().flatten().all(|hop| hop == "result" || hop.parse::<i64>().is_ok())
}
