//! Stands before something that serves whoever came first, so that no workspace has more than a few ahead of another's.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::WorkspaceId;

pub struct Gates {
    width: usize,
    gates: Mutex<HashMap<WorkspaceId, Arc<Semaphore>>>,
}

impl Gates {
    /// `width` of one workspace's pass at a time.
    pub fn new(width: usize) -> Self {
        Self { width, gates: Mutex::default() }
    }

    pub async fn pass(&self, workspace: &WorkspaceId) -> OwnedSemaphorePermit {
        let gate =
            self.gates.lock().entry(workspace.clone()).or_insert_with(|| Semaphore::new(self.width).into()).clone();
        gate.acquire_owned().await.expect("a gate is never closed")
    }
}
