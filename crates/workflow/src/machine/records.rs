//! What a run's history says of a step, or of a call that an agent made in one.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::shorten;

use super::thread::{Activity, Role, ThreadId};
use super::turn::Turn;
use super::{AgentCall, Record};
use crate::State;
use crate::format::Step;
use crate::text::text_of;

/// History keeps only the start of a larger value; the state has all of it.
const RECORDED_BYTES: usize = 16 * 1024;
const RECORDED_START_CHARS: usize = 2_000;
/// A value that a step read is whole where it was written.
const INPUT_BYTES: usize = 300;
const INPUT_KEYS: usize = 8;
const SHOWN_UNDER_WAY: usize = 20;

/// `value` as history keeps it, and its size if it was cut.
pub(super) fn recorded(value: Value) -> (Value, Option<usize>) {
    match json::byte_size(&value) {
        bytes if bytes <= RECORDED_BYTES && !json::deeper_than(&value, JSON_DEPTH) => (value, None),
        bytes => (shorten(&text_of(&value), RECORDED_START_CHARS).into(), Some(bytes)),
    }
}

impl Record {
    pub(super) fn with_output(self, output: Option<Value>) -> Self {
        let (output, cut_from) = output.map(recorded).unzip();
        Self { output, output_cut_from_bytes: cut_from.flatten(), ..self }
    }
}

impl Turn<'_, '_> {
    /// The record of the thread's work, as far as it is known before its result. That ends its attempt.
    pub(super) fn begin_record(&mut self, id: ThreadId) -> Record {
        let record = self.record_so_far(id);
        Record { input: self.run.thread_mut(id).attempt.take().unwrap_or_default().input, ..record }
    }

    pub(super) fn input_of(&self, id: ThreadId, step: &Step) -> Object {
        if self.run.thread(id).is_an_agents() {
            return Object::new();
        }
        let state = self.view(id);
        let message = (step.uses_model() || step.agent().is_some()).then_some("user_input");
        let keys = step.reads.keys.iter().map(String::as_str).chain(message).filter(|key| !key.starts_with('_'));
        keys.filter_map(|key| Some((key.into(), json::start_of::<INPUT_BYTES>(state.get(key)?))))
            .take(INPUT_KEYS)
            .collect()
    }

    pub(super) fn record_error(&mut self, id: ThreadId, error: String, warning: Option<String>) {
        let record = Record { error: Some(error), warning, ..self.begin_record(id) };
        self.outcome.records.push(record);
    }

    pub(super) fn under_way(&self) -> Vec<Record> {
        let begun = self.run.control.threads.iter().filter(|(_, thread)| match thread.role {
            Role::Talk(_) => false,
            Role::Use(_) => thread.is_calling(),
            _ => thread.attempt.is_some() && !matches!(thread.activity, Activity::Ready | Activity::Done),
        });
        begun.take(SHOWN_UNDER_WAY).map(|(id, _)| self.record_so_far(*id)).collect()
    }

    fn record_so_far(&self, id: ThreadId) -> Record {
        let (step, attempt) = (self.step(id), self.run.thread(id).attempt.as_ref());
        Record {
            step_id: step.id.clone(),
            step_name: step.name.clone(),
            step_type: step.type_name.into(),
            started_at: attempt.map_or(self.context.now, |attempt| attempt.since),
            ended_at: self.context.now,
            workflow: self.child_name(id),
            iteration: self.run.ancestry(id).find_map(|above| self.run.pass_of(above)),
            within: self.containers_of(id),
            model: attempt.and_then(|attempt| attempt.model.clone()),
            usage: attempt.and_then(|attempt| attempt.usage),
            call: self.agent_call(id),
            ..Record::default()
        }
    }

    fn containers_of(&self, id: ThreadId) -> Vec<(String, u32)> {
        let container = |above| match &self.run.thread(above).role {
            Role::Lane(lane) => {
                let position = self.run.pass_of(above).unwrap_or(lane.index as u32 + 1);
                Some((self.run.thread(self.run.parent_of(above)).step.clone(), position))
            }
            _ => None,
        };
        let mut containers: Vec<_> = self.run.chain(id).filter_map(container).collect();
        containers.reverse();
        containers
    }

    fn agent_call(&self, id: ThreadId) -> Option<AgentCall> {
        let by = |talk| AgentCall { agent: self.speaker(talk).into(), thread: id, ..AgentCall::default() };
        match self.run.thread(id).role {
            Role::Talk(_) => Some(by(id)),
            Role::Use(_) => {
                let call = self.tool_use(id);
                Some(AgentCall {
                    tool: Some(call.name),
                    arguments: recorded(call.arguments).0,
                    ..by(self.run.parent_of(id))
                })
            }
            Role::Workflow(_) | Role::Lane(_) => None,
        }
    }
}
