//! Corrects the values of a stopped run.

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::{quote, suggest};
use synapse_base::{Code, Error, Result, refuse};

use crate::keys::{self, HUMAN_RESPONSE};
use crate::machine::burst::Burst;
use crate::machine::context::Context;
use crate::machine::state::{Halt, Key, ROOT, ThreadId};

/// The history keeps this much of a value before and after its correction.
const SHOWN_BYTES: usize = 1_000;

impl<'c> Burst<'_, 'c> {
    /// Returns each key with its old and its new value.
    pub(super) fn patch_state(&mut self, earlier: Context<'c>, patch: &Object) -> Result<Object> {
        self.run.slots.check_room(json::byte_size(patch)).map_err(|why| Error::new(Code::LimitExceeded, why))?;
        let mut corrections = Object::new();
        for (key, value) in patch {
            let places = self.places_to_correct(earlier, key)?;
            let old = self.run.owner_of(places[0], key).and_then(|owner| self.run.slots.get(owner, Key::State(key)));
            let shown = json::start_of::<SHOWN_BYTES>;
            corrections.insert(key.clone(), json!({"from": old.map(shown), "to": shown(value)}));
            for id in places {
                let value = self.accepted(id, key, value)?;
                self.apply_correction(id, key, &value);
            }
        }
        Ok(corrections)
    }

    /// A key is corrected as the failed step sees it, and in each workflow above that has it too. So a pass of a loop
    /// gets its own value corrected, and a child its copy of an input. Returns at least one thread.
    fn places_to_correct(&self, earlier: Context<'c>, key: &str) -> Result<Vec<ThreadId>> {
        if let Some(fault) = keys::key_fault(key) {
            refuse!(InvalidArguments, "A key of `state_patch` {fault}. Nothing was changed.");
        }
        let failed = match self.run.control.halt {
            Some(Halt::Failed { thread, .. }) => self.run.step_owner(thread),
            Some(Halt::Cancelled) | None => ROOT,
        };
        let calling_step =
            |id: &ThreadId| Some(self.run.step_owner(self.run.thread(self.run.frame_owner(*id)).parent?));
        let in_each_workflow: Vec<_> = std::iter::successors(Some(failed), calling_step).collect();
        let is_an_answer = |id: &ThreadId| {
            earlier.programs[&self.run.frame(*id).workflow_id].writers_of(key).any(|step| step.is_human())
        };
        if key == HUMAN_RESPONSE || in_each_workflow.iter().any(is_an_answer) {
            refuse!(
                InvalidArguments,
                "{} is a person's answer, which nobody can correct. Nothing was changed.",
                quote(key)
            );
        }
        let has_it = |id: &ThreadId| self.run.owner_of(*id, key).is_some();
        let mut places: Vec<_> = in_each_workflow.iter().copied().filter(has_it).collect();
        if places.is_empty() {
            let knows_it =
                |id: &ThreadId| self.program(*id).state_schema.get(key).is_some() || self.program(*id).may_read(key);
            places.extend(in_each_workflow.iter().copied().find(knows_it));
        }
        if places.is_empty() {
            let hint = suggest(key, self.run.up_to_frame(failed).flat_map(|id| self.run.slots.state_keys(id)));
            refuse!(
                InvalidArguments,
                "The state has no key {}, and no step reads one.{hint} `state_patch` gives whole values by their keys. \
                 Nothing was changed.",
                quote(key)
            );
        }
        Ok(places.into_iter().map(|id| self.thread_that_writes(id, key)).collect())
    }

    /// A value that no step of the loop or branch writes is corrected where it is, and so for all passes.
    fn thread_that_writes(&self, id: ThreadId, key: &str) -> ThreadId {
        let program = self.program(id);
        let is_written_here = |above: &ThreadId| {
            let Some(container) = self.run.thread(*above).lane().map(|_| self.step(self.run.parent_of(*above))) else {
                return true;
            };
            self.run.slots.has(*above, Key::State(key))
                || program.writers_of(key).any(|writer| program.is_inside(writer, container))
        };
        self.run.up_to_frame(id).find(is_written_here).unwrap_or(id)
    }

    fn accepted(&self, id: ThreadId, key: &str, value: &Value) -> Result<Value> {
        if json::deeper_than(value, JSON_DEPTH) {
            refuse!(LimitExceeded, "{} nests deeper than the limit of {JSON_DEPTH} levels.", quote(key));
        }
        // In a loop's body, a key that is declared as a list holds one entry of that list.
        let is_one_of_a_list = self.run.is_loop_body(id) && self.program(id).writers_of(key).next().is_some();
        let Some(entry) = self.program(id).state_schema.get(key).filter(|_| !value.is_null() && !is_one_of_a_list)
        else {
            return Ok(value.clone());
        };
        entry.accept(value.clone()).map_err(|problem| {
            Error::new(
                Code::InvalidArguments,
                format!("In `state_patch`, {} {problem}. Nothing was changed.", quote(key)),
            )
        })
    }

    /// Gives each workflow at work the defaults of the keys that its new version declares.
    pub(super) fn add_new_inputs(&mut self, earlier: Context<'c>) -> Result<()> {
        for id in self.run.threads_where(|thread| thread.frame().is_some()).collect::<Vec<_>>() {
            let old = &earlier.programs[&self.run.frame(id).workflow_id];
            for (key, entry) in self.program(id).state_schema.entries() {
                if old.state_schema.get(key).is_some() || self.run.slots.has(id, Key::State(key)) {
                    continue;
                }
                match &entry.default {
                    Some(default) => self.run.slots.put(id, Key::State(key), default.clone()),
                    None if entry.required => {
                        refuse!(InvalidArguments, "The new version requires {}. Give it in `state_patch`.", quote(key))
                    }
                    None => {}
                }
            }
        }
        Ok(())
    }
}
