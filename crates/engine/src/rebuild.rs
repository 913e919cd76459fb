//! Builds the call of a job that only names it, from the run in the cache or else from the stored one.

use synapse_accounts::Workspace;
use synapse_base::ids::RunId;
use synapse_base::{Code, Error, Result, Timestamp};
use synapse_workflow::CALLER_MODEL;
use synapse_workflow::machine::{Call, Ticket};

use crate::engine::Engine;
use crate::live::{InUse, LiveRun};
use crate::load::{Loaded, load};
use crate::transition::where_it_fits;

/// Returns `None` if the run no longer waits for the call.
pub(crate) async fn call(
    engine: &Engine,
    workspace: &Workspace,
    run_id: &RunId,
    ticket: Ticket,
) -> Result<Option<Call>> {
    let mailbox = engine.mailboxes.open(run_id);
    let _lock = mailbox.lock().await;
    if let Some(cached) = engine.live.take(&workspace.id, run_id).await
        && let Some(call) = build_and_keep(engine, workspace, cached, ticket).await?
    {
        return Ok(Some(call));
    }
    // Another node may have made the job, and then the cached run is older than it.
    loop {
        return match load(engine, &workspace.id, run_id).await {
            Ok(Loaded { run, was_given_up: false }) => build_and_keep(engine, workspace, run, ticket).await,
            Ok(Loaded { was_given_up: true, .. }) => Ok(None),
            Err(error) if error.code == Code::VersionConflict => continue,
            Err(error) if error.code == Code::NotFound => Ok(None),
            Err(error) => Err(error),
        };
    }
}

/// A run that waits for the call goes into the cache, because the call's result will need it.
async fn build_and_keep(
    engine: &Engine,
    workspace: &Workspace,
    run: InUse<'_>,
    ticket: Ticket,
) -> Result<Option<Call>> {
    let InUse { mut live, _room } = run;
    let LiveRun { run, pinned, .. } = &mut *live;
    // The run has noted which model it chose, so the default is not used.
    let context = pinned.context(CALLER_MODEL, Timestamp::now());
    let Some(call) = where_it_fits(run, |run| run.rebuild_call(ticket, context)).await else { return Ok(None) };
    engine.live.keep(&workspace.id, live);
    call.map(Some).map_err(Error::internal)
}
