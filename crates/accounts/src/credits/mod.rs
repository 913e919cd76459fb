//! Credits, under a plan. A call is paid from the month's credits, and then from those that the operator granted.

mod charge;
pub mod prices;
pub mod usage;

use serde_json::{Value, json};
use synapse_base::ids::new_id;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};

use crate::Workspace;
pub use charge::{Charge, Used};

/// Amounts are whole millionths, so that tokens times a price is exact.
const MILLION: i64 = 1_000_000;

pub fn in_credits(amount: i64) -> f64 {
    amount as f64 / MILLION as f64
}

fn this_month() -> String {
    Timestamp::now().day()[..7].into()
}

row! {
    #[derive(Default)]
    pub struct Balance {
        month: String,
        spent_of_plan: i64,
        /// What is left of grants. Below zero it is a debt: a call's cost is known only when it is over.
        pub granted: i64,
    }
}

impl Balance {
    pub async fn of(db: &Db, workspace: &WorkspaceId) -> Result<Self> {
        let select = sql!(workspace, "SELECT month, spent_of_plan, granted FROM balances WHERE workspace_id = $1");
        let (stored, month) = (db.first::<Self>(select).await?.unwrap_or_default(), this_month());
        Ok(if stored.month == month { stored } else { Self { month, spent_of_plan: 0, ..stored } })
    }

    fn left_of_plan(&self, workspace: &Workspace) -> Option<i64> {
        Some((i64::from(workspace.plan()?.credits_a_month?) * MILLION - self.spent_of_plan).max(0))
    }

    /// `None` if there is no limit.
    pub fn left(&self, workspace: &Workspace) -> Option<i64> {
        Some(self.left_of_plan(workspace)? + self.granted)
    }

    async fn save(self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        let upsert = sql!(
            workspace,
            "INSERT INTO balances (workspace_id, month, spent_of_plan, granted) VALUES ($1, $2, $3, $4)
             ON CONFLICT (workspace_id) DO UPDATE SET month = $2, spent_of_plan = $3, granted = $4",
            self.month,
            self.spent_of_plan,
            self.granted,
        );
        tx.execute(upsert).await.map(drop)
    }
}

pub async fn ensure_some_left(db: &Db, workspace: &Workspace) -> Result<()> {
    if workspace.plan().is_some() && Balance::of(db, &workspace.id).await?.left(workspace).is_some_and(|left| left <= 0)
    {
        refuse!(
            OutOfCredits,
            "The workspace has no credits left. Ask the operator for more, or wait for those of next month."
        );
    }
    Ok(())
}

/// A negative number takes some back. The caller holds the workspace's lock.
pub async fn grant(tx: &Tx, workspace: &WorkspaceId, credits: i32, note: &str) -> Result<()> {
    let (mut balance, amount) = (Balance::of(tx, workspace).await?, i64::from(credits) * MILLION);
    balance.granted += amount;
    balance.save(tx, workspace).await?;
    enter(tx, workspace, &new_id("led"), amount, "", json!({"note": note})).await.map(drop)
}

/// False if the ledger has it already.
async fn enter(tx: &Tx, workspace: &WorkspaceId, id: &str, amount: i64, run_id: &str, details: Value) -> Result<bool> {
    let insert = sql!(
        workspace,
        "INSERT INTO ledger (workspace_id, id, at, amount, run_id, details) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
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

row! {
    pub struct Entry {
        pub id: String,
        pub at: Timestamp,
        pub amount: i64,
        pub run_id: String,
        pub details: Json<Value>,
    }
}

/// Newest first.
pub async fn ledger(db: &Db, workspace: &WorkspaceId, before: Option<&str>, most: u32) -> Result<Vec<Entry>> {
    let select = sql!(
        workspace,
        "SELECT id, at, amount, run_id, details FROM ledger WHERE workspace_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        before.unwrap_or("z"),
        most
    );
    db.all(select).await
}
