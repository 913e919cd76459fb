//! Credits for a million input tokens and a million output tokens, by `PROVIDER/NAME`, `PROVIDER/*` or `*`.

use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, refuse};
use synapse_store::{Db, Tx, install_sql};

const ANY: &str = "*";
const HIGHEST: u32 = 10_000_000;

/// The nearest entry's.
pub(super) async fn of(db: &Db, model: &str) -> Result<(i64, i64)> {
    let (model, provider) = (model.to_lowercase(), model.split('/').next().unwrap_or_default());
    let select = install_sql!(
        "SELECT input, output FROM prices WHERE model IN ($1, $2, $3) ORDER BY model = $1 DESC, model = $2 DESC LIMIT 1",
        model,
        format!("{provider}/{ANY}"),
        ANY
    );
    db.one(select).await
}

pub async fn list(db: &Db) -> Result<Vec<(String, u32, u32)>> {
    db.all(install_sql!("SELECT model, input, output FROM prices ORDER BY model")).await
}

pub async fn save(tx: &Tx, model: &str, input: u32, output: u32) -> Result<()> {
    let is_whole = |(provider, name): (&str, &str)| {
        !provider.contains(ANY) && !name.is_empty() && (name == ANY || !name.contains(ANY))
    };
    if name_fault(model).is_some() || !(model == ANY || model.split_once('/').is_some_and(is_whole)) {
        refuse!(InvalidArguments, "{} would fit no call. Write PROVIDER/NAME, PROVIDER/* or *.", quote(model));
    }
    if input.max(output) > HIGHEST {
        refuse!(InvalidArguments, "A price is at most {HIGHEST} credits for a million tokens.");
    }
    let upsert = install_sql!(
        "INSERT INTO prices VALUES ($1, $2, $3) ON CONFLICT (model) DO UPDATE SET input = $2, output = $3",
        model.to_lowercase(),
        input,
        output
    );
    tx.execute(upsert).await.map(drop)
}

pub async fn delete(tx: &Tx, model: &str) -> Result<()> {
    if model == ANY {
        refuse!(InUse, "`{ANY}` is the price of every other model. Change it instead; it can be 0.");
    }
    if tx.execute(install_sql!("DELETE FROM prices WHERE model = $1", model.to_lowercase())).await? == 0 {
        refuse!(NotFound, "There is no price for {}. See `synapse prices list`.", quote(model));
    }
    Ok(())
}
