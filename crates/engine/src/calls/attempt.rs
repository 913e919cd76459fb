//! What every kind of call is given, and what it gives back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use synapse_accounts::Workspace;
use synapse_accounts::credits::Charge;
use synapse_base::Timestamp;
use synapse_base::ids::RunId;
use synapse_definitions::pins::Pins;
use synapse_store::jobs::{Deferral, Job};
use synapse_workflow::machine::{Event, Output, Returned, Ticket, Usage};

use crate::engine::Engine;
use crate::runs::RunKind;

/// The wake-up of a cancel on another node can be lost, so what a commit knew is not relied on for longer.
const STAYS_TRUE_FOR: Duration = Duration::from_millis(50);

/// One attempt at one of a run's calls.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) workspace: &'a Workspace,
    pub(crate) job: &'a Job,
    pub(crate) run_id: &'a RunId,
    pub(crate) ticket: Ticket,
    pub(crate) known: Option<&'a JustCommitted>,
    /// How far earlier attempts at a tool call came, sealed.
    pub(crate) progress: Option<&'a str>,
}

/// What a tool call needs to know of its run.
#[derive(Clone)]
pub(crate) struct CallingRun {
    pub(crate) kind: RunKind,
    pub(crate) pins: Arc<Pins>,
    pub(crate) restored_at: Option<Timestamp>,
}

/// The run as the commit that made and claimed the job saw it.
pub(crate) struct JustCommitted {
    run: CallingRun,
    at: Instant,
}

impl JustCommitted {
    pub(crate) fn new(run: CallingRun) -> Self {
        Self { run, at: Instant::now() }
    }

    /// Returns `None` if the run must be read again. An operator can clear the mark of a restore at any time.
    pub(super) fn run(&self) -> Option<&CallingRun> {
        (self.at.elapsed() < STAYS_TRUE_FOR && self.run.restored_at.is_none()).then_some(&self.run)
    }
}

pub(crate) enum Ending {
    Result(Box<CallResult>),
    /// The call is made again later.
    Deferred(Deferral),
    /// The job is no longer this attempt's.
    Dropped,
}

impl From<Event> for Ending {
    fn from(event: Event) -> Self {
        Self::Result(Box::new(CallResult::free(event)))
    }
}

/// The event for the run, and the charge to save with it.
pub(crate) struct CallResult {
    pub(crate) event: Event,
    pub(crate) charge: Option<Charge>,
}

impl CallResult {
    pub(crate) fn free(event: Event) -> Self {
        Self { event, charge: None }
    }
}

/// Wraps the result of a call that began at `started` and has used no tokens.
pub(super) fn returned(started: Instant, result: Result<Output, String>) -> Returned {
    Returned { result, usage: Usage::default(), elapsed_ms: started.elapsed().as_millis() as u64 }
}
