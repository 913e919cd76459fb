//! Reading runs, their open questions and their history, and waiting for one to settle.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, Timestamp};
use synapse_store::{Db, FromValue, Joined, Json, Value, WorkspaceId, row, sql};
use synapse_workflow::machine::{Citations, Failure, Question, Record, Status, Ticket, UnconfirmedCall, Usage};

use super::{places, settled_topic};
use crate::Engine;

row! {
    pub struct RunHead {
        pub id: String,
        pub workflow_id: String,
        pub workflow_name: String,
        pub workflow_version: u32,
        pub status: StatusColumn,
        pub started_by: String,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
        pub history_length: u32,
        /// For a turn of a chat. Its `workflow_` fields are then about its agent.
        pub session_id: Option<String>,
    }
}

const HEAD_COLUMNS: usize = 10;

macro_rules! select_heads {
    ($rest:literal) => {
        concat!(
            "SELECT id, workflow_id, workflow_name, workflow_version, r.status, actor_name, created_at, updated_at,
                    history_length, session_id",
            $rest
        )
    };
}

pub struct StatusColumn(pub Status);

impl From<Status> for StatusColumn {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl FromValue for StatusColumn {
    fn from_value(value: Value) -> Result<Self> {
        serde_json::from_value(String::from_value(value)?.into()).map(Self).map_err(Error::internal)
    }
}

/// What a reader needs of the machine's state, saved beside it so that reading a run does not load it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cited: Option<Citations>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wakes_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub under_way: Vec<Record>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfirmed_calls: Vec<UnconfirmedCall>,
}

/// What a waiter does about a run that will sleep for longer than it waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Sleeper {
    Report,
    /// For a caller who polls, and would otherwise spin.
    WaitOut,
}

pub struct RunView {
    pub head: RunHead,
    pub summary: Summary,
    /// In the order in which they were asked.
    pub questions: Vec<OpenQuestion>,
    pub queue_position: Option<u32>,
}

impl RunView {
    pub fn is_settled(&self) -> bool {
        self.head.status.0.is_settled()
    }
}

pub struct OpenQuestion {
    pub id: String,
    pub ticket: Ticket,
    pub asked_at: Timestamp,
    pub question: Question,
}

impl OpenQuestion {
    pub(super) fn new(run_id: &str, ticket: Ticket, asked_at: Timestamp, question: Question) -> Self {
        Self { id: question_id(run_id, ticket), ticket, asked_at, question }
    }
}

/// Ends like its run's id, so that an id from one run does not answer another's question.
pub(super) fn question_id(run_id: &str, ticket: Ticket) -> String {
    format!("q{ticket}_{}", &run_id[run_id.len() - 8..])
}

pub fn no_such_run(run_id: &str) -> Error {
    Error::new(Code::NotFound, format!("There is no run {}. list_runs shows the recent ones.", quote(run_id)))
}

type HeadAnd<T> = Joined<HEAD_COLUMNS, RunHead, T>;

impl Engine {
    pub async fn run(&self, workspace: &WorkspaceId, run_id: &str) -> Result<RunView> {
        // One statement, so that the status and the questions are of the same moment.
        let select = sql!(
            workspace,
            select_heads!(
                ", summary, ticket, asked_at, question FROM runs r
                 LEFT JOIN questions q ON q.workspace_id = r.workspace_id AND q.run_id = r.id AND q.status = 'open'
                 WHERE r.workspace_id = $1 AND id = $2 ORDER BY ticket"
            ),
            run_id,
        );
        type Rest = (Json<Summary>, Option<Ticket>, Option<Timestamp>, Option<Json<Question>>);
        let mut view = None;
        for Joined(head, (Json(summary), ticket, asked_at, question)) in self.store.all::<HeadAnd<Rest>>(select).await?
        {
            let view = view.get_or_insert(RunView { head, summary, questions: Vec::new(), queue_position: None });
            if let (Some(ticket), Some(asked_at), Some(Json(question))) = (ticket, asked_at, question) {
                view.questions.push(OpenQuestion::new(run_id, ticket, asked_at, question));
            }
        }
        let mut view = view.ok_or_else(|| no_such_run(run_id))?;
        if view.head.status.0 == Status::Queued {
            // It was first in line if it has been let in since.
            view.queue_position = Some(places::position(&self.store, workspace, run_id).await?.max(1));
        }
        Ok(view)
    }

    /// As [`settled_run`](Self::settled_run), after a start or an answer was saved. The caller must learn that it was,
    /// whatever the database does next, or would repeat it.
    pub async fn run_after_saving(
        &self,
        workspace: &WorkspaceId,
        run_id: &str,
        patience: Duration,
        as_saved: Option<RunView>,
    ) -> Result<RunView> {
        match self.settled_run(workspace, run_id, patience, Sleeper::Report).await {
            Err(error) if error.code == Code::Unavailable => as_saved.ok_or_else(|| {
                let message = format!("It was accepted, so do not repeat it. The database is away; get_run shows {run_id} once it is back.");
                Error::new(Code::Unconfirmed, message)
            }),
            read => read,
        }
    }

