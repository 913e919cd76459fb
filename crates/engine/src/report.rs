//! What the log, the trace and the metrics are told of a run.

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_store::{Db, Tx, install_sql};
use synapse_telemetry::metrics::{RUNS, RUNS_ENDED, RUNS_STARTED};
use synapse_telemetry::run_span;
use synapse_workflow::machine::Status;

pub(crate) fn started(tx: &Tx, run_id: &RunId, workflow_id: &str) {
    let run_id = run_id.to_string();
    let workflow_id = workflow_id.to_owned();
    tx.report(move || {
        RUNS_STARTED.inc();
        run_span!(INFO, "started", &run_id).in_scope(|| tracing::info!(workflow_id, "a run started"));
    });
}

/// Reports a run that has paused or ended.
pub(crate) fn settled(tx: &Tx, run_id: &RunId, status: Status) {
    let run_id = run_id.to_string();
    tx.report(move || {
        let span = if status.is_over() {
            RUNS_ENDED.with_label_values(&[status.name()]).inc();
            run_span!(INFO, "run", &run_id)
        } else {
            run_span!(INFO, "paused", &run_id)
        };
        span.in_scope(|| tracing::info!(status = status.name(), "a run is {}", status.name()));
    });
}

/// Brings the count of unfinished runs up to date.
pub async fn measure(db: &Db) -> Result<()> {
    for status in [Status::Queued, Status::Running, Status::Paused].map(Status::name) {
        let count = install_sql!(
            "SELECT COUNT(*) FROM runs WHERE workspace_id IN (SELECT id FROM workspaces) AND status = $1",
            status
        );
        let count = db.one(count).await?;
        RUNS.with_label_values(&[status]).set(count);
    }
    Ok(())
}
