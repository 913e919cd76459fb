//! Takes back the approvals that a repair has made stale.
//!
//! An approval is stale if what it showed has changed, or a write behind it. The writes that it no longer stands for
//! are then shown to a person as they would be sent. Nothing is done again.

use std::collections::{BTreeSet, HashMap};

use synapse_base::json::Object;
use synapse_base::words::quote;

use super::fit::Versions;
use crate::Program;
use crate::format::agent::Kind;
use crate::format::{Action, Step};
use crate::keys::USER_INPUT;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::context::Context;
use crate::machine::protocol::Repair;
use crate::machine::state::{Activity, ThreadId, ThreadKind};

/// Changes are looked for this many children and agents deep. Anything deeper counts as changed.
const COMPARED_LEVELS: usize = 4;
const NAMED_CHANGES: usize = 5;

/// The steps that may do something else than they would have, and the state keys that may then have other values.
#[derive(Default)]
struct Affected<'c> {
    steps: BTreeSet<&'c str>,
    keys: BTreeSet<String>,
}

impl<'c> Affected<'c> {
    fn reaches(&self, step: &Step) -> bool {
        let sees_the_message = step.is_shown_the_message() && self.keys.contains(USER_INPUT);
        sees_the_message || (step.reads.any_key && !self.keys.is_empty()) || !step.reads.keys.is_disjoint(&self.keys)
    }

    /// Adds those of `steps` that have changed, and all that read from those or from `self.keys`.
    fn spread(mut self, steps: &[&'c Step], has_changed: impl Fn(&Step) -> bool) -> Self {
        let mut next: Vec<_> = steps.iter().copied().filter(|step| has_changed(step)).collect();
        loop {
            for step in next {
                self.steps.insert(&step.id);
                self.keys.extend(step.output_key.clone());
                self.keys.extend(step.as_loop().map(|looping| looping.item_key.clone()));
            }
            next = steps.iter().copied().filter(|step| !self.steps.contains(&*step.id) && self.reaches(step)).collect();
            if next.is_empty() {
                return self;
            }
        }
    }
}

/// What a repair means for the threads that are at one step.
struct Changes<'c> {
    /// The writes ahead that may be others than the old version would have made.
    writes: Vec<&'c Step>,
    /// This also counts the steps that are behind, as if they ran again.
    anywhere: Affected<'c>,
}

/// Why a guard no longer stands for a yes.
enum Staleness {
    /// What the person was shown has changed.
    Shown,
    /// The run has gone round the guard, but with the new version or the corrected values it might not have.
    WentRound,
    /// The writes in the steps with these ids may have changed.
    Writes(Vec<String>),
}

impl Staleness {
    fn words(&self) -> &'static str {
        match self {
            Self::Shown => "it no longer has what was shown at",
            Self::WentRound => "it might now have needed the approval",
            Self::Writes(_) => "what it sends may not be what was approved at",
        }
    }
}

