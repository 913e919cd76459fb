//! The state as one step sees it: first the items of its loops, then its workflow's keys.
//!
//! A loop's keys keep their values from pass to pass. But a step sees another pass's value only where the program says
//! that it is handed on. Otherwise the key reads as it did before the loop.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{CONDITION_WORK_BYTES, SMALL_RUN_WORK_BYTES};

use super::burst::{Burst, StepResult};
use super::state::{Key, Run, ThreadId, ThreadKind};
use crate::format::Step;
use crate::format::steps::{Loop, PassKeys};
use crate::keys::{LAST_ERROR, MESSAGE_KEYS, USER_INPUT};
use crate::state::ParsedTexts;
use crate::{Program, State, work};

pub(super) struct View<'r> {
    run: &'r Run,
    program: &'r Program,
    thread: ThreadId,
    /// The id of the step that reads, if a step does.
    reader: Option<&'r str>,
    /// The current pass of each loop around the thread, outermost first.
    passes: Vec<CurrentPass<'r>>,
    work: &'r Cell<usize>,
    /// The burst's work when the view was made.
    work_before: usize,
    parsed: ParsedTexts,
}

struct CurrentPass<'r> {
    body: ThreadId,
    /// No other pass of the loop has written where this one reads.
    is_first: bool,
    keys: &'r PassKeys,
    written: &'r BTreeSet<String>,
    /// The loop is testing its own conditions. They read the latest values, whichever pass wrote them.
    is_over: bool,
}

impl View<'_> {
    /// The depth of the outermost loop that hides the key's latest value, which `owner` has.
    fn hidden_by(&self, key: &str, owner: ThreadId) -> Option<usize> {
        // A concurrent pass owns what was written in it, so only a loop inside that pass can hide it. A thread is
        // always younger than those above it.
        let scope_owner = self.run.scope_owner(owner);
        self.passes.iter().position(|pass| pass.body > scope_owner && self.is_hidden_in(pass, key))
    }

    fn is_hidden_in(&self, pass: &CurrentPass<'_>, key: &str) -> bool {
        let Some(early_readers) = pass.keys.get(key) else { return false };
        let is_handed_on =
            if pass.is_over { key != LAST_ERROR } else { self.reader.is_some_and(|id| early_readers.contains(id)) };
        let is_of_another_item = !pass.is_first || self.run.is_left_by_a_loop(self.thread, key);
        is_of_another_item && !is_handed_on && !pass.written.contains(key)
    }

    /// A key for which the loop has kept nothing has its declared default.
    fn value_before_loop(&self, depth: usize, key: &str) -> Option<&Value> {
        let owner = self.run.scope_owner(self.run.parent_of(self.passes[depth].body));
        match self.run.slots.get(owner, Key::BeforeLoop { depth, key }) {
            Some(kept) => kept.get(0),
            None => self.program.state_schema.get(key)?.default.as_ref(),
        }
    }

    /// In a loop, what is parsed stays with its value, for the passes to come. Elsewhere it would only take up memory.
    fn parsed_texts_kept_with(&self, key: &str) -> Option<&ParsedTexts> {
        self.run.ancestry(self.thread).find(|above| self.run.is_loop_body(*above))?;
        let (owner, name) = self.slot_of(key)?;
        self.run.slots.parsed_texts(owner, Key::State(name))
    }

    /// The owner and the name of the slot whose value the key has. A default, or a value from before a loop, has none.
    fn slot_of<'k>(&self, key: &'k str) -> Option<(ThreadId, &'k str)> {
        let value = self.get(key)?;
        let slots = &self.run.slots;
        let mut places = self.run.ancestry(self.thread).flat_map(|owner| [(owner, key), (owner, USER_INPUT)]);
        places.find(|(owner, name)| slots.get(*owner, Key::State(name)).is_some_and(|held| std::ptr::eq(held, value)))
    }
}

