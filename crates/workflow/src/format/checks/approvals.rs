//! Finds approvals and questions that are linked in a way that their author cannot mean.

use std::collections::BTreeSet;

use synapse_base::words::quote;

use crate::format::findings::Findings;
use crate::format::program::Program;
use crate::format::step_type::StepType;
use crate::format::steps::Step;
use crate::keys::HUMAN_RESPONSE;

pub(crate) fn check(program: &Program, findings: &mut Findings) {
    detours_to_guarded_calls(program, findings);
    answers_tested_whole(program, findings);
    unlisted_approvals(program, findings);
    unread_answers(program, findings);
}

/// A deadline or an error at an approval must not lead to the call that only a yes allows.
fn detours_to_guarded_calls(program: &Program, findings: &mut Findings) {
    for approval in program.steps().filter(|step| step.is_approval()) {
        let Some(guarded) = guarded_call(program, approval) else { continue };
        for target in approval.detours() {
            if straight_path(program, target).iter().any(|step| step.id == guarded.id) {
                findings.block(format!(
                    "Step {}: with no answer, {} leads on to {}, which a yes guards. End that path, or ask again.",
                    quote(&approval.id),
                    quote(target),
                    quote(&guarded.id)
                ));
            }
        }
    }
}

/// An answer is an object, so `if state.answer` would take a no for a yes.
fn answers_tested_whole(program: &Program, findings: &mut Findings) {
    let approvals = program.steps().filter(|step| step.is_approval());
    let answer_keys: BTreeSet<_> = approvals.filter_map(|step| step.output_key.as_ref()).collect();
    for step in program.steps().filter(|step| step.step_type == StepType::IfElse) {
        for key in &step.reads.keys {
            let is_tested_whole = !step.reads.inspected_keys.contains(key) && !step.input_keys.contains(key);
            if answer_keys.contains(key) && is_tested_whole {
                findings.block(format!("Step {}: {}", quote(&step.id), true_after_a_no(key)));
            }
        }
    }
    // A template may mean to ask whether the approval was reached, so it only draws a warning.
    for step in program.steps() {
        for key in step.reads.tested_keys.iter().filter(|key| answer_keys.contains(key)) {
            findings.warn(format!("Step {}: {}", quote(&step.id), true_after_a_no(key)));
        }
    }
}

fn true_after_a_no(key: &str) -> String {
    format!("`state.{key}` is an object, so it is true even after a no. Test `state.{key}.approve`.")
}

/// A loop or branch runs its list, and would skip an approval that only a link leads to.
fn unlisted_approvals(program: &Program, findings: &mut Findings) {
    for step in program.steps() {
        let Some(next) = step.next.as_ref().and_then(|id| program.steps.get(id)) else { continue };
        let Some(container) = program.containers_of(step).next() else { continue };
        let runs_next = |around: &Step| around.is_left_by(&next.id) || program.is_directly_inside(next, around);
        if next.is_approval() && !program.all_containers_of(step).into_iter().any(runs_next) {
            findings.block(format!(
                "Step {}: {} does not list the approval {}, so nobody would be asked. Add it to the list.",
                quote(&step.id),
                quote(&container.id),
                quote(&next.id)
            ));
        }
    }
}

/// A question that stands before a call, and whose answer nothing reads, was probably meant as an approval.
fn unread_answers(program: &Program, findings: &mut Findings) {
    if program.may_read(HUMAN_RESPONSE) {
        return;
    }
    for step in program.steps() {
        let is_unread_question = step.is_human() && !step.is_approval() && step.output_key.is_none();
        if is_unread_question && let Some(call) = guarded_call(program, step) {
            findings.warn(format!(
                "Step {}: no step reads its answer before {} runs. For a yes or no, set `approval: true`.",
                quote(&step.id),
                quote(&call.id)
            ));
        }
    }
}

/// Returns the first tool step after a yes. One that is given the answer does not count, as it serves a no too.
fn guarded_call<'p>(program: &'p Program, approval: &Step) -> Option<&'p Step> {
    let path = straight_path(program, approval.next.as_ref()?);
    let call = path.into_iter().find(|step| step.tool().is_some())?;
    if call.reads_output_of(approval) { None } else { Some(call) }
}

/// The steps that follow from `start` until one asks for approval or chooses.
fn straight_path<'p>(program: &'p Program, start: &str) -> Vec<&'p Step> {
    let mut seen = BTreeSet::new();
    let steps = std::iter::successors(program.steps.get(start), |step| program.steps.get(step.next.as_ref()?));
    steps.take_while(|step| !step.is_approval() && !step.has_choices() && seen.insert(&step.id)).collect()
}
