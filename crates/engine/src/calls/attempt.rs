//! What every kind of call is given, and what it gives back.

use std::time::Instant;

use synapse_accounts::Workspace;
use synapse_accounts::credits::Charge;
use synapse_base::ids::RunId;
use synapse_store::jobs::Job;
use synapse_workflow::machine::{Event, Output, Returned, Ticket, Usage};

use crate::engine::Engine;

/// One attempt at one of a run's calls.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) workspace: &'a Workspace,
    pub(crate) job: &'a Job,
    pub(crate) run_id: &'a RunId,
    pub(crate) ticket: Ticket,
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
