//! Starting a run. Its first burst of steps happens before its first commit, so a short run is a single one.

use serde_json::json;
use synapse_accounts::{Actor, Workspace};
use synapse_base::json::{self, Object};
use synapse_base::token::new_id;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Error, Result, Timestamp, refuse};
use synapse_store::{Json, Query, Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Event, Run};

use super::commit::Appended;
use super::deliver::LiveRun;
use super::{RunHead, RunView};
use crate::chats::NewTurn;
use crate::pinning::Pinning;
use crate::pins::{CHAT_PLAN, Pins};
use crate::workflows::Workflow;
use crate::{Engine, assistant};

pub struct Start {
    pub message: String,
    pub inputs: Object,
    /// A repeat with the same key gets the first run, and starts none.
    pub idempotency_key: Option<String>,
}

/// The workflow that a run is of, or the agent that it is a chat with.
pub(crate) struct Subject {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) version: u32,
    pub(crate) pins: Pins,
    pub(crate) session_id: Option<String>,
}

/// A run that has had its first turn, and does not exist until it is saved.
pub(crate) struct NewRun {
    workspace: WorkspaceId,
    view: RunView,
    insert: Query,
    appended: Appended,
    pub(crate) turn: Option<NewTurn>,
}

impl NewRun {
    pub(crate) async fn save(self, tx: &Tx) -> Result<RunView> {
        self.save_unless_repeated(tx).await?.ok_or_else(id_taken)
    }

    /// `None` if another run has its idempotency key.
    async fn save_unless_repeated(self, tx: &Tx) -> Result<Option<RunView>> {
        if tx.execute(self.insert).await? == 0 {
            return Ok(None);
        }
        if let Some(turn) = self.turn {
            turn.save(tx, &self.workspace, &self.view.head.id).await?;
        }
        self.appended.write(tx, &self.workspace).await.map(|()| Some(self.view))
    }
}

fn id_taken() -> Error {
    Error::internal("A new run's id was taken.")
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
        let subject = self.subject(workspace, workflow).await?;
        let new = self.new_run(workspace, actor, subject, (&start.message, start.inputs), &repeat).await?;
        if let Some(run) = self.store.write(|tx| async move { new.save_unless_repeated(&tx).await }).await? {
            return Ok(run);
        }
        self.earlier_run(&workspace.id, &repeat).await?.ok_or_else(id_taken)
    }

    /// Refuses, with every reason, if it cannot run.
    pub(crate) async fn subject(&self, workspace: &Workspace, workflow: &Workflow) -> Result<Subject> {
        let pins = Pinning::of_workflow(self, workspace, workflow).await?.into_pins(&workflow.name)?;
        Ok(Subject {
            id: workflow.id.clone(),
            name: workflow.name.clone(),
            version: workflow.version,
            pins,
            session_id: None,
        })
    }

    pub(crate) async fn new_run(
        &self,
        workspace: &Workspace,
        actor: &Actor,
        Subject { id, name, version, pins, session_id }: Subject,
        (message, inputs): (&str, Object),
        repeat: &Repeat,
    ) -> Result<NewRun> {
        let pinned = self.pinned(&workspace.id, &id, version, &pins).await?;
        let root = if pins.is_chat { CHAT_PLAN } else { &id };
        let run = Run::new(root, &pinned.plans[root], message, inputs)?;
        let mut live = LiveRun {
            id: new_id(if pins.assistant.is_some() { assistant::RUN_PREFIX } else { "run" }),
            run,
            pinned,
            revision: 0,
            history_length: 0,
        };
        let now = Timestamp::now();
        let commit = live.advance(Event::Continue, workspace, &self.models, now)?;
        let head = RunHead {
            id: live.id.clone(),
            workflow_id: id,
            workflow_name: name,
            workflow_version: version,
            status: commit.status.into(),
            started_by: actor.name.clone(),
            created_at: now,
            updated_at: now,
            history_length: live.history_length,
            session_id,
        };
        let insert = sql!(
            workspace.id,
            "INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision,
                               history_length, actor_id, actor_name, idempotency_key, request_hash, created_at,
                               updated_at, pins, summary, snapshot, session_id)
             VALUES ($1, $2, $3, $4, $5, $6, 1, $7, $8, $9, $10, $11, $12, $12, $13, $14, $15, $16)
             ON CONFLICT DO NOTHING",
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
            head.session_id.as_deref(),
        );
        let view = RunView { head, summary: commit.summary, questions: commit.appended.open_questions() };
        Ok(NewRun { workspace: workspace.id.clone(), view, insert, appended: commit.appended, turn: None })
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
