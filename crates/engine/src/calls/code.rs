//! Runs a step's Python in the sandbox.

use std::time::Instant;

use synapse_base::json::Object;
use synapse_store::WorkspaceId;
use synapse_workflow::machine::{Output, Returned};

use super::attempt::returned;
use crate::engine::Engine;

pub(super) async fn run(engine: &Engine, workspace: &WorkspaceId, code: String, state: Object) -> Returned {
    let started = Instant::now();
    let result = engine.sandbox.run(workspace, code, state).await;
    returned(started, result.map(Output::Code).map_err(|error| error.to_string()))
}
