//! Approvals and questions that are linked in a way that their builder cannot mean.

use std::collections::BTreeSet;

use synapse_base::words::quote;

use super::{Action, Findings, Program, Step};

pub(super) fn check(plan: &Program, findings: &mut Findings) {
    for approval in plan.steps().filter(|step| step.is_approval()) {
        let Some(guarded) = guarded_call(plan, approval) else { continue };
        let leads_to_the_call = |target: &&String| straight_on(plan, target).iter().any(|step| step.id == guarded.id);
        for target in approval.detours().filter(leads_to_the_call) {
            findings.block(format!(
                "Step {}: with no answer, {} leads on to {}, which a yes guards. End that path, or ask again.",
                quote(&approval.id),
                quote(target),
                quote(&guarded.id)
            ));
        }
    }
    answers_tested_whole(plan, findings);
    skipped_approvals(plan, findings);
    unheard_answers(plan, findings);
}

/// An answer is an object, so `if state.answer` would take a no for a yes.
fn answers_tested_whole(plan: &Program, findings: &mut Findings) {
    let answers: BTreeSet<_> =
        plan.steps().filter(|step| step.is_approval()).flat_map(|step| &step.output_key).collect();
    for step in plan.steps().filter(|step| matches!(step.action, Action::IfElse { .. })) {
        let is_tested_whole = |key: &&String| answers.contains(key) && !step.reads.inspected_keys.contains(*key);
        for key in step.reads.keys.iter().filter(is_tested_whole).filter(|key| !step.input_keys.contains(key)) {
            findings.block(format!(
                "Step {}: `state.{key}` is an object, so it is true even after a no. Test `state.{key}.approve`.",
                quote(&step.id)
            ));
        }
    }
}

/// A loop or branch runs its list, and would pass over an approval that only a link leads to.
fn skipped_approvals(plan: &Program, findings: &mut Findings) {
    for step in plan.steps() {
        let Some(next) = step.next.as_ref().and_then(|id| plan.steps.get(id)).filter(|next| next.is_approval()) else {
            continue;
        };
        let around = plan.all_containers_of(step);
        let runs_it = |container: &&Step| {
            container.is_left_by(&next.id) || plan.containers_of(next).any(|other| other.id == container.id)
        };
        if let Some(container) = plan.containers_of(step).next().filter(|_| !around.iter().any(runs_it)) {
            findings.block(format!(
                "Step {}: {} does not list the approval {}, so nobody would be asked. Add it to the list.",
                quote(&step.id),
                quote(&container.id),
                quote(&next.id)
            ));
        }
    }
}

/// The first tool step after a yes, unless it is told the answer, and so is for either.
fn guarded_call<'p>(plan: &'p Program, approval: &Step) -> Option<&'p Step> {
    let path = straight_on(plan, approval.next.as_ref()?);
    let call = path.into_iter().find(|step| step.tool().is_some())?;
    Some(call).filter(|call| !approval.output_key.as_ref().is_some_and(|key| call.reads.keys.contains(key)))
}

/// The steps that follow from `start` until one asks for approval or chooses.
fn straight_on<'p>(plan: &'p Program, start: &str) -> Vec<&'p Step> {
    let mut seen = BTreeSet::new();
    let steps = std::iter::successors(plan.steps.get(start), |step| plan.steps.get(step.next.as_ref()?));
    steps.take_while(|step| !step.is_approval() && step.choices().is_empty() && seen.insert(&step.id)).collect()
}

fn unheard_answers(plan: &Program, findings: &mut Findings) {
    if plan.steps().any(|step| step.reads.any_key || step.reads.keys.contains("human_response")) {
        return;
    }
    let is_plain_question = |step: &&Step| matches!(step.action, Action::Human(_)) && !step.is_approval();
    for step in plan.steps().filter(is_plain_question).filter(|step| step.output_key.is_none()) {
        if let Some(call) = guarded_call(plan, step) {
            let (id, call) = (quote(&step.id), quote(&call.id));
            findings.warn(format!(
                "Step {id}: no step reads its answer before {call} runs. For a yes or no, set `approval: true`."
            ));
        }
    }
}
