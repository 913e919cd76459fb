//! The state as one step sees it: its loops' items first, then its workflow's keys.
//!
//! A loop's keys keep their values from pass to pass, but a step sees another pass's value only where the plan says that
//! it is handed on. Otherwise the key reads as it did before the loop.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use synapse_base::json::Object;

use super::Run;
use super::thread::{HIDDEN, Role, ThreadId};
use super::turn::Turn;
use crate::State;
use crate::format::carried::{LAST_ERROR, PassKeys};
use crate::format::{Action, Loop};

/// Starts the key under which a loop's body keeps a value from before the loop.
const BEFORE_THE_LOOP: &str = "_/before/";

pub(super) struct View<'r> {
    run: &'r Run,
    thread: ThreadId,
    /// The id of the step that reads, if one does.
    reader: Option<&'r str>,
    /// The loops around it that are past their first pass, outermost first.
    passes: Vec<Pass<'r>>,
}

struct Pass<'r> {
    body: ThreadId,
    keys: &'r PassKeys,
    written: &'r BTreeSet<String>,
    /// The loop's own conditions read the latest values, whichever pass wrote them.
    is_over: bool,
}

impl Pass<'_> {
    fn hides(&self, key: &str, reader: Option<&str>) -> bool {
        let Some(early_readers) = self.keys.get(key) else { return false };
        let is_handed_on =
            if self.is_over { key != LAST_ERROR } else { reader.is_some_and(|id| early_readers.contains(id)) };
        !is_handed_on && !self.written.contains(key)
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
        let is_a_loops_own = self.run.pass_of(owner).is_some();
        match self.passes.iter().find(|pass| !is_a_loops_own && pass.hides(key, self.reader)) {
            Some(pass) => slots.get(pass.body, &format!("{BEFORE_THE_LOOP}{key}")),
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
        for body in self.run.chain(id).filter(|above| self.run.pass_of(*above) > Some(1)) {
            let container = &self.step(self.run.parent_of(body)).action;
            if let (Action::Loop(looping), Role::Lane(lane)) = (container, &self.run.thread(body).role) {
                passes.insert(0, Pass { body, keys: &looping.pass_keys, written: &lane.fresh, is_over: false });
            }
        }
        View { run: self.run, thread: id, reader: Some(&self.step(id).id), passes }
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

    /// What the body of a loop that starts on `id` must keep, so that each pass starts as the first does.
    pub(super) fn values_before(&self, id: ThreadId, looping: &Loop) -> Object {
        let view = View { reader: None, ..self.view(id) };
        let kept = |key: &String| Some((format!("{BEFORE_THE_LOOP}{key}"), view.get(key)?.clone()));
        looping.pass_keys.keys().filter_map(kept).collect()
    }
}

impl Run {
    /// Notes that the current pass of each loop around `id` has written `key`.
    pub(super) fn mark_fresh(&mut self, id: ThreadId, key: &str) {
        let bodies: Vec<_> = self.chain(id).filter(|above| self.pass_of(*above).is_some()).collect();
        for body in bodies {
            if let Role::Lane(lane) = &mut self.thread_mut(body).role {
                lane.fresh.insert(key.into());
            }
        }
    }
}
