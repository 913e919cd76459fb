//! The one thread that writes to SQLite. It gathers many callers' work into one synced commit.
//!
//! Each caller has a savepoint, so one that fails does not undo the others.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use synapse_base::{Error, Result};
use tokio::sync::oneshot;

use super::connection::Transaction;
use super::gathering::Gathering;
use super::scrubber::Scrubber;
use crate::errors::unavailable;
use crate::waiters::Waiter;

const CALLERS_PER_COMMIT: usize = 256;

type Work = Box<dyn FnOnce(Transaction) -> Result<()> + Send>;
type Callback = Box<dyn FnOnce() + Send>;

/// The thread ends when this is dropped.
pub(super) struct Writer {
    requests: mpsc::Sender<Request>,
}

struct Request {
    waiter: Waiter,
    work: Work,
    after_commit: Callback,
    caller: oneshot::Sender<Result<()>>,
}

/// What a request whose work has run is told after the commit.
struct Answer {
    result: Result<()>,
    after_commit: Callback,
    caller: oneshot::Sender<Result<()>>,
}

impl Writer {
    /// The scrubber has the writer's connection, because the two share it.
    pub(super) fn start(scrubber: Arc<Scrubber>) -> Result<Self> {
        let (requests, queue) = mpsc::channel();
        let gathering = Gathering::for_this_runtime();
        let keep_writing = move || {
            while let Ok(first) = queue.recv() {
                let writing = scrubber.write_lock.lock();
                let group = std::iter::once(first).chain(queue.try_iter()).take(CALLERS_PER_COMMIT);
                let answers = commit_group(&scrubber.writer, group);
                // This is asked before the callers are woken, which makes any runtime busy for a moment.
                let pauses = answers.len() < CALLERS_PER_COMMIT && gathering.is_worth_a_pause(answers.len());
                answers.into_iter().for_each(Answer::send);
                drop(writing);
                if pauses {
                    gathering.pause();
                }
            }
        };
        std::thread::Builder::new().name("sqlite-writer".into()).spawn(keep_writing).map_err(Error::internal)?;
        Ok(Self { requests })
    }

    pub(super) async fn write(&self, waiter: Waiter, work: Work, after_commit: Callback) -> Result<()> {
        let (caller, answer) = oneshot::channel();
        self.requests.send(Request { waiter, work, after_commit, caller }).map_err(unavailable)?;
        answer.await.map_err(unavailable)?
    }
}

fn commit_group(transaction: &Transaction, group: impl Iterator<Item = Request>) -> Vec<Answer> {
    // Once this is an error, no further command is sent, and every caller so far is told of that error.
    let mut state = transaction.command("BEGIN IMMEDIATE");
    let mut answers = Vec::new();
    for Request { waiter, work, after_commit, caller } in group {
        state = state.and_then(|()| transaction.command("SAVEPOINT caller"));
        drop(waiter);
        let result = state.clone().and_then(|()| run_catching_panics(work, transaction));
        if result.is_err() {
            // A full disk rolls back the whole transaction. The savepoint is then gone, and the group fails.
            state = state.and_then(|()| transaction.command("ROLLBACK TO caller").map_err(unavailable));
        }
        answers.push(Answer { result, after_commit, caller });
        state = state.and_then(|()| transaction.command("RELEASE caller"));
        if state.is_err() {
            break;
        }
    }
    let commit = state.and_then(|()| transaction.command("COMMIT"));
    if let Err(cause) = &commit {
        tracing::error!("a commit failed: {cause}");
        _ = transaction.command("ROLLBACK");
        answers.iter_mut().for_each(|answer| answer.result = Err(cause.clone()));
    }
    answers
}

impl Answer {
    fn send(self) {
        if self.result.is_ok() {
            (self.after_commit)();
        }
        _ = self.caller.send(self.result);
    }
}

fn run_catching_panics(work: Work, transaction: &Transaction) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| work(transaction.clone())))
        .unwrap_or_else(|_| Err(Error::internal("A transaction panicked.")))
}
