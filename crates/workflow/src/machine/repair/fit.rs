//! Moves the threads of a stopped run from its programs into newer ones. Each error is a sentence that says what is in
//! the way.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use synapse_base::words::quote;

use crate::Program;
use crate::format::Step;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::context::Context;
use crate::machine::state::{Activity, Lane, ROOT, ThreadId, ThreadKind, Write};

/// One workflow, as the run has had it and as it is now.
#[derive(Clone, Copy)]
pub(super) struct Versions<'c> {
    pub(super) old: &'c Program,
    pub(super) new: &'c Program,
}

impl<'c> Burst<'_, 'c> {
    pub(super) fn move_threads(&mut self, earlier: Context<'c>) -> StepResult {
        let own = self.versions(earlier, ROOT)?;
        if own.old.persistent_keys != own.new.persistent_keys {
            return Err("It has other `persistent_keys`.".into());
        }
        // A parent comes before its children, so that each thread can rely on the steps of those above it.
        for id in self.run.control.threads.keys().copied().collect::<Vec<_>>() {
            let versions = self.versions(earlier, id)?;
            match &self.run.thread(id).kind {
                ThreadKind::Workflow(_) | ThreadKind::Lane(_) => self.move_thread(id, earlier, versions)?,
                ThreadKind::Agent(agent_loop) => {
                    let members = agent_loop.assignments.iter().map(|assignment| &assignment.member);
                    agent_loop.agent.iter().chain(members).try_for_each(|agent| self.check_agent(earlier, agent))?;
                }
                ThreadKind::ToolCall(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn versions(&self, earlier: Context<'c>, id: ThreadId) -> StepResult<Versions<'c>> {
        let workflow_id = &self.run.frame(id).workflow_id;
        let old = &earlier.programs[workflow_id];
        let new = self.context.programs.get(workflow_id);
        let new = new.ok_or_else(|| format!("The run is in {}, which it no longer runs.", quote(&old.name)))?;
        Ok(Versions { old, new })
    }

    fn check_agent(&self, earlier: Context<'c>, agent_id: &str) -> StepResult {
        let old = &earlier.resources.agents[agent_id].agent;
        match self.context.resources.agents.get(agent_id) {
            Some(new) if discriminant(&new.agent.kind) == discriminant(&old.kind) => Ok(()),
            Some(_) | None => {
                Err(format!("The agent {} is at work, and is gone or of another kind.", quote(&old.name)))
            }
        }
    }

    fn move_thread(&mut self, id: ThreadId, earlier: Context<'c>, versions: Versions<'c>) -> StepResult {
        let old_step = &versions.old.steps[&self.run.thread(id).step];
        let replacement = self.replacement_for(id, versions, old_step);
        let step_id = replacement.unwrap_or(&old_step.id);
        let step = versions
            .new
            .steps
            .get(step_id)
            .ok_or_else(|| format!("The run is at the step {}, which is gone.", quote(&old_step.id)))?;
        let containers =
            |program: &'c Program, step| program.containers_of(step).map(|around| &around.id).collect::<BTreeSet<_>>();
        if containers(versions.old, old_step) != containers(versions.new, step) {
            return Err(format!(
                "The run is at {}, which has moved into or out of a loop or a branch.",
                quote(step_id)
            ));
        }
        self.move_in_lane(id, versions, replacement)?;
        self.check_remembered_steps(id, versions)?;
        let thread = self.run.thread(id);
        if matches!(thread.activity, Activity::Parent { .. }) {
            check_same_shape(old_step, step)?;
            self.renumber_results(id, versions)?;
        }
        if !self.run.thread(id).is_done() {
            self.check_nothing_is_redone(id, earlier, versions, old_step, step)?;
        }
        let thread = self.run.thread_mut(id);
        if thread.activity == Activity::Ready && step.digest != old_step.digest {
            // The old step's deadline, or what its model was told, is nothing to the new one.
            thread.attempt = None;
        }
        if replacement.is_some() {
            thread.step.clone_from(step_id);
            thread.write = Write::default();
        }
        Ok(())
    }

    /// A repair may put a step before the one that failed, replace that or remove it. The way that led here then leads to
    /// another step, and the thread goes there. It stays at a write that may have happened, which must be asked about.
    fn replacement_for(&self, id: ThreadId, versions: Versions<'c>, at: &Step) -> Option<&'c String> {
        let thread = self.run.thread(id);
        if thread.activity != Activity::Ready || thread.unconfirmed.is_some() || thread.write.unsure.is_some() {
            return None;
        }
        let next = match thread.lane() {
            Some(lane) if !lane.linked => {
                let (old_list, new_list) = self.lists_of(id, lane, versions)?;
                let before = lane.position.checked_sub(1).and_then(|position| old_list.get(position));
                let position = match before {
                    Some(before) => new_list.iter().position(|listed| listed == before)? + 1,
                    None => 0,
                };
                new_list.get(position).filter(|_| lane.skipped.is_empty())?
            }
            None if thread.visits.is_empty() => &versions.new.entry,
            Some(_) | None => {
                let visited = thread.visits.keys().filter_map(|step_id| versions.old.steps.get(step_id));
                let leads_here = |step: &&Step| step.links().chain(step.detours()).any(|target| *target == at.id);
                let before: Vec<_> = visited.filter(leads_here).collect();
                let is_last = |step: &&&Step| {
                    before.iter().all(|other| other.id == step.id || !versions.old.comes_before(step, other))
                };
                versions.new_target(&before.iter().find(is_last)?.id, at)?
            }
        };
        // A step that has only moved further up must not be left out.
        let steps = versions.new.steps.get(&at.id).zip(versions.new.steps.get(next));
        let has_moved_up = steps.is_some_and(|(at, next)| versions.new.comes_before(at, next));
        (*next != at.id && !has_moved_up && !thread.visits.contains_key(next)).then_some(next)
    }

    /// The old and the new list of the loop's body or the branch that the thread runs.
    fn lists_of(&self, id: ThreadId, lane: &Lane, versions: Versions<'c>) -> Option<(&'c [String], &'c [String])> {
        let container = &self.run.thread(self.run.parent_of(id)).step;
        let list_in = |program: &'c Program| program.steps.get(container)?.lanes().get(lane.index).copied();
        list_in(versions.old).zip(list_in(versions.new))
    }

    fn move_in_lane(&mut self, id: ThreadId, versions: Versions<'c>, replacement: Option<&String>) -> StepResult {
        let thread = self.run.thread(id);
        let Some(lane) = thread.lane().filter(|_| !thread.is_done()) else { return Ok(()) };
        let container = quote(&self.run.thread(self.run.parent_of(id)).step);
        let has_changed = || format!("The run is in {container}, whose list has changed before or at its place there.");
        let (old_list, new_list) = self.lists_of(id, lane, versions).ok_or_else(has_changed)?;
        let position_of = |step_id: &String| new_list.iter().position(|listed| listed == step_id);
        let moved = |position: usize| match old_list.get(..=position) {
            // A list may name a step twice, so a position stays if all before it does.
            Some(start) if new_list.starts_with(start) => Some(position),
            Some(start) => position_of(&start[position]),
            None => None,
        };
        let mut lane = lane.clone();
        lane.position = match replacement.filter(|_| !lane.linked) {
            Some(replacement) => position_of(replacement),
            None => moved(lane.position),
        }
        .ok_or_else(has_changed)?;
        lane.chosen_at = moved(lane.chosen_at).unwrap_or_default();
        if let Some(barrier) = &mut lane.barrier {
            barrier.position = moved(barrier.position).ok_or_else(has_changed)?;
        }
        self.run.thread_mut(id).kind = ThreadKind::Lane(lane);
        Ok(())
    }

    /// The rules that keep writes safe look these steps up again.
    fn check_remembered_steps(&self, id: ThreadId, versions: Versions<'c>) -> StepResult {
        let thread = self.run.thread(id);
        let missed = &thread.missed_approvals;
        let mut remembered =
            missed.refused.keys().chain(missed.bypassed.keys()).chain(missed.stale.keys()).chain(&thread.rewound_from);
        match remembered.find(|step_id| !versions.new.steps.contains_key(*step_id)) {
            Some(gone) => Err(format!("The run was refused or failed at {}, which is gone.", quote(gone))),
            None => Ok(()),
        }
    }

    fn renumber_results(&mut self, id: ThreadId, versions: Versions<'c>) -> StepResult {
        let Some(progress) = self.run.thread(id).loop_progress() else { return Ok(()) };
        let mut numbers = BTreeMap::new();
        for number in self.run.slots.results.keys(progress.gatherer) {
            let key = versions.old.key_with_number(number).unwrap_or_default();
            let new_number = versions.new.number_of_key(key).ok_or_else(|| {
                format!("The run's loop has results under {}, which no step writes any more.", quote(key))
            })?;
            numbers.insert(number, new_number);
        }
        self.run.slots.results.renumber(progress.gatherer, &numbers);
        Ok(())
    }
}

impl<'c> Versions<'c> {
    /// If the step `from` led to `at`, and now leads to one other step instead, returns that.
    fn new_target(self, from: &str, at: &Step) -> Option<&'c String> {
        let targets = |program: &'c Program| -> Option<BTreeSet<_>> {
            let step = program.steps.get(from)?;
            Some(step.links().chain(step.detours()).collect())
        };
        let (old, new) = targets(self.old).zip(targets(self.new))?;
        let mut added = new.difference(&old);
        let is_replaced = old.difference(&new).eq([&&at.id]);
        added.next().filter(|_| is_replaced && added.next().is_none()).copied()
    }
}

/// The threads below a step that is under way rely on these settings.
fn check_same_shape(old: &Step, new: &Step) -> StepResult {
    let passes = |step: &Step| {
        let looping = step.as_loop()?;
        Some((looping.is_for_each(), looping.item_key.clone(), looping.index_key.clone()))
    };
    let is_concurrent = |step: &Step| step.as_loop().map(|looping| looping.is_concurrent());
    let change = if discriminant(&old.action) != discriminant(&new.action) {
        "is of another type now"
    } else if old.lanes().len() != new.lanes().len() {
        "has another number of branches now"
    } else if (old.child_workflow(), old.agent()) != (new.child_workflow(), new.agent()) {
        "runs another workflow or agent now"
    } else if passes(old) != passes(new) {
        "repeats in another way now: by another kind of condition, or with other keys"
    } else if is_concurrent(old) != is_concurrent(new) {
        "has a `concurrency` that was changed from 1 or to 1"
    } else {
        return Ok(());
    };
    Err(format!("The run is in the middle of {}, which {change}.", quote(&old.id)))
}
