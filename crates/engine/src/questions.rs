//! The rows of the questions that runs have asked.

use serde::{Deserialize, Serialize};
use synapse_base::ids::RunId;
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql, text_enum};
use synapse_workflow::machine::{Question, Ticket};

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

row! {
    /// A question that may be open or closed.
    pub struct Asked {
        pub status: QuestionStatus,
        pub approved: Option<bool>,
        pub closed_at: Option<Timestamp>,
    }
}

pub async fn find(db: &Db, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<Option<Asked>> {
    let select = sql!(
        workspace,
        "SELECT status, approved, closed_at FROM questions WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3",
        run_id,
        ticket
    );
    db.first(select).await
}

/// Returns the ids of all the questions that the run has ever asked.
pub(crate) async fn all_ids(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Vec<String>> {
    let select = sql!(workspace, "SELECT ticket FROM questions WHERE workspace_id = $1 AND run_id = $2", run_id);
    Ok(db.all(select).await?.into_iter().map(|ticket| question_id(run_id, ticket)).collect())
}

pub(crate) async fn insert(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, open: OpenQuestion) -> Result<()> {
    let insert = sql!(
        workspace,
        "INSERT INTO questions (workspace_id, run_id, ticket, status, asked_at, question)
         VALUES ($1, $2, $3, 'open', $4, $5)",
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
    pub(crate) actor_id: &'a str,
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
                              question = COALESCE($8, question)
         WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND status = 'open'",
        run_id,
        answer.ticket,
        Timestamp::now(),
        answer.actor_id,
        answer.approved,
        answer.yes_digest,
        (!answer.keeps_its_text).then_some(r#"{"kind":"model"}"#),
    );
    tx.execute(update).await?;
    Ok(())
}

pub(crate) async fn withdraw(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<()> {
    let update = sql!(
        workspace,
        "UPDATE questions SET status = 'withdrawn', closed_at = $4
         WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND status = 'open'",
        run_id,
        ticket,
        Timestamp::now(),
    );
    tx.execute(update).await?;
    Ok(())
}

pub(crate) async fn withdraw_all(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    let update = sql!(
        workspace,
        "UPDATE questions SET status = 'withdrawn', closed_at = $3
         WHERE workspace_id = $1 AND run_id = $2 AND status = 'open'",
        run_id,
        Timestamp::now(),
    );
    tx.execute(update).await?;
    Ok(())
}
