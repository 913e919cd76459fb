//! What an approval shows when its builder has listed no `input_keys`. Nobody should be asked to approve what they
//! cannot see.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::flow::StepIds;
use super::{Action, Program, Step};

pub(super) fn fill_blank_approvals(plan: &mut Program) {
    let blank: Vec<_> = plan.steps().filter(|step| step.is_approval() && step.input_keys.is_empty()).collect();
    if blank.is_empty() {
        return;
    }
    let mut steps_before: HashMap<&str, Vec<&String>> = HashMap::new();
    for step in plan.steps() {
        for next in plan.steps_onward(step) {
            steps_before.entry(next).or_default().push(&step.id);
        }
    }
    let fillings: Vec<_> = blank.into_iter().map(|approval| Filling::of(plan, approval, &steps_before)).collect();
    for Filling { keys, shown_by, keyless_drafts } in fillings {
        for id in &shown_by {
            let step = &mut plan.steps[id];
            step.input_keys =
                step.input_keys.iter().chain(&keys).cloned().collect::<IndexSet<_>>().into_iter().collect();
            step.sees_keyless_draft = true;
        }
        for id in &keyless_drafts {
            plan.steps[id].is_keyless_draft = true;
        }
    }
}

struct Filling {
    keys: IndexSet<String>,
    /// The approval, and the tool steps behind it whose model is told nothing else.
    shown_by: Vec<String>,
    /// The steps before it whose result has no key to be shown by.
    keyless_drafts: Vec<String>,
}

impl Filling {
    fn of(plan: &Program, approval: &Step, steps_before: &HashMap<&str, Vec<&String>>) -> Self {
        // A prompt that picks its own values is left to do so. Only a model's draft is added to it.
        let picks_its_own = !approval.reads.keys.is_empty();
        let mut keys = IndexSet::new();
        let mut keyless_drafts = Vec::new();
        for source in sources(plan, approval, steps_before) {
            match &source.output_key {
                Some(key) if source.is_a_draft() || !picks_its_own => _ = keys.insert(key.clone()),
                None if source.is_a_draft() => keyless_drafts.push(source.id.clone()),
                _ => {}
            }
        }
        let behind = up_to_the_next_action(plan, approval);
        let behind = || behind.iter().map(|id| &plan.steps[*id]);
        if !picks_its_own && behind().any(Step::acts) {
            // What these steps write themselves is an earlier round's, and does not lead to this question.
            let is_written_later =
                |key: &String| behind().chain([approval]).any(|step| step.output_key.as_ref() == Some(key));
            let used = behind().flat_map(|step| &step.reads.keys);
            keys.extend(used.filter(|key| !key.starts_with('_') && !is_written_later(key)).cloned());
        }
        keys.retain(|key| !approval.reads.keys.contains(key));
        if keys.is_empty() && keyless_drafts.is_empty() && !picks_its_own {
            let item_key = plan.containers_of(approval).find_map(|container| match &container.action {
                Action::Loop(looping) => Some(looping.item_key.clone()),
                _ => None,
            });
            keys.insert(item_key.unwrap_or_else(|| "user_input".into()));
        }
        let is_told_nothing = |step: &&Step| step.tool().is_some() && step.uses_model() && step.reads.keys.is_empty();
        let shown_by = behind().filter(is_told_nothing).chain([approval]).map(|step| step.id.clone()).collect();
        Self { keys, shown_by, keyless_drafts }
    }
}

/// The nearest steps before `approval` that produce something.
fn sources<'p>(plan: &'p Program, approval: &'p Step, steps_before: &HashMap<&str, Vec<&'p String>>) -> Vec<&'p Step> {
    let is_a_source = |step: &Step| match step.action {
        Action::Human(_) => !step.is_approval() && step.output_key.is_some(),
        Action::Wait(_) | Action::Loop(_) | Action::Parallel(_) => false,
        _ => !step.decides() && (step.output_key.is_some() || step.is_a_draft()),
    };
    let around = plan.all_containers_of(approval);
    let passed = plan.walk([&approval.id], |step| {
        let is_around = around.iter().any(|container| container.id == step.id);
        if is_a_source(step) {
            Vec::new()
        } else if step.lanes().is_empty() || is_around {
            steps_before.get(step.id.as_str()).cloned().unwrap_or_default()
        } else {
            step.lanes().into_iter().filter_map(<[String]>::last).collect()
        }
    });
    plan.steps().filter(|step| passed.contains(step.id.as_str()) && is_a_source(step)).collect()
}

fn up_to_the_next_action<'p>(plan: &'p Program, approval: &'p Step) -> StepIds<'p> {
    let mut behind =
        plan.flow_from(plan.steps_after(approval, &approval.next), |step| step.acts() || step.is_approval());
    behind.retain(|id| !plan.steps[*id].is_approval());
    behind
}

impl Step {
    /// Whether a model writes its result.
    pub(crate) fn is_a_draft(&self) -> bool {
        matches!(self.action, Action::Llm { .. }) || self.agent().is_some()
    }
}
