//! What follows when a step fails: another attempt, the nearest error route, or the end of the run.

use serde_json::json;
use synapse_base::words::{quote, shorten};

use super::exit::Exit;
use super::protocol::Failure;
use super::safety::FailedEffect;
use super::state::{Activity, Attempt, Halt, ROOT, Refusal, Thread, ThreadId, TimerPurpose};
use super::transition::{StepResult, Transition};
use crate::keys::LAST_ERROR;

const KEPT_ERROR_CHARS: usize = 2_000;

impl Transition<'_, '_> {
    pub(super) fn fail_if_error(&mut self, id: ThreadId, result: StepResult) {
        if let Err(message) = result {
            self.fail(id, message);
        }
    }

    /// Schedules the step's next attempt, or gives up if it has none left.
    fn fail(&mut self, id: ThreadId, message: String) {
        // An agent is tried again at the model call that failed. From its start, it would repeat its tool calls.
        let has_children = matches!(self.run.thread(id).activity, Activity::Parent { .. });
        let retry = if has_children { None } else { self.step(id).retry };
        let Some(retry) = retry else { return self.give_up(id, message) };
        let failures = self.attempt(id).failures + 1;
        let Some(delay) = retry.delay_after(failures) else { return self.give_up(id, message) };
        let due = self.context.now.plus(delay);
        let warning = format!("Attempt {failures} of {}; the next is due at {due}.", retry.max_attempts);
        self.record_error(id, message, Some(warning));
        self.run.thread_mut(id).attempt = Some(Attempt { since: self.context.now, failures, ..Attempt::default() });
        if self.run.control.halt.is_none() {
            self.sleep(id, TimerPurpose::Retry, due);
        }
    }

    /// Hands the failure to the nearest step with an error route, or halts the run if there is none.
    pub(super) fn give_up(&mut self, id: ThreadId, message: String) {
        let Some(catcher) = self.run.ancestry(id).find(|above| self.catches_failures(*above)) else {
            return self.halt(id, message);
        };
        let failure = self.failure_at(id, message);
        if catcher != id {
            self.record_error(id, failure.message.clone(), None);
        }
        self.attempt(catcher).caught.get_or_insert(failure);
        self.run.wake(catcher);
        self.interrupt(catcher);
    }

    fn catches_failures(&self, id: ThreadId) -> bool {
        let thread = self.run.thread(id);
        // A workflow that an end step has ended takes no more routes.
        let has_ended = thread.ending && thread.frame().is_some();
        self.step(id).on_error.is_some() && !has_ended && !thread.belongs_to_an_agent()
    }

    /// Fails the run. The thread stays at its step, where a retry of the run finds it.
    pub(super) fn halt(&mut self, id: ThreadId, message: String) {
        let failure = self.failure_at(id, message.clone());
        self.record_error(id, message, None);
        self.run.control.halt.get_or_insert(Halt::Failed { thread: id, failure });
        self.record_unconfirmed_where(Thread::is_asking);
        self.interrupt(ROOT);
    }

    /// Takes a step that has caught a failure to its `on_error_step_id`.
    pub(super) fn take_error_route(&mut self, id: ThreadId) {
        let step = self.step(id);
        let Some(failure) = self.attempt(id).caught.take() else { return };
        let Some(target) = &step.on_error else { return };
        self.abandon_work_below(id);
        let is_own = failure.step_id == step.id && failure.workflow == self.child_name(id);
        let error = if is_own {
            failure.message.clone()
        } else {
            format!("Step {} failed. {}", quote(&failure.step_id), failure.message)
        };
        self.record_error(id, error, Some(format!("The run goes on at {}.", quote(target))));
        let message = shorten(&failure.message, KEPT_ERROR_CHARS);
        let last_error = json!({"step_id": failure.step_id, "step_name": failure.step_name, "message": message});
        self.write_per_branch(id, LAST_ERROR, &last_error);
        self.note_rewind(id, step);
        let refusal = step.is_approval().then(|| Refusal::at(step, Some(&message)));
        self.leave(id, step, Exit::Detour(target.clone(), refusal));
    }

    fn abandon_work_below(&mut self, catcher: ThreadId) {
        self.interrupt(catcher);
        let subtree = self.run.subtree(catcher);
        // Inner loops come first, in the order in which they would have ended.
        for &id in subtree.iter().rev() {
            self.publish_results_so_far(id);
            if id != catcher {
                self.record_unconfirmed(id);
            }
            if let Some(digest) = self.run.thread_mut(id).unconfirmed.take() {
                self.note_failed_write(id, &digest, FailedEffect::Unknown);
            }
        }
        for id in subtree {
            if id != catcher {
                self.run.remove_child(catcher, id);
            }
        }
    }

    fn failure_at(&self, id: ThreadId, message: String) -> Failure {
        let step = self.step(id);
        Failure { step_id: step.id.clone(), step_name: step.name.clone(), workflow: self.child_name(id), message }
    }
}
