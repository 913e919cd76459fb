//! Model calls, with or without a plan, summed by day so that reading them costs the same however many there are.

use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Tx, WorkspaceId, row, sql};

/// Dollars are kept as whole billionths, because one call may cost less than a millionth.
const BILLION: f64 = 1e9;
/// This cap keeps the sums within their columns, whatever the price.
const MOST_USD_A_CALL: f64 = 1e6;

row! {
    #[derive(Default)]
    pub struct Sum {
        /// This is a day, a spender or a model.
        pub name: String,
        pub calls: i64,
        pub tokens: i64,
        /// The amount is in millionths of a credit.
        pub spent: i64,
        pub nano_usd: i64,
        /// The calls that are missing from the dollars, because their model had no price.
        pub unpriced_calls: i64,
    }
}

impl Sum {
    pub fn usd(&self) -> f64 {
        self.nano_usd as f64 / BILLION
    }
}

/// One call, as it is counted.
pub(super) struct ModelCall<'a> {
    pub(super) spender: &'a str,
    pub(super) model: &'a str,
    pub(super) tokens: u64,
    /// The cost in millionths of a credit.
    pub(super) cost: i64,
    pub(super) usd: Option<f64>,
}

pub(super) async fn add(tx: &Tx, workspace: &WorkspaceId, call: ModelCall<'_>) -> Result<()> {
    let nano_usd = (call.usd.unwrap_or_default().min(MOST_USD_A_CALL) * BILLION).round() as i64;
    let upsert = sql!(
        workspace,
        "INSERT INTO daily_usage (workspace_id, day, spender, model, calls, tokens, spent, nano_usd, priced_calls)
         SELECT id, $2, $3, $4, 1, $5, $6, $7, $8 FROM workspaces WHERE id = $1
         ON CONFLICT (workspace_id, day, spender, model) DO UPDATE
         SET calls = daily_usage.calls + 1, tokens = daily_usage.tokens + $5, spent = daily_usage.spent + $6,
             nano_usd = daily_usage.nano_usd + $7, priced_calls = daily_usage.priced_calls + $8",
        Timestamp::now().day(),
        call.spender,
        call.model,
        call.tokens as i64,
        call.cost,
        nano_usd,
        call.usd.is_some(),
    );
    tx.execute(upsert).await?;
    Ok(())
}

/// Returns the sums by day, by spender and by model. The last two have the most expensive first.
pub async fn since(db: &Db, workspace: &WorkspaceId, day: &str) -> Result<[Vec<Sum>; 3]> {
    macro_rules! by {
        ($column:literal, $order:literal) => {
            db.all(sql!(
                workspace,
                concat!(
                    "SELECT ",
                    $column,
                    ", CAST(SUM(calls) AS BIGINT), CAST(SUM(tokens) AS BIGINT), CAST(SUM(spent) AS BIGINT),
                       CAST(SUM(nano_usd) AS BIGINT), CAST(SUM(calls - priced_calls) AS BIGINT)
                     FROM daily_usage WHERE workspace_id = $1 AND day >= $2 GROUP BY 1 ORDER BY ",
                    $order,
                    " LIMIT 400"
                ),
                day
            ))
        };
    }
    Ok([
        by!("day", "1").await?,
        by!("spender", "4 DESC, 5 DESC, 3 DESC, 1").await?,
        by!("model", "4 DESC, 5 DESC, 3 DESC, 1").await?,
    ])
}
