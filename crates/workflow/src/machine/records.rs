//! What a run's history says of a step, or of a call that an agent made in one.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::shorten;

use super::burst::Burst;
use super::protocol::{AgentCall, Record, Ticket};
use super::state::{Activity, Children, Run, Thread, ThreadId, ThreadKind, Wait};
use crate::State;
use crate::keys::{self, USER_INPUT};
use crate::text::text_of;

/// The history keeps only the start of a larger value. The state has all of it.
const RECORDED_BYTES: usize = 16 * 1024;
const RECORDED_START_CHARS: usize = 2_000;
/// A record needs little of a value that its step read, because the record of the step that wrote it has more.
const INPUT_BYTES: usize = 300;
const INPUT_KEYS: usize = 8;
const SHOWN_UNDER_WAY: usize = 20;

/// A value as the history keeps it.
pub(super) struct Recorded {
    pub(super) value: Value,
    /// The size of the whole value, if only its start is kept.
    cut_from_bytes: Option<usize>,
}

impl Recorded {
    pub(super) fn of(value: Value) -> Self {
        let bytes = json::byte_size(&value);
        if bytes <= RECORDED_BYTES && !json::deeper_than(&value, JSON_DEPTH) {
            return Self { value, cut_from_bytes: None };
        }
        Self { value: shorten(&text_of(&value), RECORDED_START_CHARS).into(), cut_from_bytes: Some(bytes) }
    }
}

impl Record {
    pub(super) fn with_output(self, output: Option<Value>) -> Self {
        let Some(recorded) = output.map(Recorded::of) else { return self };
        Self { output: Some(recorded.value), output_cut_from_bytes: recorded.cut_from_bytes, ..self }
    }
}

/// Where in a run something happens.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) step_id: String,
    /// The steps that it happens in, innermost first. Each has the number of its pass if it is a loop, and else 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) within: Vec<(String, u32)>,
}

impl Run {
    /// Returns `None` if nothing waits under `ticket` any more. The flag tells whether the wait is a sleep.
    pub(crate) fn place_of_wait(&self, ticket: Ticket) -> Option<(Place, bool)> {
        let (waiter, _) = self.waiter(ticket)?;
        let id = self.step_owner(waiter);
        let around =
            |inner| Some((self.thread(self.thread(inner).parent?).step.clone(), self.pass_of(inner).unwrap_or(0)));
        let within = self.ancestry(id).filter_map(around).collect();
        Some((Place { step_id: self.thread(id).step.clone(), within }, self.thread(waiter).is_sleeping()))
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.threads().any(|thread| thread.wait().is_some())
    }
}

impl Burst<'_, '_> {
    /// Ends the thread's attempt, and returns its record. The caller adds the result and pushes the record.
    pub(super) fn end_attempt(&mut self, id: ThreadId) -> Record {
        let mut record = self.record_so_far(id);
        if let Some(attempt) = self.run.thread_mut(id).attempt.take() {
            record.input = attempt.input;
        }
        record
    }

    pub(super) fn record_error(&mut self, id: ThreadId, error: String, warning: Option<String>) {
        let record = Record { error: Some(error), warning, ..self.end_attempt(id) };
        self.outcome.records.push(record);
    }

    /// The start of each value that the thread's step is about to read.
    pub(super) fn recorded_input(&self, id: ThreadId) -> Object {
        if self.run.thread(id).belongs_to_an_agent() {
            return Object::new();
        }
        let step = self.step(id);
        let state = self.view(id);
        let mut read: Vec<_> = step.reads.keys.iter().map(String::as_str).collect();
        if step.is_shown_the_message() {
            read.push(USER_INPUT);
        }
        read.retain(|key| !keys::is_internal(key));
        let values = read.into_iter().filter_map(|key| Some((key, state.get(key)?))).take(INPUT_KEYS);
        values.map(|(key, value)| (key.to_owned(), json::start_of::<INPUT_BYTES>(value))).collect()
    }

    pub(super) fn under_way(&self) -> Vec<Record> {
        self.run.threads_where(is_under_way).take(SHOWN_UNDER_WAY).map(|id| self.record_under_way(id)).collect()
    }

    fn record_under_way(&self, id: ThreadId) -> Record {
        let caller = match self.run.thread(id).activity {
            Activity::Parent { children: Children::Agent(agent_loop), .. } => agent_loop,
            Activity::Parent { .. } | Activity::Ready | Activity::Waiting(_) | Activity::Done => id,
        };
        let caller = self.run.thread(caller);
        // A burst may end between an agent's final reply and the end of its step.
        let is_current = |ticket: &Ticket| caller.is_done() || caller.wait().map(Wait::ticket) == Some(*ticket);
        let record = self.record_so_far(id);
        Record { ticket: record.ticket.filter(is_current), ..record }
    }

    fn record_so_far(&self, id: ThreadId) -> Record {
        let step = self.step(id);
        let attempt = self.run.thread(id).attempt.as_ref();
        Record {
            step_id: step.id.clone(),
            step_name: step.name.clone(),
            step_type: step.step_type.name().into(),
            started_at: attempt.map_or(self.context.now, |attempt| attempt.since),
            ended_at: self.context.now,
            workflow: self.child_name(id),
            iteration: self.run.ancestry(id).find_map(|above| self.run.pass_of(above)),
            within: self.places_in_containers(id),
            model: attempt.and_then(|attempt| attempt.model.clone()),
            usage: attempt.and_then(|attempt| attempt.usage),
            ticket: attempt.and_then(|attempt| attempt.ticket),
            call: self.agent_call(id),
            ..Record::default()
        }
    }

    /// See [`Record::within`].
    fn places_in_containers(&self, id: ThreadId) -> Vec<(String, u32)> {
        let mut places = Vec::new();
        for above in self.run.up_to_frame(id) {
            let Some(lane) = self.run.thread(above).lane() else { continue };
            let container = self.run.thread(self.run.parent_of(above)).step.clone();
            let pass_or_branch = self.run.pass_of(above).unwrap_or(lane.index as u32 + 1);
            places.push((container, pass_or_branch));
        }
        places.reverse();
        places
    }

    fn agent_call(&self, id: ThreadId) -> Option<AgentCall> {
        match self.run.thread(id).kind {
            ThreadKind::Agent(_) => {
                Some(AgentCall { agent: self.agent_name(id).into(), thread: id, ..AgentCall::default() })
            }
            ThreadKind::ToolCall(_) => {
                let call = self.requested_call(id);
                Some(AgentCall {
                    agent: self.agent_name(self.run.parent_of(id)).into(),
                    thread: id,
                    tool: Some(call.name),
                    arguments: Recorded::of(call.arguments).value,
                })
            }
            ThreadKind::Workflow(_) | ThreadKind::Lane(_) => None,
        }
    }
}

fn is_under_way(thread: &Thread) -> bool {
    match thread.kind {
        // The thread of the agent's step stands for it.
        ThreadKind::Agent(_) => false,
        ThreadKind::ToolCall(_) => thread.is_calling(),
        ThreadKind::Workflow(_) | ThreadKind::Lane(_) => {
            thread.attempt.is_some() && matches!(thread.activity, Activity::Waiting(_) | Activity::Parent { .. })
        }
    }
}
