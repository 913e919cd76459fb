//! Runs that came out of a backup. They may have gone on after it was made, so each asks before its next write.

use synapse_accounts::{Caller, workspaces};
use synapse_base::ids::RunId;
use synapse_base::{Code, Result};
use synapse_store::{Json, Tx, WorkspaceId, install_sql, row};
use synapse_workflow::machine::{Event, Question, TRY_AGAIN, Ticket};

use crate::cause::{CallerAction, Cause};
use crate::deliver::deliver;
use crate::engine::Engine;

/// Lets the runs of all workspaces write without asking again. Returns how many runs were marked.
pub async fn clear_marks(tx: &Tx) -> Result<u64> {
    tx.execute(install_sql!("UPDATE runs SET restored_at = NULL WHERE restored_at IS NOT NULL")).await
}

row! {
    struct Candidate {
        workspace: WorkspaceId,
        run_id: RunId,
        ticket: Ticket,
        question: Json<Question>,
    }
}

/// Sends the writes that wait for a person only because of a restore. Returns how many those were.
pub async fn send_waiting_writes(engine: &Engine, operator: &Caller) -> Result<u32> {
    let select = install_sql!(
        "SELECT workspace_id, run_id, ticket, question FROM questions
         WHERE status = 'open' AND question LIKE '%\"is_about_a_restore\":true%'"
    );
    let mut sent = 0;
    for Candidate { workspace, run_id, ticket, question } in engine.store.all(select).await? {
        // A question's context could hold the same words.
        if !question.0.is_about_a_restore {
            continue;
        }
        let workspace = workspaces::get(&engine.store, &workspace).await?;
        let answer = Event::Answered { ticket, answer: TRY_AGAIN.into(), by: operator.actor.name.clone() };
        let cause = Cause::Caller(CallerAction::new(operator, "answer_run", &run_id));
        match deliver(engine, &workspace, &run_id, answer, cause).await {
            Ok(()) => sent += 1,
            Err(error) if error.code == Code::AlreadyAnswered => {}
            Err(error) => return Err(error),
        }
    }
    Ok(sent)
}
