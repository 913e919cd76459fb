//! Starting a run. Its first steps happen before its first commit, so a short run takes a single commit.
//!
//! [`start`] serves a caller's request. Chats and triggers save a [`NewRun`] in a transaction of their own.

mod new_run;
mod subject;

use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::{Value, json};
use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, Workspace};
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_definitions::workflows::Workflow;
use synapse_store::{Db, WorkspaceId, row, sql};

use crate::engine::Engine;
use crate::idempotency::Idempotency;
use crate::persistent_keys;
use crate::runs::{self, RunKind, RunView};
use crate::settling::{self, Starter};
pub use new_run::NewRun;
use new_run::not_inserted;
pub use subject::{DryRun, Subject};

/// A request to run a workflow.
pub struct Start {
    pub message: String,
    pub inputs: Object,
    /// A repeat with the same key gets the first run, and starts none.
    pub idempotency_key: Option<String>,
    /// The start counts toward this limit.
    pub meter: Option<Meter>,
    pub dry_run: Option<DryRun>,
}

/// A run that is on disk.
pub struct Started {
    pub run: RunView,
    /// This is set if this request has set the run to work.
    starter: Option<Starter>,
}

impl Started {
    fn earlier(run: RunView) -> Self {
        Self { run, starter: None }
    }

    /// Returns the run once it has settled, or as it is when the timeout ends.
    pub fn wait<'a>(
        self,
        engine: &'a Engine,
        workspace: &'a WorkspaceId,
        timeout: Duration,
    ) -> BoxFuture<'a, Result<RunView>> {
        Box::pin(async move {
            let Self { run, starter } = self;
            if run.is_settled() {
                return Ok(run);
            }
            match starter {
                Some(starter) => starter.wait(engine, workspace, run, timeout).await,
                None => settling::wait_after_saving(engine, workspace, &run.head.id.clone(), timeout, Some(run)).await,
            }
        })
    }
}

/// Starts a workflow, and returns once the run is on disk.
pub fn start<'a>(
    engine: &'a Engine,
    workspace: &'a Workspace,
    actor: &'a Actor,
    workflow: &'a Workflow,
    request: Start,
) -> BoxFuture<'a, Result<Started>> {
    Box::pin(async move {
        let idempotency = idempotency_of(workflow, &request)?;
        if let Some(idempotency) = &idempotency
            && let Some(earlier) = earlier_run(&engine.store, &workspace.id, idempotency).await?
        {
            return Ok(Started::earlier(earlier));
        }
        let mut subject = Subject::workflow(&engine.definitions, workspace, workflow).await?;
        let mut inputs = request.inputs;
        if let Some(dry_run) = request.dry_run {
            subject.root.kind = RunKind::DryRun;
            subject.dry_run = dry_run;
            Box::pin(persistent_keys::add_to_inputs(engine, &workspace.id, workflow, &mut inputs)).await?;
        }
        let mut new = NewRun::prepare(engine, workspace, actor, subject, &request.message, inputs).await?;
        new.meter = request.meter;
        new.idempotency.clone_from(&idempotency);
        let starter = new.starter();
        if let Some(run) = engine.store.write(|tx| async move { new.save_unless_repeated(&tx).await }).await? {
            return Ok(Started { run, starter });
        }
        // A request with the same key was saved first.
        let idempotency = idempotency.ok_or_else(not_inserted)?;
        earlier_run(&engine.store, &workspace.id, &idempotency).await?.map(Started::earlier).ok_or_else(not_inserted)
    })
}

fn idempotency_of(workflow: &Workflow, request: &Start) -> Result<Option<Idempotency>> {
    let Some(key) = &request.idempotency_key else { return Ok(None) };
    let mut arguments = vec![json!(workflow.id), json!(request.message), json!(request.inputs)];
    if let Some(dry_run) = &request.dry_run {
        arguments.push(Value::Object(dry_run.step_results.clone()));
    }
    Idempotency::new(key.clone(), arguments.into()).map(Some)
}

row! {
    struct EarlierRun {
        id: RunId,
        request_digest: String,
    }
}

async fn earlier_run(db: &Db, workspace: &WorkspaceId, idempotency: &Idempotency) -> Result<Option<RunView>> {
    let select = sql!(
        workspace,
        "SELECT id, request_hash FROM runs WHERE workspace_id = $1 AND idempotency_key = $2",
        &idempotency.key
    );
    let Some(EarlierRun { id, request_digest }) = db.first(select).await? else { return Ok(None) };
    idempotency.ensure_is_a_repeat(&request_digest, &format!("started {id}"), "run")?;
    Ok(Some(runs::get(db, workspace, &id).await?))
}
