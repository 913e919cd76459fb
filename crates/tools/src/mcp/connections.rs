//! A node's connections to apps. Each is made at its first call, kept, and made again when it has dropped.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientRequest, PingRequest};
use rmcp::service::ServiceError;
use synapse_store::WorkspaceId;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use super::connect::{Address, Running, connect};

/// `npx` may have to fetch the program first.
const CONNECT_TIME: Duration = Duration::from_secs(60);
const PING_TIME: Duration = Duration::from_secs(10);

pub(crate) type Service = Arc<Running>;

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

#[derive(Clone)]
struct Connected {
    address: Address,
    service: Service,
}

/// Each app has its own lock, so that a slow app delays no other.
type ByApp<T> = parking_lot::Mutex<HashMap<AppKey, Arc<Mutex<T>>>>;

#[derive(Default)]
pub(crate) struct Connections {
    open: ByApp<Option<Connected>>,
    refreshing: ByApp<()>,
}

impl Connections {
    /// Returns a connection that worked a moment ago. Checking before a call saves a person from being asked whether
    /// the call happened.
    pub(crate) async fn open(
        &self,
        workspace: &WorkspaceId,
        app: &str,
        address: Address,
        http: &reqwest::Client,
    ) -> Result<Service, String> {
        let slot = self.open.lock().entry(AppKey::new(workspace, app)).or_default().clone();
        let kept = slot.lock().await.clone();
        if let Some(kept) = &kept
            && kept.address == address
            && kept.is_alive().await
        {
            return Ok(kept.service.clone());
        }

        let mut slot = slot.lock().await;
        // Another call may have connected while this one was checking.
        if let Some(current) = slot.as_ref()
            && current.address == address
            && kept.as_ref().is_none_or(|dead| !Arc::ptr_eq(&dead.service, &current.service))
        {
            return Ok(current.service.clone());
        }
        *slot = None;
        let Ok(connected) = timeout(CONNECT_TIME, connect(&address, http)).await else {
            return Err(format!("It did not answer within {} s.", CONNECT_TIME.as_secs()));
        };
        let service = Arc::new(connected?);
        *slot = Some(Connected { address, service: service.clone() });
        Ok(service)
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

impl Connected {
    async fn is_alive(&self) -> bool {
        if self.service.is_transport_closed() {
            return false;
        }
        // A program that is busy with another call may not answer a ping, and its pipes show when it has ended.
        if matches!(self.address, Address::Program { .. }) {
            return true;
        }
        let ping = self.service.send_request(ClientRequest::PingRequest(PingRequest::default()));
        matches!(timeout(PING_TIME, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))))
    }
}
