//! Indexes while the server is quiet, so that a search seldom has to. Every node may do so at once.

use std::time::{Duration, Instant};

use synapse_base::Result;
use synapse_store::{WorkspaceId, install_sql};
use synapse_telemetry::metrics::COMMITS;

use super::{MOST_LEFT_UNINDEXED, RunSearch};
use crate::engine::Engine;

const PAUSE: Duration = Duration::from_secs(10);
/// Even a node that is never quiet gets rid of stale segments this often.
const LONGEST_STALE: Duration = Duration::from_secs(600);
/// A node that commits more than this in a second is busy.
const QUIET_COMMITS: f64 = 50.0;

/// Works until the node stops.
pub fn keep_indexing(engine: &Engine) {
    let shared = engine.shared();
    engine.node.spawn(async move {
        let mut pace = Pace::from_now();
        let mut rebuilt_at = Instant::now();
        loop {
            tokio::time::sleep(PAUSE).await;
            let is_quiet = pace.is_quiet();
            let mut result = Ok(());
            if is_quiet || rebuilt_at.elapsed() > LONGEST_STALE {
                result = shared.search.rebuild_stale_segments().await;
                rebuilt_at = Instant::now();
            }
            if is_quiet {
                result = result.and(shared.search.index_while_quiet(&mut pace).await);
            }
            if let Err(error) = result {
                tracing::debug!("runs were not indexed: {error}");
            }
        }
    });
}

/// How fast this node commits.
struct Pace {
    since: Instant,
    commits: u64,
}

impl Pace {
    fn from_now() -> Self {
        Self { since: Instant::now(), commits: COMMITS.get() }
    }

    /// Judges by the time since the last call, which counts as at least a second.
    fn is_quiet(&mut self) -> bool {
        let before = std::mem::replace(self, Self::from_now());
        (self.commits - before.commits) as f64 <= QUIET_COMMITS * before.since.elapsed().as_secs_f64().max(1.0)
    }
}

impl RunSearch {
    async fn rebuild_stale_segments(&self) -> Result<()> {
        let select = install_sql!("SELECT workspace_id, id FROM run_segments WHERE is_stale = 1");
        for (workspace, segment_id) in self.store.all::<(WorkspaceId, String)>(select).await? {
            self.rebuild(&workspace, segment_id).await?;
        }
        Ok(())
    }

    async fn index_while_quiet(&self, pace: &mut Pace) -> Result<()> {
        let select = install_sql!(
            "SELECT w.id FROM workspaces w LEFT JOIN run_indexes i ON i.workspace_id = w.id
             WHERE (SELECT r.id FROM runs r WHERE r.workspace_id = w.id AND r.id > COALESCE(i.indexed_upto, '')
                    ORDER BY r.id LIMIT 1 OFFSET $1) IS NOT NULL
                OR (SELECT r.id FROM runs r WHERE r.workspace_id = w.id AND r.needs_indexing = 1
                    ORDER BY r.id LIMIT 1 OFFSET $1) IS NOT NULL",
            MOST_LEFT_UNINDEXED / 2,
        );
        let mut is_quiet = true;
        for workspace in self.store.all::<WorkspaceId>(select).await? {
            let may_go_on = || {
                is_quiet = pace.is_quiet();
                is_quiet
            };
            self.catch_up(&workspace, may_go_on).await?;
            if !is_quiet {
                break;
            }
        }
        Ok(())
    }
}
