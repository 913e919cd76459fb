//! Lines up one scope's jobs, so that "I moved to Graz" is read after "I live in Porto" has become a fact.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use synapse_base::Result;
use synapse_store::jobs::Job;
use synapse_store::{Store, WorkspaceId};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

/// A job that takes longer no longer holds up the same person's later ones.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(8);

/// Each scope has a token, which is cancelled when this node's last job of that scope is done.
#[derive(Default)]
pub(crate) struct Order(Mutex<HashMap<(WorkspaceId, String), CancellationToken>>);

pub(crate) struct PlaceInLine {
    earlier: Option<CancellationToken>,
    own: DropGuard,
}

impl Order {
    pub(crate) fn join(&self, job: &Job) -> PlaceInLine {
        let own = CancellationToken::new();
        let mut last = self.0.lock();
        // Finished jobs are cleared out only when the map would have to grow.
        if last.len() == last.capacity() {
            last.retain(|_, done| !done.is_cancelled());
            let room = last.len();
            last.reserve(room);
        }
        let earlier = last.insert((job.workspace.clone(), job.subject.clone()), own.clone());
        PlaceInLine { earlier, own: own.drop_guard() }
    }
}

impl PlaceInLine {
    /// Waits for this node's earlier jobs.
    pub(crate) async fn wait(&self) {
        if let Some(earlier) = &self.earlier {
            earlier.cancelled().await;
        }
    }

    /// Lets the next job go ahead, before this one is done.
    pub(crate) fn give_way(&self) {
        self.own.token().cancel();
    }
}

/// Waits up to [`MAX_WAIT`] for each of the other nodes' earlier jobs. Each wakes its subject when it ends.
pub(crate) async fn wait_for_other_nodes(store: &Store, job: &Job) -> Result<()> {
    let mut ended = store.listen(&job.subject);
    let mut deadline = Instant::now();
    let mut awaited = String::new();
    let mut given_up = String::new();
    while let Some(earliest) = job.earlier_elsewhere(store, &given_up).await? {
        if earliest != awaited {
            awaited = earliest;
            deadline = Instant::now() + MAX_WAIT;
        }
        if timeout_at(deadline, ended.woken()).await.is_err() {
            given_up.clone_from(&awaited);
        }
    }
    Ok(())
}
