//! The state as one step sees it: its loops' items first, then its workflow's keys.
//!
//! A loop's keys keep their values from pass to pass, but a step sees another pass's value only where the plan says that
//! it is handed on. Otherwise the key reads as it did before the loop.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use synapse_base::json::Object;

use super::Run;
use super::thread::{HIDDEN, Role, ThreadId};
use super::turn::{StepResult, Turn};
use crate::format::carried::{LAST_ERROR, PassKeys};
use crate::format::{Action, Loop};
use crate::{Program, State};

/// Where a workflow keeps the value that `key` had before a loop, as a list of that value or of none. `depth` counts the
/// loops around that loop.
fn before_key(depth: usize, key: &str) -> String {
    format!("_/before/{depth}/{key}")
}

pub(super) struct View<'r> {
    run: &'r Run,
    plan: &'r Program,
    thread: ThreadId,
    /// The id of the step that reads, if one does.
    reader: Option<&'r str>,
    /// The loops around it, outermost first.
    passes: Vec<Pass<'r>>,
}

struct Pass<'r> {
    body: ThreadId,
    is_first: bool,
    keys: &'r PassKeys,
    written: &'r BTreeSet<String>,
    /// The loop's own conditions read the latest values, whichever pass wrote them.
    is_over: bool,
}

impl View<'_> {
    /// The depth of the outermost loop that hides the key's latest value.
    fn hidden_by(&self, key: &str) -> Option<usize> {
        self.passes.iter().position(|pass| {
            let Some(early_readers) = pass.keys.get(key) else { return false };
            let is_handed_on = match pass.is_over {
                true => key != LAST_ERROR,
                false => self.reader.is_some_and(|id| early_readers.contains(id)),
            };
            let is_another_items = !pass.is_first || self.run.scope(self.thread).left_by_loops.contains(key);
            is_another_items && !is_handed_on && !pass.written.contains(key)
        })
    }
}

impl State for View<'_> {
    fn get(&self, key: &str) -> Option<&Value> {
        if key.starts_with(HIDDEN) {
            return None;
        }
        let slots = &self.run.slots;
        let (owner, value) = self.run.chain(self.thread).find_map(|owner| Some((owner, slots.get(owner, key)?)))?;
        // A loop sets its own item and index afresh for each pass.
        match self.hidden_by(key).filter(|_| self.run.pass_of(owner).is_none()) {
            Some(depth) => match slots.get(self.run.scope_id(self.thread), &before_key(depth, key)) {
                Some(kept) => kept.get(0),
                // A loop that snapshot 1 saved has kept nothing.
                None => self.plan.state_schema.get(key)?.default.as_ref(),
            },
            None => Some(value),
        }
    }

    fn entries(&self) -> Vec<(&str, &Value)> {
        let keys = self.run.chain(self.thread).flat_map(|owner| self.run.slots.of(owner)).map(|(key, _)| key);
        let entries: BTreeMap<_, _> = keys.filter_map(|key| Some((key, self.get(key)?))).collect();
        entries.into_iter().collect()
    }
}

impl Turn<'_, '_> {
    /// For the step that the thread is at.
    pub(super) fn view(&self, id: ThreadId) -> View<'_> {
        let mut passes = Vec::new();
        for body in self.run.chain(id).filter(|above| self.run.pass_of(*above).is_some()) {
            let container = &self.step(self.run.parent_of(body)).action;
            if let (Action::Loop(looping), Role::Lane(lane)) = (container, &self.run.thread(body).role) {
                let is_first = self.run.pass_of(body) <= Some(1);
                passes
                    .insert(0, Pass { body, is_first, keys: &looping.pass_keys, written: &lane.fresh, is_over: false });
            }
        }
        View { run: self.run, plan: self.plan(id), thread: id, reader: Some(&self.step(id).id), passes }
    }

    /// For the conditions that a loop tests between two passes of `body`.
    pub(super) fn view_between_passes(&self, body: ThreadId) -> View<'_> {
        let mut view = self.view(body);
        view.reader = Some(&self.step(self.run.parent_of(body)).id);
        if let Some(own) = view.passes.last_mut().filter(|pass| pass.body == body) {
            own.is_over = true;
        }
        view
    }

    /// Keeps the values that each pass of a loop which starts on `id` is to start with.
    pub(super) fn keep_values_before(&mut self, id: ThreadId, looping: &Loop) -> StepResult {
        let view = View { reader: None, ..self.view(id) };
        let scope = self.run.scope_id(id);
        let mut kept = Object::new();
        for key in looping.pass_keys.keys() {
            // What an earlier loop left is one of its items' values. The value from before that loop still stands.
            if self.run.scope(id).left_by_loops.contains(key) && view.hidden_by(key).is_none() {
                continue;
            }
            let slot = before_key(view.passes.len(), key);
            let value = view.get(key);
            if value.is_some() || self.run.slots.get(scope, &slot).is_some() {
                kept.insert(slot, value.into_iter().cloned().collect());
            }
        }
        self.run.slots.put_all(scope, kept)
    }

    pub(super) fn note_end_of_loop(&mut self, id: ThreadId, looping: &Loop) {
        let scope = self.run.scope_id(id);
        let left: Vec<_> = looping.pass_keys.keys().filter(|key| self.run.slots.get(scope, key).is_some()).collect();
        self.run.scope_mut(id).left_by_loops.extend(left.into_iter().cloned());
    }
}

impl Run {
    /// Notes that the current pass of each loop around `id` has written `key`.
    pub(super) fn mark_fresh(&mut self, id: ThreadId, key: &str) {
        self.scope_mut(id).left_by_loops.remove(key);
        let bodies: Vec<_> = self.chain(id).filter(|above| self.pass_of(*above).is_some()).collect();
        for body in bodies {
            if let Role::Lane(lane) = &mut self.thread_mut(body).role {
                lane.fresh.insert(key.into());
            }
        }
    }
}
