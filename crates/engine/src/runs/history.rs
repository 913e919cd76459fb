//! Reads a run's history, a page at a time.

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_store::{Db, Json, WorkspaceId, row, sql};
use synapse_workflow::machine::Record;

row! {
    /// The records that one commit added to a history.
    struct HistoryRow {
        length_after: u32,
        records: Json<Vec<Record>>,
    }
}

/// Returns up to `most` records of a run's history, after the first `skip`.
pub async fn history(db: &Db, workspace: &WorkspaceId, run_id: &RunId, skip: u32, most: u32) -> Result<Vec<Record>> {
    let select = sql!(
        workspace,
        "SELECT upto, records FROM run_history
         WHERE workspace_id = $1 AND run_id = $2 AND upto > $3 AND upto <= COALESCE(
           (SELECT upto FROM run_history WHERE workspace_id = $1 AND run_id = $2 AND upto >= $3 + $4
            ORDER BY upto LIMIT 1), $3 + $4)
         ORDER BY upto",
        run_id,
        skip,
        most,
    );
    let rows: Vec<HistoryRow> = db.all(select).await?;
    let Some(first) = rows.first() else { return Ok(Vec::new()) };
    let length_before = first.length_after - first.records.0.len() as u32;
    let records = rows.into_iter().flat_map(|row| row.records.0);
    Ok(records.skip((skip - length_before) as usize).take(most as usize).collect())
}
