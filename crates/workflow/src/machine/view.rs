//! The state as one step sees it: first the items of its loops, then its workflow's keys.
//!
//! A loop's keys keep their values from pass to pass. But a step sees another pass's value only where the program says
//! that it is handed on. Otherwise the key reads as it did before the loop.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use synapse_base::json::Object;

use super::state::{Key, Run, ThreadId, ThreadKind};
use super::transition::{StepResult, Transition};
use crate::format::Step;
use crate::format::steps::{Loop, PassKeys};
use crate::keys::{LAST_ERROR, USER_INPUT};
use crate::template::{Missing, Template};
use crate::text::text_of;
use crate::{Program, State};

pub(super) struct View<'r> {
    run: &'r Run,
    program: &'r Program,
    thread: ThreadId,
    /// The id of the step that reads, if a step does.
    reader: Option<&'r str>,
    /// The current pass of each loop around the thread, outermost first.
    passes: Vec<Pass<'r>>,
}

struct Pass<'r> {
    body: ThreadId,
    is_first: bool,
    keys: &'r PassKeys,
    written: &'r BTreeSet<String>,
    /// The loop is testing its own conditions. They read the latest values, whichever pass wrote them.
    is_over: bool,
}

impl View<'_> {
    /// The depth of the outermost loop that hides the key's latest value.
    fn hidden_by(&self, key: &str) -> Option<usize> {
        self.passes.iter().position(|pass| self.is_hidden_in(pass, key))
    }

    fn is_hidden_in(&self, pass: &Pass<'_>, key: &str) -> bool {
        let Some(early_readers) = pass.keys.get(key) else { return false };
        let is_handed_on =
            if pass.is_over { key != LAST_ERROR } else { self.reader.is_some_and(|id| early_readers.contains(id)) };
        let is_of_another_item = !pass.is_first || self.run.frame(self.thread).left_by_loops.contains(key);
        is_of_another_item && !is_handed_on && !pass.written.contains(key)
    }

    /// A key for which the loop has kept nothing has its declared default.
    fn value_before_loop(&self, depth: usize, key: &str) -> Option<&Value> {
        match self.run.slots.get(self.run.frame_owner(self.thread), Key::BeforeLoop { depth, key }) {
            Some(kept) => kept.get(0),
            None => self.program.state_schema.get(key)?.default.as_ref(),
        }
    }
}

impl State for View<'_> {
    fn get(&self, key: &str) -> Option<&Value> {
        if Key::is_reserved(key) {
            return None;
        }
        let mut owners = self.run.up_to_frame(self.thread);
        let (owner, latest) = owners.find_map(|owner| Some((owner, self.run.slots.get(owner, Key::State(key))?)))?;
        match self.hidden_by(key) {
            // What a loop's body owns is never hidden, because the loop sets its item and index for each pass.
            Some(depth) if !self.run.is_loop_body(owner) => self.value_before_loop(depth, key),
            _ => Some(latest),
        }
    }

    fn entries(&self) -> Vec<(&str, &Value)> {
        let stored = self.run.up_to_frame(self.thread).flat_map(|owner| self.run.slots.state_of(owner));
        let entries: BTreeMap<_, _> = stored.filter_map(|(key, _)| Some((key, self.get(key)?))).collect();
        entries.into_iter().collect()
    }
}

impl Transition<'_, '_> {
    /// The state as the thread's current step sees it.
    pub(super) fn view(&self, id: ThreadId) -> View<'_> {
        let mut passes: Vec<_> = self.run.up_to_frame(id).filter_map(|above| self.current_pass(above)).collect();
        passes.reverse();
        View { run: self.run, program: self.program(id), thread: id, reader: Some(&self.step(id).id), passes }
    }

    /// Returns `None` if the thread is not a loop's body.
    fn current_pass(&self, body: ThreadId) -> Option<Pass<'_>> {
        let number = self.run.pass_of(body)?;
        Some(Pass {
            body,
            is_first: number <= 1,
            keys: &self.step(self.run.parent_of(body)).as_loop()?.pass_keys,
            written: &self.run.thread(body).lane()?.fresh,
            is_over: false,
        })
    }

    /// The state as a loop's conditions see it between two passes of `body`.
    pub(super) fn view_between_passes(&self, body: ThreadId) -> View<'_> {
        let mut view = self.view(body);
        view.reader = Some(&self.step(self.run.parent_of(body)).id);
        if let Some(innermost) = view.passes.last_mut()
            && innermost.body == body
        {
            innermost.is_over = true;
        }
        view
    }

    /// The values of those of the step's `input_keys` that have one, in order.
    pub(super) fn inputs_of(&self, id: ThreadId, step: &Step) -> Object {
        let state = self.view(id);
        let mut inputs = Object::new();
        for key in &step.input_keys {
            if let Some(value) = state.get(key) {
                inputs.entry(key).or_insert_with(|| value.clone());
            }
        }
        if step.sees_keyless_draft {
            inputs.extend(self.keyless_draft(id));
        }
        inputs
    }

    /// The message that started the thread's workflow.
    pub(super) fn workflow_message(&self, id: ThreadId) -> String {
        self.view(id).get(USER_INPUT).map(text_of).unwrap_or_default().into_owned()
    }

    /// Fills in a step's prompt. A step that has none works on the workflow's message.
    pub(super) fn prompt_or_message(&self, id: ThreadId, template: Option<&Template>) -> StepResult<String> {
        match template {
            Some(template) => template.render(&self.view(id), Missing::Empty),
            None => Ok(self.workflow_message(id)),
        }
    }

    /// Keeps the values that each pass is to start with, for a loop that begins on `id`.
    pub(super) fn keep_values_before_loop(&mut self, id: ThreadId, looping: &Loop) -> StepResult {
        let view = View { reader: None, ..self.view(id) };
        let owner = self.run.frame_owner(id);
        let mut kept = Vec::new();
        for key in looping.pass_keys.keys() {
            // What an earlier loop left is the value of one of its items. The value from before that loop still stands.
            if self.run.frame(id).left_by_loops.contains(key) && view.hidden_by(key).is_none() {
                continue;
            }
            let slot = Key::BeforeLoop { depth: view.passes.len(), key };
            let value = view.get(key);
            if value.is_some() || self.run.slots.has(owner, slot) {
                kept.push((slot, value.into_iter().cloned().collect()));
            }
        }
        self.run.slots.put_all(owner, kept)
    }

    pub(super) fn note_keys_left_by_loop(&mut self, id: ThreadId, looping: &Loop) {
        let owner = self.run.frame_owner(id);
        for key in looping.pass_keys.keys() {
            if self.run.slots.has(owner, Key::State(key)) {
                self.run.frame_mut(id).left_by_loops.insert(key.clone());
            }
        }
    }
}

impl Run {
    /// Notes that the current pass of each loop around `id` has written `key`.
    pub(super) fn mark_fresh(&mut self, id: ThreadId, key: &str) {
        self.frame_mut(id).left_by_loops.remove(key);
        for body in self.loop_bodies_around(id) {
            if let ThreadKind::Lane(lane) = &mut self.thread_mut(body).kind {
                lane.fresh.insert(key.into());
            }
        }
    }
}
