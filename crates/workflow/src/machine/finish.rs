//! Finishes a step: writes its result into the state, records it, and moves its thread on.

use std::sync::Arc;

use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::quote;

use super::burst::{Burst, StepResult};
use super::exit::Exit;
use super::protocol::Record;
use super::state::{Content, Key, ThreadId};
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

impl Burst<'_, '_> {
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
        self.record_and_leave(id, output_key, finish);
        Ok(())
    }

    /// Works as [`Self::finish`], for a result that may be too large to copy.
    pub(super) fn finish_with_content(&mut self, id: ThreadId, result: Content, finish: Finish) -> StepResult {
        let gathered = match result {
            Content::Value(value) => {
                return self.finish(id, Finish { output: Some(Arc::unwrap_or_clone(value)), ..finish });
            }
            Content::Gathered(gathered) => gathered,
        };
        let step = self.step(id);
        if let Some(key) = &step.output_key {
            if self.run.is_loop_body(id) {
                let value = self.run.slots.results.build(gathered);
                self.check_can_be_gathered(id, &value)?;
                self.gather_for_loop(id, step, key, &value);
            }
            self.put_output(id, step, key, Content::Gathered(gathered));
        }
        let bytes = self.run.slots.results.bytes_of(gathered);
        let summary = format!("{bytes} bytes of results. The history has each of them under its own step.");
        self.record_and_leave(id, step.output_key.clone(), Finish { output: Some(summary.into()), ..finish });
        Ok(())
    }

    fn record_and_leave(&mut self, id: ThreadId, output_key: Option<String>, finish: Finish) {
        let Finish { output, exit, warning, reasoning, answered_by } = finish;
        let record = Record { output_key, warning, reasoning, answered_by, ..self.end_attempt(id) }.with_output(output);
        self.bytes_written += record.output_cut_from_bytes.unwrap_or_default();
        self.outcome.records.push(record);
        self.leave(id, self.step(id), exit);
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
        self.check_can_be_gathered(id, value)?;
        let freed = self.run.slots.bytes_of(self.run.owner_for_writing(id, key), Key::State(key));
        self.run.slots.check_room_to_replace(json::byte_size(value), freed)?;
        self.gather_for_loop(id, step, key, value);
        self.put_output(id, step, key, Content::Value(value.clone().into()));
        Ok(())
    }

    fn put_output(&mut self, id: ThreadId, step: &Step, key: &str, content: Content) {
        self.run.slots.put_content(self.run.owner_for_writing(id, key), Key::State(key), content);
        self.run.mark_fresh(id, key);
        if step.may_give_the_response() {
            self.note_latest_result(id, key);
        }
    }

    fn note_latest_result(&mut self, id: ThreadId, key: &str) {
        self.run.scope_mut(id).last_key = Some(key.to_owned());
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
        self.write_content_per_branch(id, key, &Content::Value(value.clone().into()));
    }

    pub(super) fn write_content_per_branch(&mut self, id: ThreadId, key: &str, content: &Content) {
        self.run.mark_fresh(id, key);
        let scope_owner = self.run.scope_owner(id);
        let keeps_a_copy = |owner: &ThreadId| *owner == scope_owner || !self.run.is_loop_body(*owner);
        for owner in self.run.up_to_scope(id).filter(keeps_a_copy).collect::<Vec<_>>() {
            self.run.slots.put_content(owner, Key::State(key), content.clone());
        }
    }

    /// Writes what the thread's step chose, where later steps can read it.
    pub(super) fn write_decision(&mut self, id: ThreadId, decision: Decision, text: String) {
        let key = decision.key_for(&self.run.thread(id).step);
        self.run.mark_fresh(id, &key);
        self.run.slots.put(self.run.scope_owner(id), Key::State(&key), text);
    }
}
