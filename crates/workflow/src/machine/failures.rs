//! What follows when a step fails: another attempt, the nearest error route, the next item, or the end of the run.

use serde_json::json;
use synapse_base::words::{quote, shorten};

use super::burst::{Burst, StepResult};
use super::exit::Exit;
use super::limits::Limit;
use super::protocol::Failure;
use super::safety::FailedEffect;
use super::state::{Activity, Attempt, Halt, ROOT, Refusal, Thread, ThreadId, TimerPurpose};
use crate::keys::LAST_ERROR;

const KEPT_ERROR_CHARS: usize = 2_000;

impl Burst<'_, '_> {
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

    /// Hands the failure to the nearest step with an error route, or to the nearest item that may fail alone. If there
    /// is neither, it halts the run.
    pub(super) fn give_up(&mut self, id: ThreadId, message: String) {
        let failure = Failure { is_final: self.step(id).follows_from_the_state(), ..self.failure_at(id, message) };
        let catcher = self.run.ancestry(id).find(|above| self.has_error_route(*above) || self.may_fail_alone(*above));
        match catcher {
            Some(catcher) if self.has_error_route(catcher) => self.catch(catcher, id, failure),
            Some(item) => self.fail_item(item, id, failure),
            None => {
                self.note_failed_items(id, None, &failure);
                self.halt_with(id, failure);
            }
        }
    }

    /// No retry or error route gets round a limit. But one that only an item has reached fails only that item.
    pub(super) fn stop_at_limit(&mut self, id: ThreadId, limit: Limit) {
        let failure = Failure { is_final: limit.is_final, ..self.failure_at(id, limit.message) };
        let item = self.run.ancestry(limit.owner).find(|above| self.may_fail_alone(*above));
        match item {
            Some(item) => self.fail_item(item, id, failure),
            None => {
                // A limit of the whole run is no fault of the item that happens to meet it.
                self.note_failed_items(limit.owner, None, &failure);
                self.halt_with(id, failure);
            }
        }
    }

    fn fail_item(&mut self, item: ThreadId, failed: ThreadId, failure: Failure) {
        if let Some(pass) = self.run.thread_mut(item).pass_mut() {
            pass.has_failed = true;
        }
        self.catch(item, failed, failure);
    }

    fn catch(&mut self, catcher: ThreadId, failed: ThreadId, failure: Failure) {
        if catcher != failed {
            self.record_error(failed, failure.message.clone(), None);
        }
        self.note_failed_items(failed, Some(catcher), &failure);
        self.attempt(catcher).caught.get_or_insert(failure);
        self.run.wake(catcher);
        self.interrupt(catcher);
    }

    fn has_error_route(&self, id: ThreadId) -> bool {
        let thread = self.run.thread(id);
        // A workflow that an end step has ended takes no more routes.
        let has_ended = thread.ending && thread.frame().is_some();
        self.step(id).on_error.is_some() && !has_ended && !thread.belongs_to_an_agent()
    }

    /// Fails the run. The thread stays at its step, where a retry of the run finds it.
    pub(super) fn halt(&mut self, id: ThreadId, message: String) {
        self.halt_with(id, self.failure_at(id, message));
    }

    fn halt_with(&mut self, id: ThreadId, failure: Failure) {
        self.record_error(id, failure.message.clone(), None);
        self.run.control.halt.get_or_insert(Halt::Failed { thread: id, failure });
        self.record_unconfirmed_where(Thread::is_asking);
        self.interrupt(ROOT);
    }

    /// Takes a step that has caught a failure to its `on_error_step_id`, or ends the pass of an item that has failed.
    pub(super) fn take_error_route(&mut self, id: ThreadId) {
        let step = self.step(id);
        let Some(failure) = self.attempt(id).caught.take() else { return };
        self.abandon_work_below(id);
        let is_own = failure.step_id == step.id && failure.workflow == self.child_name(id);
        let error = if is_own {
            failure.message.clone()
        } else {
            format!("Step {} failed. {}", quote(&failure.step_id), failure.message)
        };
        let message = shorten(&failure.message, KEPT_ERROR_CHARS);
        let refusal = step.is_approval().then(|| Refusal::at(step, Some(&message)));
        let item_has_failed = self.run.thread(id).pass().is_some_and(|pass| pass.has_failed);
        let Some(target) = step.on_error.as_ref().filter(|_| !item_has_failed) else {
            self.record_error(id, error, Some("The loop goes on without this item.".into()));
            // The item goes round the approvals ahead of it, as an error route back to its loop would.
            let loop_id = self.step(self.run.parent_of(id)).id.clone();
            self.follow_approvals(id, step, &Exit::Detour(loop_id, refusal));
            self.end_failed_item(id, Failure { message, ..failure });
            return;
        };
        self.record_error(id, error, Some(format!("The run goes on at {}.", quote(target))));
        let last_error = json!({"step_id": failure.step_id, "step_name": failure.step_name, "message": message});
        self.write_per_branch(id, LAST_ERROR, &last_error);
        self.note_rewind(id, step);
        self.leave(id, step, Exit::Detour(target.clone(), refusal));
    }

    fn abandon_work_below(&mut self, catcher: ThreadId) {
        self.interrupt(catcher);
        let subtree = self.run.subtree(catcher);
        // Inner loops come first, in the order in which they would have ended.
        for &id in subtree.iter().rev() {
            self.count_abandoned_item(id);
            self.abandon_loop(id);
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
        Failure {
            step_id: step.id.clone(),
            step_name: step.name.clone(),
            workflow: self.child_name(id),
            message,
            item_index: self.item_around(id).map(|(_, pass)| pass.number - 1),
            is_final: false,
        }
    }
}
