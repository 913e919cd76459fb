//! A new run, from its first transition to the commit that makes it exist.

use std::sync::Arc;

use futures::future::BoxFuture;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, Workspace, credits};
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::{Error, Result, Timestamp};
use synapse_store::{Json, Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Event, Run};
use synapse_workflow::replay::Journal;

use super::Subject;
use crate::engine::Engine;
use crate::extensions::ExtraWrite;
use crate::given_files::GivenFiles;
use crate::idempotency::Idempotency;
use crate::live::{LiveRun, StoredSize};
use crate::places::{self, Admission, IfLineIsFull};
use crate::runs::{RunHead, RunKind, RunView};
use crate::search::Request;
use crate::settling::Starter;
use crate::transition::Transition;
use crate::{persistent_keys, report};

/// A run that has made its first transition. It does not exist until it is saved.
pub struct NewRun {
    engine: Arc<Engine>,
    workspace: WorkspaceId,
    head: RunHead,
    request: Request,
    files: GivenFiles,
    live: Box<LiveRun>,
    first: Transition,
    /// Under a limit on runs at once, this is saved in place of `first` if no place is free.
    if_in_line: Option<Transition>,
    pub(super) idempotency: Option<Idempotency>,
    /// The start counts toward this limit.
    pub meter: Option<Meter>,
    pub if_line_is_full: IfLineIsFull,
    pub extra: Option<ExtraWrite>,
}

impl NewRun {
    pub fn prepare<'a>(
        engine: &'a Engine,
        workspace: &'a Workspace,
        actor: &'a Actor,
        subject: Subject,
        message: &'a str,
        inputs: Object,
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            credits::ensure_some_left(&engine.store, workspace).await?;
            let Subject { root, name, session_id, dry_run } = subject;
            let pinned = root.load_pinned(engine, &workspace.id).await?;
            let program = pinned.programs[root.program_key()].clone();
            let new_machine = |inputs| -> Result<_> {
                let journal = root.kind.keeps_a_journal().then(|| {
                    Journal::of_new_run(message, &inputs, &engine.definitions.models.default_model(workspace))
                });
                let mut run = match &dry_run.only_step {
                    Some(step_id) => Run::from_step(root.program_key(), &program, step_id, message, inputs)?,
                    None => Run::new(root.program_key(), &program, message, inputs)?,
                };
                if root.kind == RunKind::DryRun {
                    run.make_dry(&pinned.programs, &dry_run.step_results)?;
                }
                if dry_run.only_step.is_some() {
                    run.end_after_one_step();
                }
                Ok((run, journal))
            };
            let request = Request::new(message, &inputs);
            let mut files = GivenFiles::in_inputs(&inputs);
            files.add_those_of(&pinned.programs);
            let spare = places::are_limited(workspace).then(|| new_machine(inputs.clone())).transpose()?;
            let (run, journal) = new_machine(inputs)?;
            let mut live = Box::new(LiveRun {
                id: RunId::generate(),
                kind: root.kind,
                run,
                pins: root.pins.clone(),
                pinned,
                restored_at: None,
                revision: 0,
                history_length: 0,
                size: StoredSize::default(),
                starter: None,
            });
            let first = Transition::apply(engine, workspace, &mut live, vec![Event::Continue], journal).await?;
            let now = first.rows.at;
            let if_in_line = spare
                .filter(|_| live.takes_a_place())
                .map(|(run, journal)| Transition::before_first_step(engine, workspace, &live, run, journal, now));
            let head = RunHead {
                id: live.id.clone(),
                kind: root.kind,
                definition_id: root.id,
                definition_name: name,
                definition_version: root.version,
                status: first.status,
                starter_id: actor.id.clone(),
                started_by: actor.name.clone(),
                created_at: now,
                updated_at: now,
                history_length: live.history_length,
                session_id,
            };
            Ok(Self {
                engine: engine.shared(),
                workspace: workspace.id.clone(),
                head,
                request,
                files,
                live,
                first,
                if_in_line,
                idempotency: None,
                meter: None,
                if_line_is_full: IfLineIsFull::Refuse,
                extra: None,
            })
        })
    }

    pub fn id(&self) -> &RunId {
        &self.head.id
    }

    /// Begins to listen for the run's end, if it has work to do.
    pub(super) fn starter(&mut self) -> Option<Starter> {
        self.first.is_working().then(|| Starter::of(&self.engine, &mut self.live))
    }

    /// Makes the run ask before it writes, because the same run may have been started before a restore at this time.
    pub fn mark_as_restored(&mut self, restored_at: Timestamp) {
        self.live.restored_at = Some(restored_at);
        for transition in std::iter::once(&mut self.first).chain(&mut self.if_in_line) {
            transition.rows.work.mark_as_restored(restored_at);
        }
    }

    pub fn save(self, tx: &Tx) -> BoxFuture<'_, Result<RunView>> {
        Box::pin(async move { self.save_unless_repeated(tx).await?.ok_or_else(not_inserted) })
    }

    /// Returns `None` if another run has its idempotency key.
    pub(super) async fn save_unless_repeated(self, tx: &Tx) -> Result<Option<RunView>> {
        let Self {
            engine,
            workspace,
            mut head,
            request,
            files,
            live,
            mut first,
            if_in_line,
            idempotency,
            meter,
            if_line_is_full,
            extra,
        } = self;
        let needs_a_place = if_in_line.is_some() && first.is_working();
        let mut admission = Admission::Admitted;
        if let Some(before_first_step) = if_in_line {
            admission = places::next_admission(tx, &workspace).await?;
            if admission == Admission::InLine {
                first = before_first_step;
                head.status = first.status;
                head.history_length = first.rows.history_length;
            }
        }
        if !insert_row(tx, &workspace, &head, &request, &live, idempotency.as_ref(), &mut first).await? {
            return Ok(None);
        }
        request.save_if_long(tx, &workspace, &head.id).await?;
        files.claim(tx, &workspace, &head.id).await?;
        if let Some(meter) = meter {
            meter.count(tx).await?;
        }
        if let Some(extra) = extra {
            extra(tx.clone()).await?;
        }
        report::started(tx, &head.id, &head.definition_id);
        if head.status.is_settled() {
            report::settled(tx, &head.id, head.status);
        }
        let mut queue_position = None;
        if admission == Admission::InLine {
            queue_position = Some(places::join_line(tx, &workspace, &head.id, if_line_is_full).await?);
        } else if needs_a_place {
            places::enter(tx, &workspace, &head.id, Admission::Admitted).await?;
        }
        if first.is_working() {
            let workspace = workspace.clone();
            tx.report(move || engine.live.keep(&workspace, live));
        }
        let questions = first.rows.open_questions();
        first.rows.save(tx, &workspace, admission).await?;
        let summary = first.summary;
        let waits_for_keys = persistent_keys::is_behind_another(tx, &workspace, &head.id, &summary).await?;
        Ok(Some(RunView { questions, queue_position, waits_for_keys, ..RunView::new(head, summary) }))
    }
}

