//! Starting a run. Its first burst of steps happens before its first commit, so a short run is a single one.

use serde_json::json;
use synapse_accounts::{Actor, Workspace};
use synapse_base::json::{self, Object};
use synapse_base::token::new_id;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Json, Query, Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Event, Run};

use super::commit::Appended;
use super::deliver::LiveRun;
use super::{RunHead, RunView};
use crate::Engine;
use crate::workflows::Workflow;

pub struct Start {
    pub message: String,
    pub inputs: Object,
    /// A repeat with the same key gets the first run, and starts none.
    pub idempotency_key: Option<String>,
}

/// A run that has had its first turn, and does not exist until it is saved.
pub(crate) struct NewRun {
    workspace: WorkspaceId,
    view: RunView,
    insert: Query,
    appended: Appended,
}

impl NewRun {
    /// `None` if another run has its idempotency key.
    pub(crate) async fn save(self, tx: &Tx) -> Result<Option<RunView>> {
        if tx.execute(self.insert).await? == 0 {
            return Ok(None);
        }
        self.appended.write(tx, &self.workspace).await.map(|()| Some(self.view))
    }
}

/// An idempotency key, and a digest of the request that came with it.
type Repeat = Option<(String, String)>;

impl Engine {
    /// Returns once the run is on disk.
    pub async fn start(
        &self,
        workspace: &Workspace,
        actor: &Actor,
        workflow: &Workflow,
        start: Start,
    ) -> Result<RunView> {
        let repeat = match start.idempotency_key {
            Some(key) => {
                if let Some(fault) = name_fault(&key) {
                    refuse!(InvalidArguments, "`idempotency_key` {fault}.");
                }
                Some((key, json::fingerprint(json!([workflow.id, start.message, start.inputs]))))
            }
            None => None,
        };
        if let Some(earlier) = self.earlier_run(&workspace.id, &repeat).await? {
            return Ok(earlier);
        }
        let new = self.new_run(workspace, actor, workflow, (&start.message, start.inputs), &repeat).await?;
        if let Some(run) = self.store.write(|tx| async move { new.save(&tx).await }).await? {
            return Ok(run);
        }
        let earlier = self.earlier_run(&workspace.id, &repeat).await?;
        earlier.ok_or_else(|| synapse_base::Error::internal("A new run's id was taken."))
    }

    pub(crate) async fn new_run(
        &self,
        workspace: &Workspace,
        actor: &Actor,
        workflow: &Workflow,
        (message, inputs): (&str, Object),
        repeat: &Repeat,
    ) -> Result<NewRun> {
        let (plans, pins) = self.pin(workspace, workflow).await?;
        let run = Run::new(&workflow.id, &plans[&workflow.id], message, inputs)?;
        let mut live = LiveRun { id: new_id("run"), run, plans, revision: 0, history_length: 0 };
        let now = Timestamp::now();
        let commit = live.advance(Event::Continue, self.models.default_model(workspace), now)?;
        let head = RunHead {
            id: live.id.clone(),
            workflow_id: workflow.id.clone(),
            workflow_name: workflow.name.clone(),
            workflow_version: workflow.version,
            status: commit.status.into(),
            started_by: actor.name.clone(),
            created_at: now,
            updated_at: now,
        };
        let insert = sql!(
            workspace.id,
            "INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision,
                               history_length, actor_id, actor_name, idempotency_key, request_hash, created_at,
                               updated_at, pins, summary, snapshot)
             VALUES ($1, $2, $3, $4, $5, $6, 1, $7, $8, $9, $10, $11, $12, $12, $13, $14, $15) ON CONFLICT DO NOTHING",
            &head.id,
            &head.workflow_id,
            &head.workflow_name,
            head.workflow_version,
            commit.status.name(),
            live.history_length,
            &actor.id,
            &actor.name,
            repeat.as_ref().map(|(key, _)| key.as_str()),
            repeat.as_ref().map(|(_, request)| request.as_str()),
            now,
            Json(pins),
            Json(&commit.summary),
            commit.snapshot,
        );
        let view = RunView { head, summary: commit.summary, questions: commit.appended.open_questions() };
        Ok(NewRun { workspace: workspace.id.clone(), view, insert, appended: commit.appended })
    }

    async fn earlier_run(&self, workspace: &WorkspaceId, repeat: &Repeat) -> Result<Option<RunView>> {
        let Some((key, request)) = repeat else { return Ok(None) };
        let select =
            sql!(workspace, "SELECT id, request_hash FROM runs WHERE workspace_id = $1 AND idempotency_key = $2", key);
        match self.store.first::<(String, String)>(select).await? {
            Some((id, earlier)) if earlier == *request => self.run(workspace, &id).await.map(Some),
            Some((id, _)) => refuse!(
                IdempotencyConflict,
                "The key {} started {id} with other arguments. Use a new key for a new run.",
                quote(key)
            ),
            None => Ok(None),
        }
    }
}
