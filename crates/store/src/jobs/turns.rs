//! A job's claim gives it a turn for one request. Each further request, such as for a next page, takes a turn here.

use std::time::Duration;

use synapse_base::Result;

use super::pace::{self, Host, Micros, Pace};
use super::{Destination, Worker, throttles};
use crate::WorkspaceId;

/// A job keeps its place and its memory for a wait up to this long.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub enum Turn {
    Now,
    /// The job should go back to the store for this long.
    After(Duration),
}

impl Worker {
    /// Waits until one more request may go to `destination`, unless that would take long.
    pub async fn wait_for_turn(&self, workspace: &WorkspaceId, destination: &Destination) -> Result<Turn> {
        let latest = pace::later_by(LONGEST_WAIT);
        let mut start =
            self.with_host(workspace, destination, |host| host.pace(1, pace::now()).first.max(host.paused_until));
        if let Some(per_second) = destination.limits.per_second {
            start = self.reserve(workspace, &destination.key, per_second, start..latest).await?;
        }
        if start >= latest {
            return Ok(Turn::After(pace::time_until(start)));
        }
        self.with_host(workspace, destination, |host| host.note_start(start.max(pace::now())));
        if start > pace::now() {
            tokio::time::sleep(pace::time_until(start)).await;
        }
        // The host may have asked for a pause meanwhile.
        let paused_until = self.with_host(workspace, destination, |host| host.paused_until);
        Ok(if paused_until > start.max(pace::now()) { Turn::After(pace::time_until(paused_until)) } else { Turn::Now })
    }

    fn with_host<T>(&self, workspace: &WorkspaceId, destination: &Destination, work: impl FnOnce(&mut Host) -> T) -> T {
        work(self.workload.lock().workspace_mut(workspace).host_mut(&destination.key))
    }

    /// Returns the destination's next free start. It is reserved only if it lies `within` these times.
    async fn reserve(
        &self,
        workspace: &WorkspaceId,
        destination: &str,
        per_second: f64,
        within: std::ops::Range<Micros>,
    ) -> Result<Micros> {
        let workspace = workspace.clone();
        let destination = destination.to_owned();
        let reserve = self.node.store.write(move |tx| async move {
            let not_before = throttles::raise(&tx, &workspace, &destination, 0).await?;
            let pace = Pace::new(not_before.max(within.start), per_second, pace::now());
            if pace.first < within.end {
                throttles::raise(&tx, &workspace, &destination, pace.start_of(1)).await?;
            }
            Ok(pace.first)
        });
        reserve.await
    }
}
