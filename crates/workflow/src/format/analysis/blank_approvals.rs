//! Chooses what an approval shows when its author has listed no `input_keys`. Nobody should be asked to approve what
//! they cannot see.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::format::program::Program;
use crate::format::steps::{Category, Step};
use crate::keys::{self, USER_INPUT};

/// For each step's id, the steps that can come straight before it.
type Predecessors<'p> = HashMap<&'p str, Vec<&'p String>>;

/// What one approval is to show.
struct Shown {
    keys: IndexSet<String>,
    /// The steps before the approval whose result has no key to be shown by.
    keyless_drafts: Vec<String>,
    /// The approval, and the tool steps behind it whose model is told nothing else.
    shown_to: Vec<String>,
}

pub(crate) fn fill(program: &mut Program) {
    let blank: Vec<_> = program.steps().filter(|step| step.is_approval() && step.input_keys.is_empty()).collect();
    if blank.is_empty() {
        return;
    }
    let mut predecessors = Predecessors::new();
    for step in program.steps() {
        for next in program.steps_onward(step) {
            predecessors.entry(next).or_default().push(&step.id);
        }
    }
    let chosen: Vec<_> = blank.into_iter().map(|approval| choose(program, approval, &predecessors)).collect();
    for shown in chosen {
        for id in &shown.shown_to {
            let step = &mut program.steps[id];
            let keys: IndexSet<_> = step.input_keys.iter().chain(&shown.keys).cloned().collect();
            step.input_keys = keys.into_iter().collect();
            step.sees_keyless_draft = true;
        }
        for id in &shown.keyless_drafts {
            program.steps[id].is_keyless_draft = true;
        }
    }
}

fn choose(program: &Program, approval: &Step, predecessors: &Predecessors<'_>) -> Shown {
    // A prompt that picks its own values is left to do so. Only a model's draft is added to it.
    let picks_its_own = !approval.reads.keys.is_empty();
    let mut keys = IndexSet::new();
    let mut keyless_drafts = Vec::new();
    for source in nearest_sources(program, approval, predecessors) {
        if picks_its_own && !source.is_a_draft() {
            continue;
        }
        match &source.output_key {
            Some(key) => {
                keys.insert(key.clone());
            }
            None => keyless_drafts.push(source.id.clone()),
        }
    }
    let behind = steps_up_to_the_next_action(program, approval);
    if !picks_its_own && behind.iter().any(|step| step.acts()) {
        keys.extend(keys_used_by(&behind, approval));
    }
    keys.retain(|key| !approval.reads.names(key));
    if keys.is_empty() && keyless_drafts.is_empty() && !picks_its_own {
        let own_loop = program.containers_of(approval).find_map(Step::as_loop);
        keys.insert(own_loop.map_or(USER_INPUT, |looping| &looping.item_key).to_owned());
    }
    let is_told_nothing = |step: &&Step| step.tool().is_some() && step.uses_model() && step.reads.keys.is_empty();
    let shown_to = behind.into_iter().filter(is_told_nothing).chain([approval]).map(|step| step.id.clone()).collect();
    Shown { keys, keyless_drafts, shown_to }
}

/// What the steps behind the approval write themselves is an earlier round's, and does not lead to this question.
fn keys_used_by(behind: &[&Step], approval: &Step) -> Vec<String> {
    let is_written_later = |key: &str| approval.writes(key) || behind.iter().any(|step| step.writes(key));
    let read = behind.iter().flat_map(|step| &step.reads.keys);
    read.filter(|key| !keys::is_internal(key) && !is_written_later(key)).cloned().collect()
}

/// Whether the step produces something that a person could be shown.
fn is_a_source(step: &Step) -> bool {
    match step.category() {
        Category::Asks => !step.is_approval() && step.output_key.is_some(),
        Category::Decides | Category::Controls => false,
        Category::Computes | Category::Generates | Category::Fetches | Category::Acts => {
            step.output_key.is_some() || step.is_a_draft()
        }
    }
}

fn nearest_sources<'p>(program: &'p Program, approval: &'p Step, predecessors: &Predecessors<'p>) -> Vec<&'p Step> {
    let around = program.all_containers_of(approval);
    let visited = program.walk([&approval.id], |step| {
        let is_around = around.iter().any(|container| container.id == step.id);
        if is_a_source(step) {
            Vec::new()
        } else if step.lanes().is_empty() || is_around {
            predecessors.get(step.id.as_str()).cloned().unwrap_or_default()
        } else {
            step.lanes().into_iter().filter_map(<[String]>::last).collect()
        }
    });
    program.steps().filter(|step| visited.contains(step.id.as_str()) && is_a_source(step)).collect()
}

fn steps_up_to_the_next_action<'p>(program: &'p Program, approval: &'p Step) -> Vec<&'p Step> {
    let starts = program.steps_after(approval, &approval.next);
    let mut behind = program.steps_with_ids(program.flow_until(starts, |step| step.acts() || step.is_approval()));
    behind.retain(|step| !step.is_approval());
    behind
}
