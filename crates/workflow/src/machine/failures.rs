//! What follows when a step fails: another attempt, the nearest error route, or the end of the run.

use serde_json::json;
use synapse_base::words::{quote, shorten};

use super::routing::Way;
use super::thread::{Activity, Attempt, Refusal, Thread, ThreadId, Waiting};
use super::turn::{StepResult, Turn};
use super::{Failure, Halt, ROOT};
use crate::format::carried::LAST_ERROR;

const KEPT_ERROR_CHARS: usize = 2_000;

impl Turn<'_, '_> {
    pub(super) fn fail_on(&mut self, id: ThreadId, result: StepResult) {
        let Err(message) = result else { return };
        if !self.try_again(id, &message) {
            self.give_up(id, message);
        }
    }

    pub(super) fn give_up(&mut self, id: ThreadId, message: String) {
        // A workflow that an end step has ended takes no more routes.
        let is_over = |thread: &Thread| thread.ending && thread.scope().is_some();
        let catches = |above: &ThreadId| {
            let thread = self.run.thread(*above);
            self.step(*above).on_error.is_some() && !is_over(thread) && !thread.is_an_agents()
        };
        let Some(catcher) = self.run.ancestry(id).find(catches) else {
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

    /// The thread stays at its step, where a retry of the run finds it.
    pub(super) fn halt(&mut self, id: ThreadId, message: String) {
        let failure = self.failure_at(id, message.clone());
        self.record_error(id, message, None);
        self.run.control.halt.get_or_insert(Halt::Failed { thread: id, failure });
        self.record_all_unconfirmed(|waiting| matches!(waiting, Waiting::Question(_)));
        self.interrupt(ROOT);
    }

    /// Gives up what is left below a step that caught a failure, and goes to its `on_error_step_id`.
    pub(super) fn take_error_route(&mut self, id: ThreadId) {
        let step = self.step(id);
        let (Some(failure), Some(target)) = (self.attempt(id).caught.take(), &step.on_error) else { return };
        self.interrupt(id);
        let family = self.run.family(id);
        // Inner loops first, as they would have ended.
        for &member in family.iter().rev() {
            self.keep_results_so_far(member);
            if member != id {
                self.record_unconfirmed(member);
            }
            if let Some(digest) = self.run.thread_mut(member).unconfirmed.take() {
                self.note_failure(member, &digest, true);
            }
        }
        for below in family.into_iter().filter(|below| *below != id) {
            self.reap(id, below);
        }
        let Failure { step_id, step_name, workflow, message } = failure;
        let is_own = step_id == step.id && workflow == self.child_name(id);
        let error = if is_own { message.clone() } else { format!("Step {} failed. {message}", quote(&step_id)) };
        self.record_error(id, error, Some(format!("The run goes on at {}.", quote(target))));
        let message = shorten(&message, KEPT_ERROR_CHARS);
        self.keep_per_branch(id, LAST_ERROR, &json!({"step_id": step_id, "step_name": step_name, "message": message}));
        let refusal = step.is_approval().then(|| Refusal::at(step, Some(&message)));
        self.note_rewind(id, step);
        self.leave(id, step, Way::Detour(target.clone(), refusal));
    }

    /// False if the step has no attempt left.
    fn try_again(&mut self, id: ThreadId, message: &str) -> bool {
        // An agent is tried again at the model call that failed. From its start, it would repeat its tool calls.
        let has_children = matches!(self.run.thread(id).activity, Activity::Parent { .. });
        let Some(retry) = self.step(id).retry.filter(|_| !has_children) else { return false };
        let failures = self.attempt(id).failures + 1;
        let Some(delay) = retry.delay_after(failures) else { return false };
        let (due, most) = (self.context.now.plus(delay), retry.max_attempts);
        self.record_error(id, message.into(), Some(format!("Attempt {failures} of {most}; the next is due at {due}.")));
        self.run.thread_mut(id).attempt = Some(Attempt { since: self.context.now, failures, ..Attempt::default() });
        if self.run.control.halt.is_none() {
            self.sleep(id, due);
        }
        true
    }

    fn failure_at(&self, id: ThreadId, message: String) -> Failure {
        let step = self.step(id);
        Failure { step_id: step.id.clone(), step_name: step.name.clone(), workflow: self.child_name(id), message }
    }
}
