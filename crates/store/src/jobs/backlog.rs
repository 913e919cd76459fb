//! Reads what waits in a queue: the first job for each workspace and destination, and what holds it back.

use std::time::Duration;

use synapse_base::{Result, Timestamp};

use super::Queue;
use super::destination::Limits;
use super::throttles::{self, Throttle};
use crate::{Store, WorkspaceId, install_sql, row};

row! {
    /// The first of the unclaimed jobs of one workspace and one destination.
    #[derive(Debug, Clone)]
    pub(super) struct Head {
        pub(super) workspace: WorkspaceId,
        pub(super) destination: String,
        /// This is JSON. The jobs behind it may have other limits, if they are of another version of a tool.
        pub(super) limits: Option<String>,
        pub(super) due_at: Timestamp,
        pub(super) bytes: u32,
        /// A job that was put off is due again, and would wait behind all those that are due at once.
        pub(super) hides_overdue: bool,
    }
}

impl Head {
    pub(super) fn limits(&self) -> Limits {
        self.limits.as_ref().and_then(|limits| serde_json::from_str(limits).ok()).unwrap_or_default()
    }
}

pub(super) struct Backlog {
    pub(super) due: Vec<Head>,
    pub(super) throttles: Vec<Throttle>,
    /// How long it is until another head is due.
    pub(super) time_to_next: Option<Duration>,
}

/// The id of the first unclaimed job that meets a condition, in the order of the index.
macro_rules! first_job {
    ($condition:literal) => {
        concat!(
            "(SELECT n.id FROM jobs n WHERE n.class = $1 AND n.lease IS NULL ",
            $condition,
            " ORDER BY n.workspace_id, n.destination, n.due_at, n.id LIMIT 1)"
        )
    };
}

impl Queue {
    pub(super) async fn backlog(self, store: &Store) -> Result<Backlog> {
        // The query hops from head to head in the index, so a long backlog costs no more than a short one.
        let select = install_sql!(
            concat!(
                "WITH RECURSIVE heads (id) AS (SELECT ",
                first_job!(""),
                " UNION ALL SELECT COALESCE(",
                first_job!("AND n.workspace_id = j.workspace_id AND n.destination > j.destination"),
                ", ",
                first_job!("AND n.workspace_id > j.workspace_id"),
                ") FROM heads h JOIN jobs j ON j.id = h.id)
                 SELECT j.workspace_id, j.destination, j.limits, j.due_at, j.bytes,
                        CASE WHEN j.due_at = 0 AND ",
                first_job!(
                    "AND n.workspace_id = j.workspace_id AND n.destination = j.destination
                     AND n.due_at BETWEEN 1 AND $2"
                ),
                " IS NOT NULL THEN 1 ELSE 0 END
                 FROM heads h JOIN jobs j ON j.id = h.id ORDER BY j.workspace_id, j.destination"
            ),
            self.0,
            Timestamp::now(),
        );
        let heads: Vec<Head> = store.all(select).await?;
        let has_destinations = heads.iter().any(|head| !head.destination.is_empty());
        let throttles = if has_destinations { throttles::in_force(store).await? } else { Vec::new() };
        let now = Timestamp::now();
        let (due, later): (Vec<_>, Vec<_>) = heads.into_iter().partition(|head| head.due_at <= now);
        let time_to_next = later.iter().map(|head| now.time_until(head.due_at)).min();
        Ok(Backlog { due, throttles, time_to_next })
    }
}
