//! The rows of the questions that runs have asked.

use serde::{Deserialize, Serialize};
use synapse_accounts::Actor;
use synapse_base::ids::RunId;
use synapse_base::{Result, Timestamp};
use synapse_store::jobs::NewJob;
use synapse_store::{Db, InList, Json, Query, Tx, WorkspaceId, row, sql, text_enum};
use synapse_workflow::machine::{Question, Ticket};

use crate::queues::MESSAGES;

static WATCHED: InList = InList::new(
    "SELECT run_id, ticket FROM questions WHERE workspace_id = $1 AND status = 'open' AND is_watched = 1 AND run_id",
);

#[derive(Clone)]
pub struct OpenQuestion {
    pub id: String,
    pub ticket: Ticket,
    pub asked_at: Timestamp,
    pub question: Question,
}

impl OpenQuestion {
    pub(crate) fn new(run_id: &RunId, ticket: Ticket, asked_at: Timestamp, question: Question) -> Self {
        Self { id: question_id(run_id, ticket), ticket, asked_at, question }
    }
}

/// The id ends like its run's id, so that an id from one run does not answer another's question.
fn question_id(run_id: &RunId, ticket: Ticket) -> String {
    format!("q{ticket}_{}", &run_id[run_id.len() - 8..])
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionStatus {
    Open,
    Answered,
    Withdrawn,
}

text_enum!(QuestionStatus);

/// All that is kept of a question for a person, open or closed.
pub struct StoredQuestion {
    pub asked: OpenQuestion,
    pub status: QuestionStatus,
    pub approved: Option<bool>,
    pub closed_at: Option<Timestamp>,
    pub answerer_name: Option<String>,
}

row! {
    struct Columns {
        asked_at: Timestamp,
        question: Json<Question>,
        status: QuestionStatus,
        approved: Option<bool>,
        closed_at: Option<Timestamp>,
        answerer_name: Option<String>,
    }
}

pub async fn find(db: &Db, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<Option<StoredQuestion>> {
    let select = sql!(
        workspace,
        r#"SELECT asked_at, question, status, approved, closed_at, answerer_name FROM questions
           WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND question NOT LIKE '{"kind":"model"%'"#,
        run_id,
        ticket
    );
    let Some(row) = db.first::<Columns>(select).await? else { return Ok(None) };
    let Columns { asked_at, question: Json(question), status, approved, closed_at, answerer_name } = row;
    let asked = OpenQuestion::new(run_id, ticket, asked_at, question);
    Ok(Some(StoredQuestion { asked, status, approved, closed_at, answerer_name }))
}

/// Enqueues a job in [`MESSAGES`] that is due once the question is closed or erased, which may be now.
pub async fn when_closed(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket, job: NewJob) -> Result<()> {
    // This locks the row, so a commit that closes the question either sees the mark or has come first.
    let mark = sql!(
        workspace,
        "UPDATE questions SET is_watched = 1
         WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND status = 'open'",
        run_id,
        ticket
    );
    let is_open = tx.execute(mark).await? == 1;
    MESSAGES.add(tx, if is_open { job.parked_under(subject_of_watchers(run_id, ticket)) } else { job }).await
}

fn subject_of_watchers(run_id: &RunId, ticket: Ticket) -> String {
    format!("{run_id}/{ticket}/closed")
}

/// `update` closes questions of the run, and returns `ticket` and `is_watched` of each.
async fn close_rows(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, update: Query) -> Result<()> {
    for (ticket, is_watched) in tx.all::<(Ticket, bool)>(update).await? {
        if is_watched {
            MESSAGES.release(tx, workspace, &subject_of_watchers(run_id, ticket)).await?;
        }
    }
    Ok(())
}

/// This is for runs that are about to be erased with their open questions.
pub(crate) async fn release_watchers(tx: &Tx, workspace: &WorkspaceId, run_ids: &[RunId]) -> Result<()> {
    for (run_id, ticket) in WATCHED.all::<(RunId, Ticket)>(tx, workspace, run_ids).await? {
        MESSAGES.release(tx, workspace, &subject_of_watchers(&run_id, ticket)).await?;
    }
    Ok(())
}

/// Returns the ids of all the questions that the run has ever asked.
pub(crate) async fn all_ids(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Vec<String>> {
    let select = sql!(workspace, "SELECT ticket FROM questions WHERE workspace_id = $1 AND run_id = $2", run_id);
    Ok(db.all(select).await?.into_iter().map(|ticket| question_id(run_id, ticket)).collect())
}

pub(crate) async fn insert(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, open: OpenQuestion) -> Result<()> {
    let insert = sql!(
        workspace,
        "INSERT INTO questions (workspace_id, run_id, ticket, status, asked_at, question, definition_id)
         VALUES ($1, $2, $3, 'open', $4, $5,
                 (SELECT workflow_id FROM runs WHERE workspace_id = $1 AND id = $2 AND kind IN ('workflow', 'chat')))",
        run_id,
        open.ticket,
        open.asked_at,
        Json(open.question),
    );
    tx.execute(insert).await?;
    Ok(())
}

/// What a question's row keeps of its answer.
pub(crate) struct Answered<'a> {
    pub(crate) ticket: Ticket,
    pub(crate) actor: &'a Actor,
    /// This is `None` unless the question was an approval.
    pub(crate) approved: Option<bool>,
    pub(crate) yes_digest: Option<&'a str>,
    /// A model's prompt is not kept, because each of an agent's prompts repeats the one before it.
    pub(crate) keeps_its_text: bool,
}

pub(crate) async fn close(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, answer: Answered<'_>) -> Result<()> {
    let update = sql!(
        workspace,
        "UPDATE questions SET status = 'answered', closed_at = $4, answered_by = $5, approved = $6, yes_digest = $7,
                              question = COALESCE($8, question), answerer_name = $9
         WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND status = 'open' RETURNING ticket, is_watched",
        run_id,
        answer.ticket,
        Timestamp::now(),
        &answer.actor.id,
        answer.approved,
        answer.yes_digest,
        (!answer.keeps_its_text).then_some(r#"{"kind":"model"}"#),
        &answer.actor.name,
    );
    close_rows(tx, workspace, run_id, update).await
}

pub(crate) async fn withdraw(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<()> {
    let update = sql!(
        workspace,
        "UPDATE questions SET status = 'withdrawn', closed_at = $4
         WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND status = 'open' RETURNING ticket, is_watched",
        run_id,
        ticket,
        Timestamp::now(),
    );
    close_rows(tx, workspace, run_id, update).await
}

pub(crate) async fn withdraw_all(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    let update = sql!(
        workspace,
        "UPDATE questions SET status = 'withdrawn', closed_at = $3
         WHERE workspace_id = $1 AND run_id = $2 AND status = 'open' RETURNING ticket, is_watched",
        run_id,
        Timestamp::now(),
    );
    close_rows(tx, workspace, run_id, update).await
}
