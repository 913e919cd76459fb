//! How much work waits, across all nodes.

use synapse_base::ids::time_of;
use synapse_base::{Result, Timestamp};
use synapse_telemetry::metrics::{NODES, QUEUE_AGE, QUEUE_CLAIMED, QUEUE_DEPTH};

use super::Queue;
use crate::{Db, Node, install_sql};

impl Queue {
    /// Returns how many jobs are due and not claimed, and since when the oldest of them has been due.
    pub async fn waiting(self, db: &Db) -> Result<(i64, Option<Timestamp>)> {
        let select = install_sql!(
            "SELECT COUNT(*), MIN(CASE WHEN due_at = 0 THEN id END), MIN(NULLIF(due_at, 0)) FROM jobs
             WHERE class = $1 AND lease IS NULL AND due_at <= $2",
            self.0,
            Timestamp::now()
        );
        let (count, first_at_once, first_timed): (i64, Option<String>, Option<Timestamp>) = db.one(select).await?;
        // A job that is due at once has no time of its own, so its id tells since when it has waited.
        let first_enqueued = first_at_once.and_then(|id| time_of(&id));
        Ok((count, [first_enqueued, first_timed].into_iter().flatten().min()))
    }
}

impl Node {
    /// Brings the metrics of nodes and queues up to date.
    pub async fn measure(&self) -> Result<()> {
        NODES.set(self.store.one(install_sql!("SELECT COUNT(*) FROM leases")).await?);
        let names = self.queue_names.lock().clone();
        for queue in names.into_iter().map(Queue) {
            let (waiting, since) = queue.waiting(&self.store).await?;
            let claimed = install_sql!("SELECT COUNT(*) FROM jobs WHERE lease IS NOT NULL AND class = $1", queue.0);
            let claimed = self.store.one(claimed).await?;
            QUEUE_CLAIMED.with_label_values(&[queue.0]).set(claimed);
            QUEUE_DEPTH.with_label_values(&[queue.0]).set(waiting);
            let age = since.map(|since| since.time_until(Timestamp::now())).unwrap_or_default();
            QUEUE_AGE.with_label_values(&[queue.0]).set(age.as_secs_f64());
        }
        Ok(())
    }
}