pub(super) fn not_inserted() -> Error {
    Error::internal("A new run's id was taken, or its workspace deleted.")
}

/// Takes the snapshot out of `first`. Returns false if the idempotency key is taken, or the workspace is gone.
async fn insert_row(
    tx: &Tx,
    workspace: &WorkspaceId,
    head: &RunHead,
    request: &Request,
    live: &LiveRun,
    idempotency: Option<&Idempotency>,
    first: &mut Transition,
) -> Result<bool> {
    let insert = sql!(
        workspace,
        "INSERT INTO runs (workspace_id, id, kind, workflow_id, workflow_name, workflow_version, status, revision,
                           history_length, actor_id, actor_name, idempotency_key, request_hash, created_at,
                           updated_at, pins, summary, snapshot, session_id, restored_at, message_start, request,
                           needs_indexing)
         SELECT id, $2, $3, $4, $5, $6, $7, 1, $8, $9, $10, $11, $12, $13, $13, $14, $15, $16, $17, $18, $19, $20,
                CASE WHEN $2 <= runs_passed THEN 1 END
         FROM workspaces WHERE id = $1
         ON CONFLICT DO NOTHING",
        &head.id,
        head.kind,
        &head.definition_id,
        &head.definition_name,
        head.definition_version,
        head.status.name(),
        head.history_length,
        &head.starter_id,
        &head.started_by,
        idempotency.map(|idempotency| idempotency.key.as_str()),
        idempotency.map(|idempotency| idempotency.request_digest.as_str()),
        head.created_at,
        Json(&live.pins),
        Json(&first.summary),
        std::mem::take(&mut first.snapshot),
        head.session_id.as_ref(),
        live.restored_at,
        &request.message_start,
        request.inline(),
    );
    Ok(tx.execute(insert).await? == 1)
}
