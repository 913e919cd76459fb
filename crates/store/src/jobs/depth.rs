//! How much work waits, across all nodes.

use synapse_base::ids::time_of;
use synapse_base::{Result, Timestamp};
use synapse_telemetry::metrics::{NODES, QUEUE_AGE, QUEUE_CLAIMED, QUEUE_DEPTH};

use super::Queue;
use crate::{Db, Node, install_sql};

impl Queue {
    /// How many are due and not claimed, and since when the oldest has been.
    pub async fn waiting(self, db: &Db) -> Result<(i64, Option<Timestamp>)> {
        let select = install_sql!(
            "SELECT COUNT(*), MIN(CASE WHEN due_at = 0 THEN id END), MIN(NULLIF(due_at, 0)) FROM jobs
             WHERE class = $1 AND lease IS NULL AND due_at <= $2",
            self.0,
            Timestamp::now()
        );
        let (count, first_at_once, first_timed): (i64, Option<String>, Option<Timestamp>) = db.one(select).await?;
        Ok((count, first_at_once.and_then(|id| time_of(&id)).into_iter().chain(first_timed).min()))
    }
}

impl Node {
    /// Brings the metrics of nodes and queues up to date.
    pub async fn measure(&self) -> Result<()> {
        NODES.set(self.store.one(install_sql!("SELECT COUNT(*) FROM leases")).await?);
        let queues = self.queues.lock().clone();
        for queue in queues {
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
