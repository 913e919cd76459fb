//! Waiting for a run to settle, which is to pause or to end.

use std::time::Duration;

use futures::future::BoxFuture;
use synapse_base::ids::RunId;
use synapse_base::{Code, Error, NextStep, Result, Timestamp};
use synapse_store::{Listener, WorkspaceId};
use synapse_workflow::machine::Status;
use tokio::sync::oneshot;

use crate::engine::Engine;
use crate::live::LiveRun;
use crate::runs::{self, Completion, RunHead, RunView};
use crate::topics;

/// What a waiter does about a run that will sleep for longer than the timeout, or waits for an event that may take longer.
#[derive(Clone, Copy, PartialEq)]
pub enum IfAsleep {
    Return,
    /// This is for a caller who polls, and would otherwise ask again at once.
    KeepWaiting,
}

/// The starter of a run that has work to do. It has listened since before the run's first commit.
pub(crate) struct Starter {
    settled: Listener,
    /// The sender travels with the run in this node's memory, and is dropped when the run leaves it.
    completion: oneshot::Receiver<Completion>,
}

impl Starter {
    pub(crate) fn of(engine: &Engine, live: &mut LiveRun) -> Self {
        let (sender, completion) = oneshot::channel();
        live.starter = Some(sender);
        Self { settled: engine.store.listen(topics::settled(&live.id)), completion }
    }

    /// `run` is the run as its first commit left it.
    pub(crate) async fn wait(
        self,
        engine: &Engine,
        workspace: &WorkspaceId,
        run: RunView,
        timeout: Duration,
    ) -> Result<RunView> {
        let head = run.head.clone();
        tokio::select! {
            biased;
            Ok(Completion { summary, history_length, at }) = self.completion => {
                let head = RunHead { status: Status::Completed, history_length, updated_at: at, ..head };
                Ok(RunView::new(head, summary))
            }
            read = wait_with(self.settled, engine, workspace, &head.id, timeout, IfAsleep::Return, Some(run)) => read,
        }
    }
}

/// Returns the run once it has settled, or as it is when the timeout ends or the server stops.
pub async fn wait(
    engine: &Engine,
    workspace: &WorkspaceId,
    run_id: &RunId,
    timeout: Duration,
    if_asleep: IfAsleep,
) -> Result<RunView> {
    let settled = engine.store.listen(topics::settled(run_id));
    wait_with(settled, engine, workspace, run_id, timeout, if_asleep, None).await
}

/// `current` is the run as it has been since `settled` began to listen, which saves the first read.
async fn wait_with(
    mut settled: Listener,
    engine: &Engine,
    workspace: &WorkspaceId,
    run_id: &RunId,
    timeout: Duration,
    if_asleep: IfAsleep,
    mut current: Option<RunView>,
) -> Result<RunView> {
    let deadline = tokio::time::Instant::now() + timeout;
    let last_moment = Timestamp::now().plus(timeout);
    let mut may_wait = !timeout.is_zero();
    let mut last_seen = None;
    loop {
        let read = match current.take() {
            Some(run) => Ok(run),
            None => runs::get(&engine.store, workspace, run_id).await,
        };
        match read {
            Ok(run) => {
                let sleeps_too_long = if_asleep == IfAsleep::Return && run.rests_beyond(last_moment);
                if run.is_settled() || sleeps_too_long || !may_wait {
                    return Ok(run);
                }
                last_seen = Some(run);
            }
            Err(error) if error.code != Code::Unavailable => return Err(error),
            Err(error) if !may_wait => return last_seen.ok_or(error),
            // The wait outlasts a restart of the database.
            Err(_) => {}
        }
        tokio::select! {
            () = settled.woken() => {}
            () = tokio::time::sleep_until(deadline) => may_wait = false,
            () = engine.node.stopping.cancelled() => may_wait = false,
        }
    }
}

/// Waits after a start or an answer was saved. The caller must learn that it was saved, whatever the database does
/// next, or they would repeat it.
pub fn wait_after_saving<'a>(
    engine: &'a Engine,
    workspace: &'a WorkspaceId,
    run_id: &'a RunId,
    timeout: Duration,
    as_saved: Option<RunView>,
) -> BoxFuture<'a, Result<RunView>> {
    Box::pin(async move {
        match wait(engine, workspace, run_id, timeout, IfAsleep::Return).await {
            Err(error) if error.code == Code::Unavailable => as_saved.ok_or_else(|| accepted_but_unread(run_id)),
            read => read,
        }
    })
}

fn accepted_but_unread(run_id: &RunId) -> Error {
    let message =
        format!("It was accepted, so do not repeat it. The database is unavailable; look at {run_id} once it is back.");
    Error::new(Code::Unconfirmed, message).then(NextStep::GetRun)
}
