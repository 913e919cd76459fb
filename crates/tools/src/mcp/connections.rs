//! A node's connections to apps. Each is made at its first call, kept, and made again when it has dropped or hangs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use synapse_store::WorkspaceId;
use synapse_tasks::run_to_end;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use super::connect::{Address, Connector};
use super::connection::OpenConnection;

/// The longest that connecting may take. `npx` may have to fetch the program first.
pub(crate) const CONNECT_TIME: Duration = Duration::from_secs(60);
const PING_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct AppKey {
    pub(crate) workspace: WorkspaceId,
    pub(crate) name: String,
}

impl AppKey {
    fn new(workspace: &WorkspaceId, name: &str) -> Self {
        Self { workspace: workspace.clone(), name: name.into() }
    }
}

#[derive(Default)]
struct Slot {
    connection: Option<Arc<OpenConnection>>,
    /// How long the last try to connect had, if it ran out of time.
    time_that_was_too_short: Duration,
}

/// Each app has its own lock, so that a slow app delays no other.
type ByApp<T> = parking_lot::Mutex<HashMap<AppKey, Arc<Mutex<T>>>>;

#[derive(Default)]
pub(crate) struct Connections {
    open: ByApp<Slot>,
    refreshing: ByApp<()>,
}

impl Connections {
    /// Returns, within `time`, a connection that worked a moment ago. Checking before a call saves a person from being
    /// asked whether the call happened.
    pub(crate) async fn open(
        &self,
        workspace: &WorkspaceId,
        app: &str,
        address: Address,
        connector: Connector,
        time: Duration,
    ) -> Result<Arc<OpenConnection>, String> {
        let slot = self.open.lock().entry(AppKey::new(workspace, app)).or_default().clone();
        let opened = timeout(time, check_or_connect(slot, address, connector, time)).await;
        opened.unwrap_or_else(|_| Err(not_ready_within(time)))
    }

    /// Only the holder of this lock may refresh the app's token on this node.
    pub(crate) async fn lock_refresh(&self, workspace: &WorkspaceId, app: &str) -> OwnedMutexGuard<()> {
        let lock = self.refreshing.lock().entry(AppKey::new(workspace, app)).or_default().clone();
        lock.lock_owned().await
    }

    pub(crate) fn apps(&self) -> Vec<AppKey> {
        self.open.lock().keys().cloned().collect()
    }

    /// An app's program ends when the calls that are under way have ended.
    pub(crate) fn close(&self, workspace: &WorkspaceId, app: &str) {
        self.open.lock().remove(&AppKey::new(workspace, app));
    }
}

async fn check_or_connect(
    slot: Arc<Mutex<Slot>>,
    address: Address,
    connector: Connector,
    time: Duration,
) -> Result<Arc<OpenConnection>, String> {
    let kept = slot.lock().await.connection.clone();
    // Most of the time is left for connecting again.
    let ping_time = PING_TIME.min(time / 3);
    if let Some(kept) = &kept
        && kept.address == address
        && kept.is_alive(ping_time).await
    {
        return Ok(kept.clone());
    }

    let mut slot = slot.lock_owned().await;
    // Another call may have connected while this one was checking.
    if let Some(current) = &slot.connection
        && current.address == address
        && kept.is_none_or(|dead| !Arc::ptr_eq(&dead, current))
    {
        return Ok(current.clone());
    }
    let connecting = run_to_end(async move { slot.connect(address, &connector, time).await });
    connecting.await.map_err(|error| error.message)?
}

impl Slot {
    /// A start that hangs is given up after the caller's `time`. The app may only be slow, so the next start gets twice
    /// as long, and goes on without its caller for the calls that follow.
    async fn connect(
        &mut self,
        address: Address,
        connector: &Connector,
        time: Duration,
    ) -> Result<Arc<OpenConnection>, String> {
        self.connection = None;
        let time = time.max(2 * std::mem::take(&mut self.time_that_was_too_short)).min(CONNECT_TIME);
        let Ok(running) = timeout(time, connector.connect(&address)).await else {
            self.time_that_was_too_short = time;
            return Err(not_ready_within(time));
        };
        let connection = Arc::new(OpenConnection::new(address, running?));
        self.connection = Some(connection.clone());
        Ok(connection)
    }
}

fn not_ready_within(time: Duration) -> String {
    format!("It did not answer within {} s of being started or dialled, so nothing was sent to it.", time.as_secs())
}
