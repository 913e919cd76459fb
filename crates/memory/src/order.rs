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
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);

/// For each scope, what tells that this node's last job of it is done.
#[derive(Default)]
pub(crate) struct Order(Mutex<HashMap<(WorkspaceId, String), CancellationToken>>);

pub(crate) struct Turn {
    earlier: Option<CancellationToken>,
    own: DropGuard,
}

impl Order {
    pub(crate) fn join(&self, job: &Job) -> Turn {
        let (mut last, own) = (self.0.lock(), CancellationToken::new());
        if last.len() == last.capacity() {
            last.retain(|_, done| !done.is_cancelled());
            let room = last.len();
            last.reserve(room);
        }
        Turn { earlier: last.insert((job.workspace.clone(), job.subject.clone()), own.clone()), own: own.drop_guard() }
    }
}

impl Turn {
    /// For this node's earlier jobs.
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

/// For each of the other nodes' earlier jobs, as long as there is patience. Each wakes its subject when it ends.
pub(crate) async fn wait_for_other_nodes(store: &Store, job: &Job) -> Result<()> {
    let (mut ended, mut deadline) = (store.listen(&job.subject), Instant::now());
    let (mut awaited, mut given_up) = (String::new(), String::new());
    while let Some(earliest) = job.earlier_elsewhere(store, &given_up).await? {
        if earliest != awaited {
            (awaited, deadline) = (earliest, Instant::now() + PATIENCE);
        }
        if timeout_at(deadline, ended.woken()).await.is_err() {
            given_up.clone_from(&awaited);
        }
    }
    Ok(())
}
