//! Limits each workspace's use of something that serves callers in order of arrival, so that no workspace has more
//! than a few callers ahead of another's.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::WorkspaceId;

pub struct Gates {
    permits_per_workspace: usize,
    semaphores: Mutex<HashMap<WorkspaceId, Arc<Semaphore>>>,
}

impl Gates {
    pub fn new(permits_per_workspace: usize) -> Self {
        Self { permits_per_workspace, semaphores: Mutex::default() }
    }

    /// Waits for one of the workspace's permits.
    pub async fn pass(&self, workspace: &WorkspaceId) -> OwnedSemaphorePermit {
        self.semaphore_of(workspace).acquire_owned().await.expect("the semaphore is never closed")
    }

    fn semaphore_of(&self, workspace: &WorkspaceId) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(self.permits_per_workspace));
        self.semaphores.lock().entry(workspace.clone()).or_insert_with(new).clone()
    }
}
