//! Runs that came out of a backup. They may have gone on after it was made, so each asks before its next write.

use synapse_accounts::{Caller, workspaces};
use synapse_base::{Code, Result, Timestamp};
use synapse_store::{Json, Tx, WorkspaceId, install_sql, sql};
use synapse_workflow::machine::{Event, Question, TRY_AGAIN, Ticket};

use super::Cause;
use super::deliver::Act;
use crate::Engine;

/// A schedule may have fired for `due_at` after the backup was made.
pub(crate) async fn hold_if_fired_before(
    tx: &Tx,
    workspace: &WorkspaceId,
    schedule_id: &str,
    run_id: &str,
    due_at: Timestamp,
) -> Result<()> {
    let update = sql!(
        workspace,
        "UPDATE runs SET restored_at = s.restored_at FROM schedules s
         WHERE runs.workspace_id = $1 AND runs.id = $2 AND s.workspace_id = $1 AND s.id = $3 AND s.restored_at >= $4",
        run_id,
        schedule_id,
        due_at,
    );
    tx.execute(update).await.map(drop)
}

/// In all workspaces. Returns how many runs were held.
pub async fn stop_holding_restored(tx: &Tx) -> Result<u64> {
    tx.execute(install_sql!("UPDATE schedules SET restored_at = NULL WHERE restored_at IS NOT NULL")).await?;
    tx.execute(install_sql!("UPDATE runs SET restored_at = NULL WHERE restored_at IS NOT NULL")).await
}

impl Engine {
    /// Sends the writes that wait for a person only because of a restore. Returns how many those were.
    pub async fn send_writes_held_by_restore(&self, operator: &Caller) -> Result<u32> {
        let select = install_sql!(
            "SELECT workspace_id, run_id, ticket, question FROM questions
             WHERE status = 'open' AND question LIKE '%\"is_about_a_restore\":true%'"
        );
        let open: Vec<(WorkspaceId, String, Ticket, Json<Question>)> = self.store.all(select).await?;
        let mut sent = 0;
        // A question's context could hold the same words.
        for (workspace, run_id, ticket, _) in
            open.into_iter().filter(|(.., Json(question))| question.is_about_a_restore)
        {
            let workspace = workspaces::get(&self.store, &workspace).await?;
            let answer = Event::Answered { ticket, answer: TRY_AGAIN.into(), by: operator.actor.name.clone() };
            let cause = Cause::Caller(Act::new(operator, "answer_run", &run_id));
            match self.deliver(&workspace, &run_id, answer, cause).await {
                Ok(()) => sent += 1,
                Err(error) if error.code == Code::AlreadyAnswered => {}
                Err(error) => return Err(error),
            }
        }
        Ok(sent)
    }
}
