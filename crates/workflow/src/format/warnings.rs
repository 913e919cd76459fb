//! Workflows that run, but probably not as their author means.

use std::collections::BTreeSet;

use synapse_base::words::{list, quote, suggest};

use super::state_schema::Type;
use super::{Action, Findings, Program, Step};

/// Keys that the engine writes.
const GIVEN_KEYS: &[&str] = &["user_input", "user_query", "human_response", "last_error"];

pub(super) fn add(plan: &Program, findings: &mut Findings) {
    unreached_steps(plan, findings);
    unwritten_keys(plan, findings);
    for step in plan.steps() {
        let mut warn = |about: &Step, problem: String| findings.warn(format!("Step {}: {problem}", quote(&about.id)));
        misread_keys(plan, step, &mut warn);
        optional_fields(plan, step, &mut warn);
        for lane in step.lanes() {
            let members = plan.members(step, lane);
            unfollowed_links(plan, step, &members, &mut warn);
            steps_between_paths(plan, lane, &members, &mut warn);
        }
    }
}

fn unreached_steps(plan: &Program, findings: &mut Findings) {
    let reached = plan.walk([&plan.entry], |step| step.named_steps().collect());
    let unreached: Vec<_> = plan.steps.keys().filter(|id| !reached.contains(id.as_str())).collect();
    if !reached.is_empty() && !unreached.is_empty() {
        findings.warn(format!(
            "No link leads to {}. The order of steps decides nothing: set `next_step_id` on the step before.",
            list(unreached)
        ));
    }
}

fn unwritten_keys(plan: &Program, findings: &mut Findings) {
    let mut known: BTreeSet<&str> = plan.state_schema.entries().map(|(key, _)| key).collect();
    known.extend(GIVEN_KEYS);
    for step in plan.steps() {
        known.extend(step.output_key.as_deref());
        if let Action::Loop(looping) = &step.action {
            known.extend([looping.item_key.as_str(), looping.index_key.as_str()]);
        }
    }
    let mut check = |place: String, keys: Vec<&String>| {
        let unknown: Vec<_> =
            keys.into_iter().filter(|key| !key.starts_with('_') && !known.contains(key.as_str())).collect();
        if let Some(first) = unknown.first() {
            let (keys, hint) = (list(&unknown), suggest(first, known.iter().copied()));
            findings
                .warn(format!("{place} reads {keys}, which no step writes.{hint} Declare an input in `state_schema`."));
        }
    };
    for step in plan.steps() {
        check(format!("Step {}", quote(&step.id)), step.reads.keys.iter().collect());
    }
    check("`result_key`".into(), plan.result_key.iter().collect());
}

fn misread_keys(plan: &Program, step: &Step, warn: &mut impl FnMut(&Step, String)) {
    match &step.action {
        Action::Evaluator(_) if step.reads.keys.is_empty() && step.id != plan.entry => {
            warn(step, "it sees only the run's message. Name what it should judge in `input_keys`.".into());
        }
        Action::Loop(looping) => {
            let is_no_list = |key: &&String| {
                plan.state_schema.get(key).and_then(|entry| entry.kind).is_some_and(|kind| kind != Type::List)
            };
            let is_a_total_read_whole = |key: &&String| {
                let adds_to_it =
                    |writer: &Step| writer.output_key.as_ref() == Some(key) && writer.reads.keys.contains(*key);
                let reads_it_after = |reader: &Step| {
                    reader.reads.fields.contains(&((*key).clone(), None))
                        && plan.all_containers_of(reader).iter().all(|around| around.id != step.id)
                };
                plan.steps().any(adds_to_it) && plan.steps().any(reads_it_after)
            };
            for key in looping.collected_keys.iter().filter(|key| is_no_list(key) || is_a_total_read_whole(key)) {
                warn(
                    step,
                    format!(
                        "afterwards `{key}` is a list of each pass's result. The last is `state.{key}[-1].result`."
                    ),
                );
            }
        }
        _ => {}
    }
}

fn optional_fields(plan: &Program, step: &Step, warn: &mut impl FnMut(&Step, String)) {
    // To a model a missing value is empty, which is what its author means.
    if step.reads.needed_fields.is_empty() || matches!(step.type_name, "llm" | "agent" | "evaluator") {
        return;
    }
    for asking in plan.steps() {
        let (Action::Human(human), Some(key)) = (&asking.action, &asking.output_key) else { continue };
        let optional = human.fields.iter().filter(|field| !field.required).map(|field| &field.name);
        for name in optional.filter(|name| step.reads.needed_fields.contains(&(key.clone(), (*name).clone()))) {
            let safe = format!("{{{{ state.{key}.{name} | default('') }}}}");
            warn(step, format!("{} may be answered without {}. Write {safe}.", quote(&asking.id), quote(name)));
        }
    }
}

fn unfollowed_links(plan: &Program, container: &Step, members: &[&Step], warn: &mut impl FnMut(&Step, String)) {
    let is_outside = |id: &&String| !container.is_left_by(id) && members.iter().all(|member| member.id != **id);
    for member in members {
        if let Some(next) = member.next.as_ref().filter(|next| plan.steps.contains_key(*next)).filter(is_outside) {
            warn(
                member,
                format!("its link to {} is not followed, as {} does not list it.", quote(next), quote(&container.id)),
            );
        }
    }
}

/// In `[if, yes, more, no]`, is `more` part of the first path or of both? And what of a step after `no`?
fn steps_between_paths(plan: &Program, lane: &[String], members: &[&Step], warn: &mut impl FnMut(&Step, String)) {
    let linked: BTreeSet<_> = members.iter().flat_map(|member| member.links()).collect();
    for (at, chooser) in lane.iter().enumerate().filter_map(|(at, id)| Some((at, plan.steps.get(id)?))) {
        let targets: BTreeSet<_> = chooser.choices().into_iter().collect();
        let Some(last) =
            lane.iter().rposition(|id| targets.contains(id)).filter(|last| *last > at && targets.len() > 1)
        else {
            continue;
        };
        let loose: Vec<_> = lane[at + 1..last].iter().filter(|id| !linked.contains(id)).collect();
        if !loose.is_empty() {
            let loose = list(loose);
            warn(
                chooser,
                format!("no link says which of its paths {loose} is on. Link each path's steps with `next_step_id`."),
            );
        }
    }
}