impl<'c> Burst<'_, 'c> {
    /// Returns a sentence about the first approval that it has taken back.
    pub(super) fn take_back_stale_approvals(
        &mut self,
        earlier: Context<'c>,
        repair: &Repair,
    ) -> StepResult<Option<String>> {
        let patch = &repair.state_patch;
        let corrected = patch.keys().map(|key| format!("the value of {}", quote(key)));
        let changed =
            repair.new_versions.iter().cloned().chain(corrected).take(NAMED_CHANGES).collect::<Vec<_>>().join("; ");
        let mut first = None;
        let mut changes_by_step = HashMap::new();
        for id in self.run.control.threads.keys().copied().collect::<Vec<_>>() {
            self.take_back_approval_of_call(id, earlier);
            if self.run.thread(id).belongs_to_an_agent() || self.run.thread(id).is_done() {
                continue;
            }
            let versions = self.versions(earlier, id)?;
            let step = self.step(id);
            let changes = changes_by_step
                .entry((self.run.frame(id).workflow_id.clone(), &step.id))
                .or_insert_with(|| self.changes_at(step, versions, earlier, patch));
            for (guard, approval, change) in self.stale_guards(id, versions, changes, patch)? {
                let why = format!("The run was repaired ({changed}), and {} \"{}\".", change.words(), approval.name);
                first.get_or_insert_with(|| why.clone());
                let missed = &mut self.run.thread_mut(id).missed_approvals;
                match change {
                    Staleness::Shown | Staleness::WentRound => {
                        _ = missed.bypassed.entry(guard.id.clone()).or_insert(why)
                    }
                    Staleness::Writes(steps) => {
                        let yes = missed.stale.entry(guard.id.clone()).or_default();
                        yes.why = why;
                        yes.steps.extend(steps);
                    }
                }
            }
        }
        Ok(first)
    }

    /// A yes to a held call names the tool and the arguments, but not what the tool does with them.
    fn take_back_approval_of_call(&mut self, id: ThreadId, earlier: Context<'c>) {
        let call = self.current_tool_call(id);
        if call.is_some_and(|call| self.context.resources.tool_has_changed(&call.tool, earlier.resources)) {
            let thread = self.run.thread_mut(id);
            thread.write.approved = None;
            if let ThreadKind::ToolCall(call) = &mut thread.kind {
                call.decided_by = None;
            }
        }
    }

    fn changes_at(&self, at: &'c Step, versions: Versions<'c>, earlier: Context<'c>, patch: &Object) -> Changes<'c> {
        let Versions { old, new } = versions;
        let ahead = new.steps_with_ids(new.steps_ahead(at));
        let was_ahead = old.steps.get(&at.id).map(|at| old.steps_with_ids(old.steps_ahead(at))).unwrap_or_default();
        let dropped: Vec<_> = was_ahead.iter().filter(|was| ahead.iter().all(|step| step.id != was.id)).collect();
        let has_changed = |step: &Step| self.has_changed(step, old.steps.get(&step.id), earlier, COMPARED_LEVELS);

        let patched = || Affected { keys: patch.keys().cloned().collect(), ..Affected::default() };
        let mut affected = patched();
        affected.keys.extend(dropped.iter().filter_map(|step| step.output_key.clone()));
        let is_new_here = |step: &Step| was_ahead.iter().all(|was| was.id != step.id);
        let mut affected = affected
            .spread(&ahead, |step| {
                is_new_here(step) || has_changed(step) || step.choices() != old.steps[&step.id].choices()
            })
            .steps;
        // A step that decides on the way to a write has a part in it too.
        for step in &ahead {
            if step.decides() && affected.contains(&*step.id) {
                affected.extend(new.steps_ahead(step));
            }
        }
        for step in dropped.iter().filter(|step| step.decides() || step.is_human()) {
            affected.extend(old.steps_ahead(step));
        }
        let is_an_affected_write = |step: &&Step| self.may_write(step) && affected.contains(&*step.id);
        Changes {
            writes: ahead.into_iter().filter(is_an_affected_write).collect(),
            anywhere: patched().spread(&new.steps().collect::<Vec<_>>(), has_changed),
        }
    }

    /// Whether `step`, or anything that it calls, is not as it was.
    fn has_changed(&self, step: &Step, old: Option<&Step>, earlier: Context<'c>, levels_left: usize) -> bool {
        if old.is_none_or(|old| old.digest != step.digest) {
            return true;
        }
        let resources = self.context.resources;
        step.tool().is_some_and(|tool| resources.tool_has_changed(tool, earlier.resources))
            || step.child_workflow().is_some_and(|child| self.workflow_has_changed(child, earlier, levels_left))
            || step.agent().is_some_and(|agent| self.agent_has_changed(agent, earlier, levels_left))
    }

    fn workflow_has_changed(&self, workflow_id: &str, earlier: Context<'c>, levels_left: usize) -> bool {
        let versions = earlier.programs.get(workflow_id).zip(self.context.programs.get(workflow_id));
        let (Some((old, new)), Some(levels_left)) = (versions, levels_left.checked_sub(1)) else { return true };
        let is_linked_anew = |step: &Step| !step.named_steps().eq(old.steps[&step.id].named_steps());
        old.entry != new.entry
            || new.steps().any(|step| {
                self.has_changed(step, old.steps.get(&step.id), earlier, levels_left) || is_linked_anew(step)
            })
    }

    fn agent_has_changed(&self, agent_id: &str, earlier: Context<'c>, levels_left: usize) -> bool {
        let resources = self.context.resources;
        let versions = earlier.resources.agents.get(agent_id).zip(resources.agents.get(agent_id));
        let (Some((old, new)), Some(levels_left)) = (versions, levels_left.checked_sub(1)) else { return true };
        old.version != new.version
            || new.tools.iter().any(|tool| resources.tool_has_changed(tool, earlier.resources))
            || new.delegates.iter().any(|member| self.agent_has_changed(member, earlier, levels_left))
            || matches!(&new.agent.kind, Kind::Orchestrator { workflow_id } if self.workflow_has_changed(workflow_id, earlier, levels_left))
    }

    /// Returns the guards in the thread's own lane that no longer stand for a yes, each with its approval.
    fn stale_guards(
        &self,
        id: ThreadId,
        versions: Versions<'c>,
        changes: &Changes<'c>,
        patch: &Object,
    ) -> StepResult<Vec<(&'c Step, &'c Step, Staleness)>> {
        let Versions { old, new } = versions;
        let thread = self.run.thread(id);
        let at = self.step(id);
        let given = thread.visits.keys().filter_map(|step_id| old.steps.get(step_id)).filter(|step| step.is_approval());
        for approval in given {
            let guards = |guard: &Step| {
                guard.is_approval() && changes.writes.iter().any(|write| new.is_guarded_by(write, guard))
            };
            let guarded = changes
                .writes
                .iter()
                .filter_map(|write| old.steps.get(&write.id))
                .any(|write| old.is_guarded_by(write, approval));
            if guarded && !new.steps.get(&approval.id).is_some_and(guards) {
                return Err(format!(
                    "A write that was approved at {} has changed, and is no longer behind that approval.",
                    quote(&approval.id)
                ));
            }
        }
        let ahead = new.steps_ahead(at);
        let is_in_this_lane = |step: &&Step| {
            new.containers_of(step).map(|around| &around.id).eq(new.containers_of(at).map(|around| &around.id))
        };
        let mut stale = Vec::new();
        for guard in new.steps().filter(is_in_this_lane) {
            let Some(approval) = self.approval_of(new, guard) else { continue };
            let is_under_way = guard.id == at.id && matches!(thread.activity, Activity::Parent { .. });
            let change = if thread.visits.contains_key(&guard.id) || is_under_way {
                change_after_a_yes(guard, approval, versions, changes, patch)
            } else if ahead.contains(&*guard.id) {
                None
            } else {
                change_after_going_round(guard, versions, changes)
            };
            stale.extend(change.map(|change| (guard, approval, change)));
        }
        Ok(stale)
    }
}