impl State for View<'_> {
    fn get(&self, key: &str) -> Option<&Value> {
        if Key::is_reserved(key) {
            return None;
        }
        let Some(owner) = self.run.owner_of(self.thread, key) else {
            return if MESSAGE_KEYS.contains(&key) { self.run.inherited_message(self.thread) } else { None };
        };
        // What the body of a loop in turn owns is never hidden, because the loop sets its item and index for each pass.
        let may_be_hidden = !self.run.is_loop_body(owner) || self.run.thread(owner).is_concurrent_pass();
        match self.hidden_by(key, owner) {
            Some(depth) if may_be_hidden => self.value_before_loop(depth, key),
            _ => self.run.slots.get(owner, Key::State(key)),
        }
    }

    fn entries(&self) -> Vec<(&str, &Value)> {
        let stored = self.run.up_to_frame(self.thread).flat_map(|owner| self.run.slots.state_keys(owner));
        let keys = stored.chain(MESSAGE_KEYS);
        let entries: BTreeMap<_, _> = keys.filter_map(|key| Some((key, self.get(key)?))).collect();
        entries.into_iter().collect()
    }

    fn shared(&self, key: &str) -> Option<Arc<Value>> {
        let (owner, name) = self.slot_of(key)?;
        self.run.slots.shared(owner, Key::State(name))
    }

    fn json_in(&self, key: &str, text: &str) -> Option<Arc<Value>> {
        self.parsed_texts_kept_with(key).unwrap_or(&self.parsed).json_in(text, self)
    }

    fn is_left_out(&self, object: &Object, field: &str) -> bool {
        self.program.is_left_out(object, field)
    }

    fn count_work(&self, units: usize) {
        self.work.update(|work| work + units);
    }

    fn work_for_a_condition(&self) -> usize {
        if self.run.is_small() { SMALL_RUN_WORK_BYTES } else { CONDITION_WORK_BYTES }
    }

    fn work_for_a_template(&self) -> usize {
        self.work_for_a_condition().saturating_sub(self.work.get() - self.work_before)
    }
}

impl Burst<'_, '_> {
    /// The state as the thread's current step sees it.
    pub(super) fn view(&self, id: ThreadId) -> View<'_> {
        let mut passes: Vec<_> = self.run.up_to_frame(id).filter_map(|above| self.current_pass(above)).collect();
        passes.reverse();
        View {
            run: self.run,
            program: self.program(id),
            thread: id,
            reader: Some(&self.step(id).id),
            passes,
            work: &self.work,
            work_before: self.work.get(),
            parsed: ParsedTexts::default(),
        }
    }

    /// Returns `None` if the thread is not a loop's body.
    fn current_pass(&self, body: ThreadId) -> Option<CurrentPass<'_>> {
        let number = self.run.pass_of(body)?;
        Some(CurrentPass {
            body,
            is_first: number <= 1 || self.run.thread(body).is_concurrent_pass(),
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
        // Most steps copy their inputs, but some parse them.
        self.count_work(json::byte_size(&inputs) * work::PARSED_BYTE);
        inputs
    }

    /// Keeps the values that each pass is to start with, for a loop that begins on `id`.
    pub(super) fn keep_values_before_loop(&mut self, id: ThreadId, looping: &Loop) -> StepResult {
        let view = View { reader: None, ..self.view(id) };
        let owner = self.run.scope_owner(id);
        let mut kept = Vec::new();
        for key in looping.pass_keys.keys() {
            // What an earlier loop left is the value of one of its items. The value from before that loop still stands.
            if self.run.thread(owner).left_by_loops.contains(key) && view.hidden_by(key, owner).is_none() {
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
        let owner = self.run.scope_owner(id);
        for key in looping.pass_keys.keys() {
            if self.run.slots.has(owner, Key::State(key)) {
                self.run.thread_mut(owner).left_by_loops.insert(key.clone());
            }
        }
    }
}

impl Run {
    /// Notes that the current pass of each loop around `id` has written `key`.
    pub(super) fn mark_fresh(&mut self, id: ThreadId, key: &str) {
        self.scope_mut(id).left_by_loops.remove(key);
        for body in self.loop_bodies_in_scope(id) {
            if let ThreadKind::Lane(lane) = &mut self.thread_mut(body).kind {
                lane.fresh.insert(key.into());
            }
        }
    }
}
