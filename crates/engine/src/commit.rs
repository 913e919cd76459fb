//! The one transaction that saves a transition of a stored run, together with all that follows from it.

use synapse_accounts::credits::Charge;
use synapse_accounts::{Workspace, workspaces};
use synapse_base::ids::RunId;
use synapse_base::{Result, json, refuse};
use synapse_store::{Tx, WorkspaceId, jobs, sql};
use synapse_workflow::machine::{Status, Ticket};
use tokio::sync::oneshot;

use crate::cause::{CallerAction, Cause, EndedJob};
use crate::extensions::ExtraWrite;
use crate::given_files::GivenFiles;
use crate::live::LiveRun;
use crate::load::changed_meanwhile;
use crate::new_rows::NewRows;
use crate::places::{self, Admission};
use crate::questions::{self, Answered};
use crate::runs::{Completion, RunKind};
use crate::transition::Transition;
use crate::{report, topics};

pub(crate) struct Commit {
    run: RunUpdate,
    cause: Cause,
    snapshot: String,
    summary: String,
    rows: NewRows,
    /// The question that the event answers.
    pub(crate) answered: Option<Ticket>,
    pub(crate) extra: Option<ExtraWrite>,
    pub(crate) files: GivenFiles,
    for_starter: Option<(oneshot::Sender<Completion>, Completion)>,
}

/// How a run stands after a transition.
struct RunUpdate {
    workspace: WorkspaceId,
    id: RunId,
    kind: RunKind,
    revision: u32,
    status: Status,
    was_over: bool,
    was_running: bool,
    is_working: bool,
    needs_a_place: bool,
    places_are_limited: bool,
    approved: Option<bool>,
}

#[derive(PartialEq)]
pub(crate) enum Committed {
    /// The run has work under way, so its next event will come soon.
    Working,
    /// The run has paused, sleeps, waits in line or is over.
    Idle,
    /// The event's job was no longer this attempt's, so the transition was not saved.
    Stale,
}

impl Commit {
    pub(crate) fn new(
        workspace: &Workspace,
        live: &mut LiveRun,
        status_before: Status,
        transition: Transition,
        cause: Cause,
    ) -> Self {
        let run = RunUpdate {
            workspace: workspace.id.clone(),
            id: live.id.clone(),
            kind: live.kind,
            revision: live.revision,
            status: transition.status,
            was_over: status_before.is_over(),
            was_running: status_before == Status::Running,
            is_working: transition.is_working(),
            needs_a_place: transition.is_working() && live.takes_a_place(),
            places_are_limited: places::are_limited(workspace),
            approved: transition.approved,
        };
        let Transition { status, summary, snapshot, rows, .. } = transition;
        // The summary becomes text here, because on SQLite all transactions share one thread.
        let summary_text = json::to_text(&summary);
        let starter = live.starter.take_if(|_| status == Status::Completed);
        let completion = Completion { summary, history_length: rows.history_length, at: rows.at };
        let for_starter = starter.map(|starter| (starter, completion));
        Self {
            run,
            cause,
            snapshot,
            summary: summary_text,
            rows,
            answered: None,
            extra: None,
            files: GivenFiles::default(),
            for_starter,
        }
    }

    pub(crate) async fn save(self, tx: Tx) -> Result<Committed> {
        let Self { run, cause, snapshot, summary, rows, answered, extra, files, for_starter } = self;
        let tx = &tx;
        // The workspace's lock comes before any other, as everywhere.
        if run.places_are_limited && !run.needs_a_place {
            workspaces::lock(tx, &run.workspace).await?;
        }
        let ended: &[EndedJob] = if let Cause::Jobs(ended) = &cause { ended } else { &[] };
        // Only a charge under a plan takes that lock. Any other comes last, because all the runs of a workflow add to
        // one row.
        let charges = ended.iter().filter_map(|ended| ended.charge.as_ref());
        let (early_charges, late_charges): (Vec<_>, Vec<_>) = charges.partition(|charge| charge.is_under_a_plan());
        run.charge(tx, &early_charges).await?;
        for EndedJob { job, .. } in ended {
            if job.finish(tx).await? {
                continue;
            }
            if ended.len() > 1 {
                refuse!(WrongStatus, "One of the results is stale, so each must be delivered alone.");
            }
            run.charge(tx, &late_charges).await?;
            return Ok(Committed::Stale);
        }
        let admission = run.update_place(tx, &cause).await?;
        if let Cause::Caller(action) = &cause {
            run.record_action(tx, action, answered).await?;
        }
        run.update_row(tx, admission, &rows, summary, snapshot).await?;
        if run.status == Status::Cancelled {
            jobs::drop_jobs_of(tx, &run.workspace, &run.id).await?;
        }
        run.notify(tx);
        if let Some((starter, completion)) = for_starter {
            tx.report(move || _ = starter.send(completion));
        }
        if let Some(extra) = extra {
            extra(tx.clone()).await?;
        }
        files.claim(tx, &run.workspace, &run.id).await?;
        rows.save(tx, &run.workspace, admission).await?;
        run.charge(tx, &late_charges).await?;
        Ok(if run.is_working && admission == Admission::Admitted { Committed::Working } else { Committed::Idle })
    }
}

