//! Completes each loop and parallel with what its members read and write.

use std::collections::{BTreeSet, HashMap};

use synapse_base::limits::LANE_STEPS;
use synapse_base::words::{list, quote};

use super::carried;
use crate::format::findings::Findings;
use crate::format::program::Program;
use crate::format::steps::{Action, Branch, Container, Loop, Step};
use crate::reads::Reads;

/// The lanes hold more than [`LANE_STEPS`] steps. That limit keeps the other checks quick.
pub(crate) struct TooManySteps;

/// Extends the branches that list only their first step, and counts the steps of all lanes.
pub(crate) fn complete_lanes(program: &mut Program) -> Result<(), TooManySteps> {
    let mut room = LANE_STEPS;
    for position in 0..program.steps.len() {
        let step = &program.steps[position];
        let mut count = |lane: &[String]| {
            let size = lane.len().max(program.members(step, lane).len());
            room = room.checked_sub(size).ok_or(TooManySteps)?;
            Ok(())
        };
        match step.container() {
            Some(Container::Loop(looping)) => count(&looping.body)?,
            Some(Container::Parallel(branches)) => {
                let mut branches = branches.to_vec();
                for branch in &mut branches {
                    if branch.steps.len() == 1 {
                        extend_along_links(program, step, &mut branch.steps);
                    }
                    count(&branch.steps)?;
                }
                program.steps[position].action = Action::Parallel(branches);
            }
            None => {}
        }
    }
    Ok(())
}

/// A branch of one id goes on along `next_step_id`, up to the join or the first step that chooses.
fn extend_along_links(program: &Program, parallel: &Step, branch: &mut Vec<String>) {
    while let Some(last) = branch.last().and_then(|id| program.steps.get(id))
        && !last.has_choices()
        && let Some(next) = &last.next
        && !parallel.is_left_by(next)
        && !branch.contains(next)
    {
        branch.push(next.clone());
    }
}

pub(crate) fn note_where_listed(program: &mut Program) {
    for container in program.steps.values() {
        for id in container.lanes().into_iter().flatten() {
            program.layout.listed_in.entry(id.clone()).or_default().push(container.id.clone());
        }
    }
}

pub(crate) fn link_members(program: &mut Program, findings: &mut Findings) {
    for position in 0..program.steps.len() {
        let step = &program.steps[position];
        let action = match step.container() {
            Some(Container::Loop(looping)) => Action::Loop(link_loop(program, step, looping, findings).into()),
            Some(Container::Parallel(branches)) => Action::Parallel(link_branches(program, step, branches, findings)),
            None => continue,
        };
        program.steps[position].action = action;
    }
}

fn link_loop(program: &Program, step: &Step, looping: &Loop, findings: &mut Findings) -> Loop {
    let members = program.members(step, &looping.body);
    let carried = carried::analyse(program, step, looping);
    if looping.is_concurrent() && !carried.handed_on.is_empty() {
        findings.fault(format!(
            "Step {}: a pass reads {} as the pass before left it, so the items cannot run at once. Set `concurrency` \
             to 1, or work that out before or after the loop.",
            quote(&step.id),
            list(&carried.handed_on)
        ));
    }
    let collected_keys: BTreeSet<_> = members.iter().filter_map(|member| member.output_key.clone()).collect();
    let inside = program.deep_members(step, &looping.body);
    Loop {
        keys_read_later: keys_read_later(program, step, &inside, &collected_keys),
        certain_steps: certain_steps(program, looping, &inside),
        collected_keys,
        pass_keys: carried.pass_keys,
        cursor_writers: carried.cursor_writers,
        totals: carried.totals,
        ..looping.clone()
    }
}

fn keys_read_later(program: &Program, loop_step: &Step, inside: &[&Step], keys: &BTreeSet<String>) -> BTreeSet<String> {
    let within: BTreeSet<_> = inside.iter().map(|member| &member.id).chain([&loop_step.id]).collect();
    let mut reads = Reads::default();
    for step in program.steps().filter(|step| !within.contains(&step.id)) {
        reads.add(&step.reads);
    }
    reads.keys.extend(program.result_key.clone());
    // The loop's own result has all of the lists.
    if reads.any_key || loop_step.output_key.as_ref().is_some_and(|key| reads.names(key)) {
        return keys.clone();
    }
    keys.intersection(&reads.keys).cloned().collect()
}

fn certain_steps(program: &Program, looping: &Loop, inside: &[&Step]) -> u32 {
    if looping.break_if.is_some() || inside.iter().any(|member| matches!(member.action, Action::End)) {
        return 0;
    }
    let may_end_the_pass = |id: &String| program.steps.get(id).is_none_or(Step::has_choices);
    let up_to_a_choice = looping.body.iter().position(may_end_the_pass).map(|position| position + 1);
    up_to_a_choice.unwrap_or(looping.body.len()) as u32
}

/// Orders the branches by the keys that they read from each other.
fn link_branches(program: &Program, step: &Step, branches: &[Branch], findings: &mut Findings) -> Vec<Branch> {
    let mut writer_by_key = HashMap::new();
    let mut keys_written_twice = BTreeSet::new();
    let mut reads_by_branch = vec![Reads::default(); branches.len()];
    for (index, branch) in branches.iter().enumerate() {
        for member in program.deep_members(step, &branch.steps) {
            reads_by_branch[index].add(&member.reads);
            let Some(key) = &member.output_key else { continue };
            let first_writer = *writer_by_key.entry(key).or_insert(index);
            if first_writer != index {
                keys_written_twice.insert(key);
            }
        }
    }
    if !keys_written_twice.is_empty() {
        findings.block(format!(
            "Step {}: two branches write {}. Give each its own `output_key`; if they meet at a step, make that this \
             step's `next_step_id`.",
            quote(&step.id),
            list(keys_written_twice)
        ));
    }
    let mut linked = Vec::new();
    for (index, reads) in reads_by_branch.iter().enumerate() {
        let mut writers: BTreeSet<_> = reads.keys.iter().filter_map(|key| writer_by_key.get(key).copied()).collect();
        writers.remove(&index);
        linked.push(Branch {
            steps: branches[index].steps.clone(),
            after: writers.into_iter().collect(),
            reads_any_key: reads.any_key,
        });
    }
    linked
}
