//! Lists the runs that wait for an answer.

use synapse_base::Result;
use synapse_store::{Db, Joined, Query, WorkspaceId, sql};
use synapse_workflow::machine::Ticket;

use super::view::QuestionColumns;
use super::{HeadAnd, RunHead, select_heads};
use crate::questions::OpenQuestion;

pub struct WaitingRun {
    pub head: RunHead,
    pub question: OpenQuestion,
}

/// Lists the open questions of all runs that are announced. The oldest run comes first.
pub async fn waiting(
    db: &Db,
    workspace: &WorkspaceId,
    after_run: &str,
    after_ticket: Ticket,
    most: u32,
) -> Result<Vec<WaitingRun>> {
    let select = sql!(
        workspace,
        select_heads!(
            ", ticket, asked_at, question FROM questions q
             JOIN runs r ON r.workspace_id = q.workspace_id AND r.id = q.run_id
             WHERE q.workspace_id = $1 AND q.status = 'open' AND (run_id, ticket) > ($2, $3)
               AND kind IN ('workflow', 'chat')
             ORDER BY run_id, ticket LIMIT $4"
        ),
        after_run,
        after_ticket,
        most,
    );
    read_waiting(db, select).await
}

/// `select` gives the head of a run, and the ticket, the time and the text of a question.
pub(crate) async fn read_waiting(db: &Db, select: Query) -> Result<Vec<WaitingRun>> {
    let mut waiting = Vec::new();
    for Joined(head, columns) in db.all::<HeadAnd<QuestionColumns>>(select).await? {
        if let Some(question) = columns.into_question(&head.id) {
            waiting.push(WaitingRun { head, question });
        }
    }
    Ok(waiting)
}
