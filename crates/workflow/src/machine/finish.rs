//! Finishes a step: writes its result into the state, records it, and moves its thread on.

use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::quote;

use super::exit::Exit;
use super::protocol::Record;
use super::state::{Key, ThreadId};
use super::transition::{StepResult, Transition};
use crate::format::Step;
use crate::format::state_schema::Type;
use crate::keys::Decision;

/// How a step ended.
#[derive(Default)]
pub(super) struct Finish {
    pub(super) output: Option<Value>,
    pub(super) exit: Exit,
    pub(super) warning: Option<String>,
    pub(super) reasoning: Option<String>,
    pub(super) answered_by: Option<String>,
}

impl Finish {
    pub(super) fn with(output: impl Into<Value>) -> Self {
        Self { output: Some(output.into()), ..Self::default() }
    }
}

impl Transition<'_, '_> {
    /// After an error nothing was written, so the step can be tried again.
    pub(super) fn finish(&mut self, id: ThreadId, mut finish: Finish) -> StepResult {
        let step = self.step(id);
        let mut output_key = None;
        if let Some(output) = &mut finish.output {
            if let Some(key) = &step.output_key {
                if let Some(warning) = self.convert_to_declared_type(id, key, output)? {
                    finish.warning = Some(warning);
                }
                self.write_output(id, step, key, output)?;
                output_key = Some(key.clone());
            } else if step.is_keyless_draft {
                self.remember_draft(id, step, output)?;
            }
        }
        let Finish { output, exit, warning, reasoning, answered_by } = finish;
        let record = Record { output_key, warning, reasoning, answered_by, ..self.end_attempt(id) }.with_output(output);
        self.bytes_written += record.output_cut_from_bytes.unwrap_or_default();
        self.outcome.records.push(record);
        self.leave(id, step, exit);
        Ok(())
    }

    /// Returns a warning if the value does not match its type, and the workflow allows that.
    fn convert_to_declared_type(&self, id: ThreadId, key: &str, value: &mut Value) -> StepResult<Option<String>> {
        let program = self.program(id);
        let Some(entry) = program.state_schema.get(key) else { return Ok(None) };
        // The key of a step in a loop's body is a list only once the loop is over.
        let is_one_of_a_list = entry.kind == Some(Type::List) && self.run.is_loop_body(id) && !value.is_array();
        if value.is_null() || is_one_of_a_list {
            return Ok(None);
        }
        match entry.accept(value.clone()) {
            Ok(converted) => {
                *value = converted;
                Ok(None)
            }
            Err(problem) if program.strict_state_types => Err(format!("By `state_schema`, {} {problem}.", quote(key))),
            Err(problem) => Ok(Some(format!("By `state_schema`, {} {problem}; it was kept as it is.", quote(key)))),
        }
    }

    fn write_output(&mut self, id: ThreadId, step: &Step, key: &str, value: &Value) -> StepResult {
        if json::deeper_than(value, JSON_DEPTH) {
            return Err(format!("The result nests deeper than the limit of {JSON_DEPTH} levels."));
        }
        let owner = self.run.owner_of(id, key).unwrap_or_else(|| self.run.frame_owner(id));
        // A loop collects a second copy.
        let copies = if self.run.is_loop_body(id) { 2 } else { 1 };
        let freed = self.run.slots.bytes_of(owner, Key::State(key));
        self.run.slots.check_room_to_replace(copies * json::byte_size(value), freed)?;
        self.run.slots.put(owner, Key::State(key), value.clone());
        self.run.mark_fresh(id, key);
        self.collect_for_loop(id, step, value);
        if step.may_give_the_response() {
            self.note_latest_result(id, key);
        }
        Ok(())
    }

    fn note_latest_result(&mut self, id: ThreadId, key: &str) {
        self.run.frame_mut(id).last_key = Some(key.to_owned());
        for above in self.run.up_to_frame(id).collect::<Vec<_>>() {
            let thread = self.run.thread_mut(above);
            if !thread.ending
                && let Some(refusal) = &mut thread.refusal
            {
                refusal.is_last_word = false;
            }
        }
    }

    /// Each branch keeps its own copy, so that what happens in another branch does not change what it reads.
    pub(super) fn write_per_branch(&mut self, id: ThreadId, key: &str, value: &Value) {
        self.run.mark_fresh(id, key);
        let owners: Vec<_> = self.run.up_to_frame(id).filter(|owner| !self.run.is_loop_body(*owner)).collect();
        for owner in owners {
            self.run.slots.put(owner, Key::State(key), value.clone());
        }
    }

    /// Writes what the thread's step chose, where later steps can read it.
    pub(super) fn write_decision(&mut self, id: ThreadId, decision: Decision, text: String) {
        let key = decision.key_for(&self.run.thread(id).step);
        self.run.mark_fresh(id, &key);
        self.run.slots.put(self.run.frame_owner(id), Key::State(&key), text);
    }
}
