//! How a server hears that it must stop, and how it does.

use std::time::{Duration, Instant};

use anyhow::Result;
use synapse_store::Node;
use tokio::time::timeout;

use super::connections::Connections;

/// The hand-over of jobs gets this long, and so do the last answers. With the usual drain, the total is under the ten
/// seconds after which Docker kills a container.
const GRACE: Duration = Duration::from_secs(2);

/// Gives the work under way `drain` to end, and then closes the connections and the database.
pub(super) async fn shut_down(node: &Node, connections: &Connections, drain: Duration) {
    // Calls are still served meanwhile, because a load balancer needs a moment to see that this node is not ready.
    let began = Instant::now();
    if !node.drain(drain).await {
        tracing::warn!("stopping with work under way, which another node or the next start takes up");
    }
    _ = timeout(GRACE, node.leave()).await;
    connections.close(drain.saturating_sub(began.elapsed()).max(GRACE)).await;
    // After this, synapse.db holds everything and can be copied by itself.
    if let Err(error) = node.store.scrub().await {
        tracing::warn!("synapse.db-wal still holds the latest changes: {error}");
    }
}

/// Listens from the moment it is called, so that a signal during start-up is a clean stop too.
#[cfg(unix)]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
