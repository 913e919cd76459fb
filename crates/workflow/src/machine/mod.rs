//! The machine: a run and an event go in; the changed run and its effects come out.
//!
//! A run is a tree of threads. The root walks the workflow; a loop, each branch of a parallel and each child
//! workflow walks its steps on a thread below, and so does an agent and each call that it makes. A thread that needs the
//! outside world holds a numbered ticket until an event brings the reply.

mod agents;
mod answers;
mod citations;
mod containers;
mod corrections;
mod failures;
mod knowledge;
mod missed_approvals;
mod prompts;
mod protocol;
mod records;
mod replies;
mod roster;
mod routing;
mod slots;
mod steps;
mod thread;
mod timers;
mod tool_calls;
mod turn;
mod unconfirmed;
mod unfilled;
mod upgrade;
mod view;
mod writes;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::{Code, Error, Result, Timestamp};

pub use citations::{Citations, without_labels};
pub use protocol::{
    AgentCall, Call, Citation, Effect, Event, Failure, Found, HeldCall, Hit, Ingested, Outcome, Output, Question,
    QuestionKind, Record, RecordToAdd, Returned, SearchCall, Status, Ticket, ToolCall, UnconfirmedCall, Usage,
};
pub use roster::{Member, Roster, ToolCard};
use slots::Slots;
pub use slots::{Changes, Row};
use thread::{Activity, Thread, ThreadId, Waiting};
pub use tool_calls::TRY_AGAIN;
use turn::Turn;

use crate::Program;
use crate::text::text_of;

/// The tool that an agent with knowledge has.
pub const SEARCH_TOOL: &str = "search_knowledge";

const SNAPSHOT_VERSION: u32 = 2;
const ROOT: ThreadId = 0;

/// A run's workflow and every workflow below it, by the id that steps name them with.
pub type Programs = HashMap<String, Arc<Program>>;

/// What the machine is told of the world.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub programs: &'a Programs,
    pub roster: &'a Roster,
    pub default_model: &'a str,
    pub now: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Run {
    control: Control,
    slots: Slots,
}

/// Where the run stands. Small, and saved whole at each commit; the data is in [`Slots`].
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Control {
    threads: BTreeMap<ThreadId, Thread>,
    last_thread: ThreadId,
    last_ticket: Ticket,
    executions: u32,
    usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    halt: Option<Halt>,
    #[serde(default, skip_serializing_if = "thread::is_default")]
    last_write: u32,
    /// Snapshot 1 keeps the digests of calls with an unknown outcome here. Loading moves them among the values.
    #[serde(default, skip_serializing)]
    given_up: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "thread::is_default")]
    /// `None` until a search has returned.
    last_label: Option<u32>,
    /// The last loop that its limit stopped with work left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stopped_loop: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Halt {
    /// No step starts, but calls under way may still finish, so that a retry need not repeat them.
    Failed {
        thread: ThreadId,
        failure: Failure,
    },
    Cancelled,
}

#[derive(Serialize, Deserialize)]
struct Snapshot<C, S> {
    version: u32,
    control: C,
    slots: S,
}

impl Run {
    /// A run that has done nothing yet; [`Event::Continue`] sets it going.
    pub fn new(workflow_id: &str, plan: &Program, message: &str, inputs: Object) -> Result<Self> {
        let state = plan.check_spelling(&inputs).and_then(|()| plan.state_schema.seed(message, inputs));
        let state = state.map_err(|why| Error::new(Code::InvalidArguments, why))?;
        let mut slots = Slots::default();
        slots.put_all(ROOT, state).map_err(|why| Error::new(Code::LimitExceeded, why))?;
        let control = Control {
            threads: [(ROOT, Thread::for_workflow(workflow_id, plan, None, 0))].into(),
            last_thread: ROOT,
            last_ticket: 0,
            executions: 0,
            usage: Usage::default(),
            halt: None,
            last_write: 0,
            given_up: BTreeSet::new(),
            last_label: None,
            stopped_loop: None,
        };
        Ok(Self { control, slots })
    }

    /// Takes in `event`, then runs steps until all threads wait or one burst's worth of work is done.
    /// After a refusal the run is as it was.
    pub fn apply(&mut self, event: Event, context: Context<'_>) -> Result<Outcome> {
        Turn::new(self, context).take(event)
    }

    pub fn status(&self) -> Status {
        let waits = || self.control.threads.values().filter_map(Thread::waiting);
        match &self.control.halt {
            Some(Halt::Cancelled) => Status::Cancelled,
            _ if waits().any(|waiting| matches!(waiting, Waiting::Call(_))) => Status::Running,
            Some(Halt::Failed { .. }) => Status::Failed,
            None if self.control.threads[&ROOT].activity == Activity::Done => Status::Completed,
            None if self.control.threads.values().any(Thread::has_work) => Status::Running,
            None if waits().any(|waiting| matches!(waiting, Waiting::Question(_))) => Status::Paused,
            None => Status::Running,
        }
    }

    /// When the first sleeping step wakes, if the run has nothing to do until then but take answers.
    pub fn wakes_at(&self) -> Option<Timestamp> {
        let threads = || self.control.threads.values();
        let sleeping = threads().filter(|thread| matches!(thread.waiting(), Some(Waiting::Timer(_))));
        let first = sleeping.filter_map(Thread::until).min();
        first.filter(|_| !threads().any(|thread| thread.has_work() || thread.is_calling()))
    }

    /// Why the result may lack something, though no step failed.
    pub fn warning(&self) -> Option<String> {
        let step = synapse_base::words::quote(self.control.stopped_loop.as_ref()?);
        Some(format!(
            "The loop {step} stopped at `loop_max_iterations` with its condition still true, so work may be left."
        ))
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.control.halt {
            Some(Halt::Failed { failure, .. }) if self.status() == Status::Failed => Some(failure),
            _ => None,
        }
    }

    pub fn usage(&self) -> Usage {
        self.control.usage
    }

    /// The response of a completed run.
    pub fn response(&self, plans: &Programs) -> Option<String> {
        (self.status() == Status::Completed).then(|| match self.result_of(ROOT, plans).as_deref() {
            None | Some(Value::Null | Value::Bool(false)) => "The workflow completed.".into(),
            Some(Value::String(text)) if text.is_empty() => "The workflow completed.".into(),
            Some(value) => text_of(value).into_owned(),
        })
    }

    /// The top workflow's state, without the engine's own keys.
    pub fn state(&self) -> Object {
        let shown = self.slots.of(ROOT).filter(|(key, _)| !key.starts_with('_'));
        shown.map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    /// The snapshot, and the values too large for it that changed since the last save.
    pub fn save(&mut self) -> (String, Changes) {
        let (inline, changes) = self.slots.save();
        (json::to_text(&Snapshot { version: SNAPSHOT_VERSION, control: &self.control, slots: inline }), changes)
    }

    /// The run from its last snapshot and the rows that the changes up to it left.
    pub fn load(snapshot: &str, rows: Vec<Row>, _programs: &Programs) -> Result<Self> {
        let unreadable = |cause| Error::internal(format!("A run's saved state cannot be read: {cause}"));
        let snapshot: Snapshot<Control, _> = serde_json::from_str(snapshot).map_err(unreadable)?;
        if snapshot.version > SNAPSHOT_VERSION {
            return Err(Error::internal("A newer Synapse saved this run. Upgrade this one."));
        }
        let mut run = Self { control: snapshot.control, slots: Slots::load(snapshot.slots, rows).map_err(unreadable)? };
        if snapshot.version == 1 {
            run.upgrade_from_snapshot_1();
        }
        Ok(run)
    }
}
