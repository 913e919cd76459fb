//! Model calls, with or without a plan, summed by day so that reading them costs the same however many there are.

use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Tx, WorkspaceId, row, sql};

use super::Charge;

/// Dollars are kept as whole billionths, because one call may cost less than a millionth.
const BILLION: f64 = 1e9;
/// Keeps the sums within their columns, whatever the price.
const MOST_USD_A_CALL: f64 = 1e6;

row! {
    #[derive(Default)]
    pub struct Sum {
        /// A day, a spender or a model.
        pub name: String,
        pub calls: i64,
        pub tokens: i64,
        /// Millionths of a credit.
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

pub(super) async fn add(tx: &Tx, workspace: &WorkspaceId, charge: &Charge) -> Result<()> {
    let used = charge.used;
    let upsert = sql!(
        workspace,
        "INSERT INTO daily_usage (workspace_id, day, spender, model, calls, tokens, spent, nano_usd, priced_calls)
         SELECT id, $2, $3, $4, 1, $5, $6, $7, $8 FROM workspaces WHERE id = $1
         ON CONFLICT (workspace_id, day, spender, model) DO UPDATE
         SET calls = daily_usage.calls + 1, tokens = daily_usage.tokens + $5, spent = daily_usage.spent + $6,
             nano_usd = daily_usage.nano_usd + $7, priced_calls = daily_usage.priced_calls + $8",
        Timestamp::now().day(),
        &charge.spender,
        &charge.model,
        (used.input_tokens + used.output_tokens) as i64,
        charge.cost(),
        (used.usd.unwrap_or_default().min(MOST_USD_A_CALL) * BILLION).round() as i64,
        used.usd.is_some(),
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
