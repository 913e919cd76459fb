//! The record of every grant and every payment.

use serde_json::{Value, json};
use synapse_base::ids::new_id;
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};

use super::balance::{Balance, MILLION, in_credits};

row! {
    pub struct Entry {
        pub id: String,
        pub at: Timestamp,
        pub amount: i64,
        /// This is empty for a grant.
        pub run_id: String,
        /// A chat with the assistant is private, and so is the id of its run.
        pub is_run_private: bool,
        pub details: Json<Value>,
    }
}

/// A negative number takes credits back. The caller holds the workspace's lock.
pub async fn grant(tx: &Tx, workspace: &WorkspaceId, credits: i32, note: &str) -> Result<()> {
    let amount = i64::from(credits) * MILLION;
    let mut balance = Balance::of(tx, workspace).await?;
    balance.granted += amount;
    balance.save(tx, workspace).await?;
    add(tx, workspace, &new_id("led"), amount, "", json!({"note": note})).await?;
    Ok(())
}

/// Returns false if the ledger has an entry with this id already.
pub(super) async fn add(
    tx: &Tx,
    workspace: &WorkspaceId,
    id: &str,
    amount: i64,
    run_id: &str,
    details: Value,
) -> Result<bool> {
    let insert = sql!(
        workspace,
        "INSERT INTO ledger (workspace_id, id, at, amount, run_id, details) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT DO NOTHING",
        id,
        Timestamp::now(),
        amount,
        run_id,
        Json(details),
    );
    Ok(tx.execute(insert).await? == 1)
}

pub async fn spent_by(db: &Db, workspace: &WorkspaceId, run_id: &str) -> Result<f64> {
    let sum = sql!(
        workspace,
        "SELECT CAST(COALESCE(-SUM(amount), 0) AS BIGINT) FROM ledger WHERE workspace_id = $1 AND run_id = $2",
        run_id
    );
    db.one(sum).await.map(in_credits)
}

/// Lists the newest entries first.
pub async fn ledger(db: &Db, workspace: &WorkspaceId, before: Option<&str>, most: u32) -> Result<Vec<Entry>> {
    let select = sql!(
        workspace,
        "SELECT l.id, at, amount, run_id, CAST(CASE WHEN r.kind = 'assistant' THEN 1 ELSE 0 END AS BIGINT), details
         FROM ledger l LEFT JOIN runs r ON r.workspace_id = l.workspace_id AND r.id = l.run_id
         WHERE l.workspace_id = $1 AND l.id < $2 ORDER BY l.id DESC LIMIT $3",
        before.unwrap_or("z"),
        most
    );
    db.all(select).await
}
