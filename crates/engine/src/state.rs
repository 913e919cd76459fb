//! Looks into the state of a stored run.

use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::{Code, Result};
use synapse_store::{WorkspaceId, sql};
use synapse_workflow::machine::Status;

use crate::engine::Engine;
use crate::load::load;
use crate::runs;

/// Returns `None` if the run has failed and its state cannot be read, because its failure must still be shown.
pub async fn read(engine: &Engine, workspace: &WorkspaceId, run_id: &RunId) -> Result<Option<Object>> {
    let mailbox = engine.mailboxes.open(run_id);
    let _lock = mailbox.lock().await;
    if let Some(state) = cached_state(engine, workspace, run_id).await? {
        return Ok(Some(state));
    }
    loop {
        match load(engine, workspace, run_id).await {
            Ok(loaded) => return Ok(Some(loaded.run.live.run.state())),
            Err(error) if error.code == Code::VersionConflict => {}
            Err(error) if error.code.is_transient() => return Err(error),
            Err(error) => {
                let has_failed = runs::head(&engine.store, workspace, run_id).await?.status == Status::Failed;
                return if has_failed { Ok(None) } else { Err(error) };
            }
        }
    }
}

/// Loading a run in a long loop would read all the results so far, although its state has none of them yet.
async fn cached_state(engine: &Engine, workspace: &WorkspaceId, run_id: &RunId) -> Result<Option<Object>> {
    let select = sql!(workspace, "SELECT revision FROM runs WHERE workspace_id = $1 AND id = $2", run_id);
    let revision: Option<u32> = engine.store.first(select).await?;
    let cached = engine.live.take(workspace, run_id).await;
    let Some(cached) = cached.filter(|cached| Some(cached.live.revision) == revision) else { return Ok(None) };
    let state = cached.live.run.state();
    engine.live.keep(workspace, cached.live);
    Ok(Some(state))
}
