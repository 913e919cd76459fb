//! The record of every grant and every payment.

use serde_json::{Value, json};
use synapse_base::ids::{RunId, new_id};
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};

use super::balance::{Balance, MILLION, in_credits};

row! {
    pub struct Entry {
        pub id: String,
        pub at: Timestamp,
        pub amount: i64,
        /// A grant has none, and neither has a charge for memory or for a private run.
        pub run_id: Option<RunId>,
        pub details: Json<Value>,
    }
}

/// A negative number takes credits back. The caller holds the workspace's lock.
pub async fn grant(tx: &Tx, workspace: &WorkspaceId, credits: i32, note: &str) -> Result<()> {
    let amount = i64::from(credits) * MILLION;
    let mut balance = Balance::of(tx, workspace).await?;
    balance.granted += amount;
    balance.save(tx, workspace).await?;
    add(tx, workspace, &new_id("led"), amount, None, json!({"note": note})).await?;
    Ok(())
}

/// Returns false if the ledger has an entry with this id already.
pub(super) async fn add(
    tx: &Tx,
    workspace: &WorkspaceId,
    id: &str,
    amount: i64,
    run_id: Option<&RunId>,
    details: Value,
) -> Result<bool> {
    let insert = sql!(
        workspace,
        "INSERT INTO ledger (workspace_id, id, at, amount, run_id, details) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT DO NOTHING",
        id,
        Timestamp::now(),
        amount,
        run_id.map_or("", RunId::as_str),
        Json(details),
    );
    Ok(tx.execute(insert).await? == 1)
}

pub async fn spent_by(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<f64> {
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
        "SELECT id, at, amount, NULLIF(run_id, ''), details FROM ledger
         WHERE workspace_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        before.unwrap_or("z"),
        most
    );
    db.all(select).await
}
