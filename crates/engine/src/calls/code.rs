//! Runs a step's Python in the sandbox.

use std::time::Instant;

use synapse_base::Result;
use synapse_base::json::Object;
use synapse_workflow::machine::{Event, Output};

use super::attempt::{Attempt, returned};

pub(super) async fn run(attempt: Attempt<'_>, code: String, state: Object) -> Result<Event> {
    let started = Instant::now();
    let result = attempt.engine.sandbox.run(&attempt.workspace.id, code, state).await;
    let result = result.map(Output::Code).map_err(|error| error.to_string());
    Ok(Event::Returned(attempt.ticket, returned(started, result)))
}
