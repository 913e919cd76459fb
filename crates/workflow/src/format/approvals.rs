//! Approvals and questions that are linked in a way that their builder cannot mean.

use std::collections::BTreeSet;

use synapse_base::words::quote;

use super::{Action, Findings, Plan, Step};

pub(super) fn check(plan: &Plan, findings: &mut Findings) {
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
    unheard_answers(plan, findings);
}

/// The first tool step after a yes, unless it is told the answer, and so is for either.
fn guarded_call<'p>(plan: &'p Plan, approval: &Step) -> Option<&'p Step> {
    let path = straight_on(plan, approval.next.as_ref()?);
    let call = path.into_iter().find(|step| step.tool().is_some())?;
    Some(call).filter(|call| !approval.output_key.as_ref().is_some_and(|key| call.reads.keys.contains(key)))
}

/// The steps that follow from `start` until one asks for approval or chooses.
fn straight_on<'p>(plan: &'p Plan, start: &str) -> Vec<&'p Step> {
    let mut seen = BTreeSet::new();
    let steps = std::iter::successors(plan.steps.get(start), |step| plan.steps.get(step.next.as_ref()?));
    steps.take_while(|step| !step.is_approval() && step.choices().is_empty() && seen.insert(&step.id)).collect()
}

fn unheard_answers(plan: &Plan, findings: &mut Findings) {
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