impl RunUpdate {
    async fn charge(&self, tx: &Tx, charges: &[&Charge]) -> Result<()> {
        for charge in charges {
            charge.save(tx, &self.workspace).await?;
        }
        Ok(())
    }

    /// A run that needs no place never waits for one, so it counts as admitted.
    async fn update_place(&self, tx: &Tx, cause: &Cause) -> Result<Admission> {
        // Lifting a limit admits the whole line, so a run that goes on working has nothing to look up.
        if self.needs_a_place && !self.places_are_limited && matches!(cause, Cause::Jobs(_)) {
            return Ok(Admission::Admitted);
        }
        if self.needs_a_place {
            return places::request(tx, &self.workspace, &self.id, self.places_are_limited).await;
        }
        places::leave(tx, &self.workspace, &self.id).await?;
        Ok(Admission::Admitted)
    }

    async fn record_action(&self, tx: &Tx, action: &CallerAction, answered: Option<Ticket>) -> Result<()> {
        for job_id in &action.unbegun_jobs {
            if !jobs::drop_if_unbegun(tx, &self.workspace, job_id).await? {
                refuse!(WrongStatus, "A call has left meanwhile.");
            }
        }
        if let Some(ticket) = answered {
            let answer = Answered {
                ticket,
                actor: &action.caller.actor,
                approved: self.approved,
                yes_digest: action.yes_digest.as_deref(),
                keeps_its_text: !action.is_a_models_reply,
            };
            questions::close(tx, &self.workspace, &self.id, answer).await?;
        }
        if self.status != Status::Cancelled {
            action.count_as_a_start(tx).await?;
        }
        // What a chat with the assistant builds is audited like any other build, but the chat itself is not.
        if !self.kind.is_private() {
            action.audit(tx, self.approved).await?;
        }
        Ok(())
    }

    /// Refuses if another commit has moved the run since it was loaded.
    async fn update_row(
        &self,
        tx: &Tx,
        admission: Admission,
        rows: &NewRows,
        summary: String,
        snapshot: String,
    ) -> Result<()> {
        let status = match admission {
            Admission::Admitted => self.status,
            Admission::InLine => Status::Queued,
        };
        // Naming the status makes SQLite write two indexes again. Under a limit, the row may have said "queued".
        let keeps_its_status = self.was_running && status == Status::Running && !self.places_are_limited;
        let update = if keeps_its_status {
            sql!(
                self.workspace,
                "UPDATE runs SET revision = $3, history_length = $4, updated_at = $5, summary = $6, snapshot = $7
                 WHERE workspace_id = $1 AND id = $2 AND revision = $3 - 1",
                &self.id,
                self.revision,
                rows.history_length,
                rows.at,
                summary,
                snapshot,
            )
        } else {
            sql!(
                self.workspace,
                "UPDATE runs SET revision = $3, history_length = $4, updated_at = $5, summary = $6, snapshot = $7,
                                 status = $8, needs_indexing = CASE
                                   WHEN $8 = 'completed' AND $2 <= (SELECT runs_passed FROM workspaces WHERE id = $1)
                                   THEN 1 ELSE needs_indexing END
                 WHERE workspace_id = $1 AND id = $2 AND revision = $3 - 1",
                &self.id,
                self.revision,
                rows.history_length,
                rows.at,
                summary,
                snapshot,
                status.name(),
            )
        };
        tx.queue_or_fail(update, changed_meanwhile).await
    }

    /// Those who wait, the log and the metrics all hear of the change after the commit.
    fn notify(&self, tx: &Tx) {
        if self.status == Status::Cancelled {
            tx.wake(&topics::cancelled(&self.id));
        }
        if self.status.is_settled() && !self.was_over {
            report::settled(tx, &self.id, self.status);
        }
        if !self.is_working {
            tx.wake(topics::settled(&self.id));
        }
        tx.wake(&topics::progress(&self.id));
    }
}
