//! The ledger's charges, summed by day so that reading them costs the same however many there are.

use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Tx, WorkspaceId, row, sql};

use super::Charge;

row! {
    pub struct Sum {
        /// A day, a spender or a model.
        pub name: String,
        pub calls: i64,
        pub tokens: i64,
        pub spent: i64,
    }
}

pub(super) async fn add(tx: &Tx, workspace: &WorkspaceId, charge: &Charge, tokens: i64, cost: i64) -> Result<()> {
    let upsert = sql!(
        workspace,
        "INSERT INTO daily_usage (workspace_id, day, spender, model, calls, tokens, spent) VALUES ($1, $2, $3, $4, 1, $5, $6)
         ON CONFLICT (workspace_id, day, spender, model) DO UPDATE
         SET calls = daily_usage.calls + 1, tokens = daily_usage.tokens + $5, spent = daily_usage.spent + $6",
        Timestamp::now().day(),
        &charge.spender,
        &charge.model,
        tokens,
        cost,
    );
    tx.execute(upsert).await.map(drop)
}

/// By day, by spender and by model; the last two with the dearest first.
pub async fn since(db: &Db, workspace: &WorkspaceId, day: &str) -> Result<[Vec<Sum>; 3]> {
    macro_rules! by {
        ($column:literal, $order:literal) => {
            db.all(sql!(
                workspace,
                concat!(
                    "SELECT ", $column, ", CAST(SUM(calls) AS BIGINT), CAST(SUM(tokens) AS BIGINT), CAST(SUM(spent) AS BIGINT) FROM daily_usage
                     WHERE workspace_id = $1 AND day >= $2 GROUP BY 1 ORDER BY ", $order, " LIMIT 400"
                ),
                day
            ))
        };
    }
    Ok([by!("day", "1").await?, by!("spender", "4 DESC, 1").await?, by!("model", "4 DESC, 1").await?])
}
