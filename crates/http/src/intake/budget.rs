//! A number of bytes that bodies share.
//!
//! A slow body takes its bytes piece by piece, so that it holds no more than has arrived. It gets a piece only while
//! all that it still lacks is free. So one body can always finish, and they never all wait for each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use synapse_telemetry::metrics::{BODIES_WAITING, BODY_BYTES};
use tokio::sync::oneshot;

pub(super) struct Budget(Mutex<State>);

struct State {
    free: usize,
    waiting: BTreeMap<Rank, Waiter>,
    arrivals: u64,
}

/// The body that is nearest to its end goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    lacking: usize,
    arrival: u64,
}

struct Waiter {
    bytes: usize,
    sender: oneshot::Sender<Grant>,
}

/// Its bytes go back to the budget when it is dropped.
pub(super) struct Grant {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub(super) fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { free: bytes, waiting: BTreeMap::new(), arrivals: 0 })))
    }

    /// Takes `bytes`, once `lacking` bytes are free. The first are a part of the second.
    pub(super) async fn take(self: &Arc<Self>, bytes: usize, lacking: usize) -> Grant {
        let (sender, receiver) = oneshot::channel();
        {
            let mut state = self.0.lock();
            if lacking <= state.free {
                return self.grant(&mut state, bytes);
            }
            state.arrivals += 1;
            let rank = Rank { lacking, arrival: state.arrivals };
            state.waiting.insert(rank, Waiter { bytes, sender });
            BODIES_WAITING.inc();
        }
        receiver.await.expect("a waiter is removed only to be served")
    }

    fn grant(self: &Arc<Self>, state: &mut State, bytes: usize) -> Grant {
        state.free -= bytes;
        BODY_BYTES.add(bytes as i64);
        Grant { budget: self.clone(), bytes }
    }

    fn give_back(self: &Arc<Self>, bytes: usize) {
        let mut served = Vec::new();
        let mut state = self.0.lock();
        state.free += bytes;
        BODY_BYTES.sub(bytes as i64);
        while state.waiting.first_key_value().is_some_and(|(rank, _)| rank.lacking <= state.free)
            && let Some((_, waiter)) = state.waiting.pop_first()
        {
            BODIES_WAITING.dec();
            if !waiter.sender.is_closed() {
                served.push((waiter.sender, self.grant(&mut state, waiter.bytes)));
            }
        }
        // A grant that finds its request gone is dropped, which needs the lock.
        drop(state);
        for (sender, grant) in served {
            _ = sender.send(grant);
        }
    }
}

impl Grant {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn is_from(&self, budget: &Arc<Budget>) -> bool {
        Arc::ptr_eq(&self.budget, budget)
    }

    pub(super) fn give_back(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.budget.give_back(bytes);
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.budget.give_back(self.bytes);
    }
}
