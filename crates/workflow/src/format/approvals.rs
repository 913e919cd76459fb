//! Ways in which a run could act although nobody said yes.

use std::collections::BTreeSet;

use synapse_base::words::quote;

use super::{Action, Findings, Plan, Step};

pub(super) fn check(plan: &Plan, findings: &mut Findings) {
    let detours = plan.steps().flat_map(|step| step.detours().map(move |target| (step, target)));
    let detours: Vec<_> = detours.map(|(step, target)| (step, target, straight_on(plan, target))).collect();
    for approval in plan.steps().filter(|step| step.is_approval()) {
        let Some(guarded) = guarded_call(plan, approval) else { continue };
        let after_a_yes = plan.reach(&approval.next, |id| id == approval.id);
        let (asker, call) = (quote(&approval.id), quote(&guarded.id));
        for (step, target, _) in detours.iter().filter(|(.., path)| path.iter().any(|step| step.id == guarded.id)) {
            if step.id == approval.id {
                findings.block(format!(
                    "Step {asker}: with no answer, {} leads on to {call}, which a yes guards. End that path, or ask again.",
                    quote(target)
                ));
            } else if !after_a_yes.contains(step.id.as_str()) {
                let (id, target) = (quote(&step.id), quote(target));
                findings.warn(format!("Step {id}: by way of {target}, {call} runs without the approval at {asker}."));
            }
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
            findings
                .warn(format!("Step {id}: {call} runs whatever the answer is. For a yes or no, set `approval: true`."));
        }
    }
}

impl Plan {
    /// Whether a parent's `step` that runs this plan could go on although an approval here was refused.
    pub fn hides_a_refusal_from(&self, step: &Step) -> bool {
        let goes_on = |own: &Step| own.is_approval() && (own.on_reject.is_some() || own.detours().next().is_some());
        step.on_reject.is_none() && step.next.is_some() && self.steps().any(goes_on)
    }
}
