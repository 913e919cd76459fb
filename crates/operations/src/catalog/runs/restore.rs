//! Letting the runs of a restored backup write without asking first.

use schemars::JsonSchema;
use serde::Serialize;
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_engine::restored;
use synapse_triggers::schedules;

use crate::catalog::common::NoArguments;
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Operation, OperationContext, define};

pub static RELEASE_RESTORED_RUNS: Operation<NoArguments, ReleasedRuns> = define(
    "release_restored_runs",
    Role::Operator,
    Effect::Writes,
    "Let all runs that were restored from a backup write without asking. What they sent after that backup is sent \
     again.",
)
.not_over_mcp()
.calls(&release_restored_runs);

#[derive(Clone, Serialize, JsonSchema)]
pub struct ReleasedRuns {
    /// The runs that no longer ask before a write.
    pub runs: u64,
    /// The writes that were waiting for an answer, and are sent now.
    pub writes: u32,
}

async fn release_restored_runs(context: OperationContext, _: NoArguments) -> Result<ReleasedRuns> {
    let change = Change::new(|tx| async move {
        schedules::clear_restore_marks(&tx).await?;
        let runs = restored::clear_marks(&tx).await?;
        Ok(Audited::new(runs, AuditTarget::ReleasedRuns { runs }))
    });
    let runs = context.commit(RELEASE_RESTORED_RUNS.name, change).await?;
    let writes = restored::send_waiting_writes(context.engine(), &context.caller).await?;
    Ok(ReleasedRuns { runs, writes })
}