    /// The run once it has paused or ended, or as it is when `patience` runs out or the server stops.
    pub async fn settled_run(
        &self,
        workspace: &WorkspaceId,
        run_id: &str,
        patience: Duration,
        sleeper: Sleeper,
    ) -> Result<RunView> {
        let mut settled = self.store.listen(settled_topic(run_id));
        let deadline = tokio::time::Instant::now() + patience;
        let last_moment = Timestamp::now().plus(patience);
        let (mut may_wait, mut last_seen) = (!patience.is_zero(), None);
        loop {
            match self.run(workspace, run_id).await {
                Ok(run) => {
                    let oversleeps = sleeper == Sleeper::Report && run.summary.wakes_at > Some(last_moment);
                    if run.is_settled() || oversleeps || !may_wait {
                        return Ok(run);
                    }
                    last_seen = Some(run);
                }
                Err(error) if error.code != Code::Unavailable => return Err(error),
                Err(error) if !may_wait => return last_seen.ok_or(error),
                // The wait outlasts a restart of the database.
                Err(_) => {}
            }
            tokio::select! {
                () = settled.woken() => {}
                () = tokio::time::sleep_until(deadline) => may_wait = false,
                () = self.node.stopping.cancelled() => may_wait = false,
            }
        }
    }
}

#[derive(Default)]
pub struct RunFilter<'a> {
    pub workflow_id: Option<&'a str>,
    pub status: Option<&'a str>,
    pub before: Option<&'a str>,
}

/// Newest first. Each kind of filter has its own statement, so that each can use its index.
pub async fn list(db: &Db, workspace: &WorkspaceId, filter: RunFilter<'_>, most: u32) -> Result<Vec<RunHead>> {
    macro_rules! newest {
        ($condition:literal $(, $argument:expr)*) => {
            sql!(
                workspace,
                concat!(select_heads!(" FROM runs r WHERE workspace_id = $1 AND id > 'run' AND id < $2 "), $condition, " ORDER BY id DESC LIMIT $3"),
                filter.before.unwrap_or("z"),
                most
                $(, $argument)*
            )
        };
    }
    db.all(match (filter.workflow_id, filter.status) {
        (None, None) => newest!(""),
        (None, Some("completed")) => newest!("AND status = 'completed'"),
        (None, Some(status)) => newest!("AND status = $4 AND status <> 'completed'", status),
        (Some(workflow), None) => newest!("AND workflow_id = $4", workflow),
        (Some(workflow), Some("completed")) => newest!("AND workflow_id = $4 AND status = 'completed'", workflow),
        (Some(workflow), Some(status)) => {
            newest!("AND workflow_id = $4 AND status = $5 AND status <> 'completed'", workflow, status)
        }
    })
    .await
}

pub(crate) async fn unfinished_of(db: &Db, workspace: &WorkspaceId, workflow_id: &str) -> Result<Vec<String>> {
    let select = sql!(
        workspace,
        "SELECT id FROM runs WHERE workspace_id = $1 AND status IN ('queued', 'running', 'paused') AND status <> 'completed'
         AND workflow_id = $2 LIMIT 10",
        workflow_id,
    );
    db.all(select).await
}

/// The open questions of all runs, oldest run first, after the given run and ticket.
pub async fn waiting(
    db: &Db,
    workspace: &WorkspaceId,
    after: (&str, Ticket),
    most: u32,
) -> Result<Vec<(RunHead, OpenQuestion)>> {
    let select = sql!(
        workspace,
        select_heads!(
            ", ticket, asked_at, question FROM questions q JOIN runs r ON r.workspace_id = q.workspace_id AND r.id = q.run_id
             WHERE q.workspace_id = $1 AND q.status = 'open' AND (run_id, ticket) > ($2, $3) ORDER BY run_id, ticket LIMIT $4"
        ),
        after.0.max("run"),
        after.1,
        most,
    );
    let rows = db.all::<HeadAnd<(Ticket, Timestamp, Json<Question>)>>(select).await?;
    let pair = |Joined(head, (ticket, asked_at, Json(question))): HeadAnd<_>| {
        let open = OpenQuestion::new(&head.id, ticket, asked_at, question);
        (head, open)
    };
    Ok(rows.into_iter().map(pair).collect())
}

/// Up to `most` entries of a run's history, after the first `skip`.
pub async fn history(db: &Db, workspace: &WorkspaceId, run_id: &str, skip: u32, most: u32) -> Result<Vec<Record>> {
    let select = sql!(
        workspace,
        "SELECT upto, records FROM run_history WHERE workspace_id = $1 AND run_id = $2 AND upto > $3 AND upto <=
           COALESCE((SELECT MIN(upto) FROM run_history WHERE workspace_id = $1 AND run_id = $2 AND upto >= $3 + $4), $3 + $4)
         ORDER BY upto",
        run_id,
        skip,
        most,
    );
    let rows: Vec<(u32, Json<Vec<Record>>)> = db.all(select).await?;
    let before_first = rows.first().map_or(skip, |(upto, Json(records))| upto - records.len() as u32);
    let records = rows.into_iter().flat_map(|(_, Json(records))| records);
    Ok(records.skip((skip - before_first) as usize).take(most as usize).collect())
}

/// The id of who started it.
pub async fn starter(db: &Db, workspace: &WorkspaceId, run_id: &str) -> Result<String> {
    let select = sql!(workspace, "SELECT actor_id FROM runs WHERE workspace_id = $1 AND id = $2", run_id);
    db.first(select).await?.ok_or_else(|| no_such_run(run_id))
}

row! {
    /// A question, open or not.
    pub struct Asked {
        /// open, answered or withdrawn.
        pub status: String,
        pub approved: Option<bool>,
        pub closed_at: Option<Timestamp>,
    }
}

pub async fn asked(db: &Db, workspace: &WorkspaceId, run_id: &str, ticket: Ticket) -> Result<Option<Asked>> {
    db.first(sql!(
        workspace,
        "SELECT status, approved, closed_at FROM questions WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3",
        run_id,
        ticket
    ))
    .await
}