fn change_after_a_yes(
    guard: &Step,
    approval: &Step,
    versions: Versions<'_>,
    changes: &Changes<'_>,
    patch: &Object,
) -> Option<Staleness> {
    let is_reworded = versions.old.steps.get(&approval.id).is_some_and(|old| old.digest != approval.digest);
    let inside = versions.new.steps().filter(|step| step.id == guard.id || versions.new.is_inside(step, guard));
    let reads_a_correction = |step: &Step| patch.keys().any(|key| step.reads.names(key));
    if is_reworded
        || inside
            .filter(|step| step.is_approval() || matches!(step.action, Action::Workflow(_)))
            .any(reads_a_correction)
    {
        return Some(Staleness::Shown);
    }
    let behind_it = changes.writes.iter().filter(|write| versions.new.is_guarded_by(write, guard));
    let steps: Vec<_> = behind_it.map(|write| write.id.clone()).collect();
    (!steps.is_empty()).then_some(Staleness::Writes(steps))
}

fn change_after_going_round(guard: &Step, versions: Versions<'_>, changes: &Changes<'_>) -> Option<Staleness> {
    let Versions { old, new } = versions;
    let ways_to_the_guard = |program: &Program, step_id: &str| -> Option<Vec<bool>> {
        let leads_there = |link| program.reach([link], |_| false).contains(&*guard.id);
        Some(program.steps.get(step_id)?.links().map(leads_there).collect())
    };
    let decides_anew = |step: &Step| {
        changes.anywhere.steps.contains(&*step.id)
            || ways_to_the_guard(old, &step.id) != ways_to_the_guard(new, &step.id)
    };
    let mut choices_before = new.steps().filter(|step| step.decides() && new.comes_before(step, guard));
    let is_new = old.steps.get(&guard.id).is_none_or(|old| old.is_approval() != guard.is_approval());
    (is_new || choices_before.any(decides_anew)).then_some(Staleness::WentRound)
}
