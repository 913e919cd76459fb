//! The topics on which a commit wakes those who wait for a run.

use synapse_base::ids::RunId;
use synapse_store::Tx;

/// This is woken when the run pauses, sleeps or ends.
pub(crate) fn settled(run_id: &RunId) -> &str {
    run_id
}

/// This is woken by each of the run's commits.
pub(crate) fn progress(run_id: &RunId) -> String {
    format!("{run_id}/progress")
}

/// This is woken when the run's jobs are dropped.
pub(crate) fn cancelled(run_id: &RunId) -> String {
    format!("{run_id}/cancelled")
}

/// A run that is erased or given up takes no event, so this wakes all who wait for it.
pub(crate) fn wake_all(tx: &Tx, run_id: &RunId) {
    tx.wake(&cancelled(run_id));
    tx.wake(settled(run_id));
    tx.wake(&progress(run_id));
}
