//! Letting the runs of a restored backup go on unasked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use synapse_base::Result;
use synapse_engine::runs::stop_holding_restored;

use crate::operation::{Call, Change};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Release {}

#[derive(Serialize, JsonSchema)]
pub(super) struct Released {
    /// The runs that no longer ask before a write.
    runs: u64,
    /// The writes that were waiting for an answer, and are sent now.
    writes: u32,
}

pub(super) async fn release(call: Call, _: Release) -> Result<Released> {
    let change = Change::new(|tx| async move {
        let runs = stop_holding_restored(&tx).await?;
        Ok((runs, json!({"type": "backup", "runs": runs})))
    });
    let runs = call.commit("release_restored_runs", change).await?;
    let writes = call.engine.send_writes_held_by_restore(&call.caller).await?;
    Ok(Released { runs, writes })
}
