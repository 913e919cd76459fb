//! Callers who wait for a connection to make the same query share one answer.
//!
//! Nobody can join a query that has been sent, so no caller gets rows that are older than its call.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use synapse_base::{Error, Result};
use synapse_tasks::detach;
use tokio::sync::oneshot;

use super::{Database, read_on};
use crate::Query;
use crate::value::Rows;

/// The queries that have not been sent yet, and who waits for each.
#[derive(Default)]
pub(super) struct SharedReads(Mutex<HashMap<Query, Vec<oneshot::Sender<Result<Rows>>>>>);

impl Database {
    pub(crate) async fn read_shared(self: &Arc<Self>, query: Query) -> Result<Rows> {
        let _waiter = self.waiters.join();
        let (caller, answer) = oneshot::channel();
        let is_first = {
            let mut unsent = self.shared_reads.0.lock();
            let callers = unsent.entry(query.clone()).or_default();
            callers.push(caller);
            callers.len() == 1
        };
        if is_first {
            // The read has a task of its own, because the first caller may stop waiting before the others do.
            detach(self.clone().answer_all(query));
        }
        answer.await.map_err(Error::internal)?
    }

    async fn answer_all(self: Arc<Self>, query: Query) {
        let session = self.acquire().await;
        let callers = self.shared_reads.0.lock().remove(&query).unwrap_or_default();
        let rows = match session {
            Ok(session) => read_on(session, query).await,
            Err(error) => Err(error),
        };
        let copies = std::iter::repeat_n(rows, callers.len());
        for (caller, rows) in callers.into_iter().zip(copies) {
            _ = caller.send(rows);
        }
    }
}
