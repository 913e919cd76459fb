//! Cancels a run, and sets one going again that has failed or was cancelled.

use synapse_base::{Result, refuse};

use super::burst::Burst;
use super::protocol::{Status, Ticket};
use super::state::{Halt, ROOT, Thread, ThreadKind, Wait};

impl Burst<'_, '_> {
    /// Each thread stays at its step, where a retry finds it.
    pub(super) fn cancel(&mut self, unsent: &[Ticket]) -> Result<()> {
        let status = self.run.status();
        if matches!(status, Status::Completed | Status::Failed) {
            refuse!(WrongStatus, "The run is already {}, so there is nothing to cancel.", status.name());
        }
        for &ticket in unsent {
            if let Some((id, Wait::Call(..))) = self.run.waiter(ticket) {
                self.run.thread_mut(id).unconfirmed = None;
            }
        }
        self.record_unconfirmed_where(|thread| thread.wait().is_some());
        self.interrupt(ROOT);
        for id in self.run.threads_where(Thread::is_calling).collect::<Vec<_>>() {
            self.run.make_ready(id);
        }
        self.run.control.halt = Some(Halt::Cancelled);
        Ok(())
    }

    pub(super) fn ensure_has_stopped(&self) -> Result<()> {
        let status = self.run.status();
        if !matches!(status, Status::Failed | Status::Cancelled) {
            refuse!(WrongStatus, "The run is {}; only a failed or cancelled run can be retried.", status.name());
        }
        Ok(())
    }

    /// A retry starts the time limits and the step counts again. Money spent and step executions stay counted.
    pub(super) fn retry(&mut self) -> Result<()> {
        self.ensure_has_stopped()?;
        if let Some(Halt::Failed { thread, .. }) = self.run.control.halt.take() {
            let failed = self.run.thread_mut(thread);
            for count in failed.visits.values_mut() {
                *count = 0;
            }
            if let ThreadKind::Agent(agent_loop) = &mut failed.kind {
                agent_loop.replies = 0;
                agent_loop.was_corrected = false;
            }
        }
        for id in self.run.subtree(ROOT) {
            let thread = self.run.thread_mut(id);
            thread.busy_ms = 0;
            thread.failed_item = None;
            if let ThreadKind::Workflow(frame) = &mut thread.kind {
                frame.steps = 0;
                frame.busy_before_ms = 0;
            }
        }
        Ok(())
    }
}
