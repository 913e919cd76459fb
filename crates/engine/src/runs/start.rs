//! Starting a run. Its first burst of steps happens before its first commit, so a short run is a single one.

use serde_json::json;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, Workspace, credits};
use synapse_base::ids::new_id;
use synapse_base::json::{self, Object};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Error, Result, Timestamp, refuse};
use synapse_store::{Json, Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Event, Run};

use super::commit::Commit;
use super::deliver::LiveRun;
use super::{RunHead, RunView, places, report};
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
    /// The limit that it counts toward.
    pub meter: Option<Meter>,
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
    head: RunHead,
    actor_id: String,
    pins: Pins,
    repeat: Repeat,
    begun: Commit,
    /// What is saved instead if there is no place for it.
    queued: Option<Commit>,
    pub(crate) turn: Option<NewTurn>,
    pub(crate) meter: Option<Meter>,
    /// A schedule has one run at a time, so it joins even a full line.
    pub(crate) is_scheduled: bool,
}

impl NewRun {
    pub(crate) async fn save(self, tx: &Tx) -> Result<RunView> {
        self.save_unless_repeated(tx).await?.ok_or_else(id_taken)
    }

    /// `None` if another run has its idempotency key.
    async fn save_unless_repeated(self, tx: &Tx) -> Result<Option<RunView>> {
        let Self { workspace, mut head, actor_id, pins, repeat, begun, queued, turn, meter, is_scheduled } = self;
        let needs_a_place = queued.is_some() && begun.is_working();
        let is_in_line = queued.is_some() && places::free(tx, &workspace).await? == 0;
        let Commit { status, summary, snapshot, appended } = queued.filter(|_| is_in_line).unwrap_or(begun);
        (head.status, head.history_length) = (status.into(), if is_in_line { 0 } else { head.history_length });
        let insert = sql!(
            workspace,
            "INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision,
                               history_length, actor_id, actor_name, idempotency_key, request_hash, created_at,
                               updated_at, pins, summary, snapshot, session_id)
             SELECT id, $2, $3, $4, $5, $6, 1, $7, $8, $9, $10, $11, $12, $12, $13, $14, $15, $16 FROM workspaces WHERE id = $1
             ON CONFLICT DO NOTHING",
            &head.id,
            &head.workflow_id,
            &head.workflow_name,
            head.workflow_version,
            status.name(),
            head.history_length,
            actor_id,
            &head.started_by,
            repeat.as_ref().map(|(key, _)| key.as_str()),
            repeat.as_ref().map(|(_, request)| request.as_str()),
            head.created_at,
            Json(pins),
            Json(&summary),
            snapshot,
            head.session_id.as_deref(),
        );
        if tx.execute(insert).await? == 0 {
            return Ok(None);
        }
        if let Some(meter) = meter {
            meter.count(tx).await?;
        }
        if let Some(turn) = turn {
            turn.save(tx, &workspace, &head.id).await?;
        }
        report::started(tx, &head.id, &head.workflow_id);
        if status.is_settled() {
            report::settled(tx, &head.id, status);
        }
        let mut view = RunView { head, summary, questions: appended.open_questions(), queue_position: None };
        if is_in_line {
            view.queue_position = Some(places::join_the_line(tx, &workspace, &view.head.id, is_scheduled).await?);
        } else if needs_a_place {
            places::enter(tx, &workspace, &view.head.id, true).await?;
        }
        appended.write(tx, &workspace, is_in_line).await.map(|()| Some(view))
    }
}

fn id_taken() -> Error {
    Error::internal("A new run's id was taken, or its workspace deleted.")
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
        let new = NewRun { meter: start.meter, ..new };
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
        credits::ensure_some_left(&self.store, workspace).await?;
        let pinned = self.pinned(&workspace.id, &id, version, &pins).await?;
        let root = if pins.is_chat { CHAT_PLAN } else { &id };
        let new = |inputs| Run::new(root, &pinned.plans[root], message, inputs);
        let untouched =
            (places::are_limited(workspace) && pinned.takes_a_place()).then(|| new(inputs.clone())).transpose()?;
        let run = new(inputs)?;
        let mut live = LiveRun {
            id: new_id(if pins.assistant.is_some() { assistant::RUN_PREFIX } else { "run" }),
            run,
            pinned,
            revision: 0,
            history_length: 0,
        };
        let now = Timestamp::now();
        let begun = live.advance(Event::Continue, workspace, &self.models, now).await?;
        let head = RunHead {
            id: live.id.clone(),
            workflow_id: id,
            workflow_name: name,
            workflow_version: version,
            status: begun.status.into(),
            started_by: actor.name.clone(),
            created_at: now,
            updated_at: now,
            history_length: live.history_length,
            session_id,
        };
        let queued = untouched.map(|run| Commit::queued(&head.id, run, now));
        let (workspace, actor_id, repeat) = (workspace.id.clone(), actor.id.clone(), repeat.clone());
        Ok(NewRun {
            workspace,
            head,
            actor_id,
            pins,
            repeat,
            begun,
            queued,
            turn: None,
            meter: None,
            is_scheduled: false,
        })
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
