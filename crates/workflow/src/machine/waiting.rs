//! Begins and ends a thread's wait for a call, a question or a timer.

use synapse_base::limits::{MIB, OPEN_QUESTIONS_BYTES};
use synapse_base::{Timestamp, json};

use super::burst::{Burst, StepResult};
use super::protocol::{Call, Effect, Question, Ticket};
use super::state::{Activity, CallPurpose, QuestionPurpose, ThreadId, TimerPurpose, Wait};

impl Burst<'_, '_> {
    pub(super) fn call(&mut self, id: ThreadId, purpose: CallPurpose, call: Call) {
        let ticket = self.new_ticket();
        self.run.thread_mut(id).activity = Activity::Waiting(Wait::Call(ticket, purpose));
        self.outcome.effects.push(Effect::Call(ticket, call));
    }

    pub(super) fn ask(&mut self, id: ThreadId, purpose: QuestionPurpose, question: Question) -> StepResult {
        let bytes = json::byte_size(&question);
        if self.bytes_of_open_questions() + bytes > OPEN_QUESTIONS_BYTES {
            let limit = OPEN_QUESTIONS_BYTES / MIB;
            return Err(format!("The run's open questions would pass the limit of {limit} MiB. Show less in each."));
        }
        self.attempt(id).question_bytes = bytes;
        self.bytes_written += bytes;
        let ticket = self.new_ticket();
        self.run.thread_mut(id).activity = Activity::Waiting(Wait::Question(ticket, purpose));
        if let Some(deadline) = question.deadline {
            self.set_timer(id, ticket, deadline);
        }
        self.outcome.effects.push(Effect::Ask(ticket, question));
        Ok(())
    }

    pub(super) fn sleep(&mut self, id: ThreadId, purpose: TimerPurpose, until: Timestamp) {
        let ticket = self.new_ticket();
        self.run.thread_mut(id).activity = Activity::Waiting(Wait::Timer(ticket, purpose));
        self.set_timer(id, ticket, until);
    }

    fn new_ticket(&mut self) -> Ticket {
        self.run.control.last_ticket += 1;
        self.run.control.last_ticket
    }

    fn set_timer(&mut self, id: ThreadId, ticket: Ticket, until: Timestamp) {
        self.attempt(id).until = Some(until);
        self.outcome.effects.push(Effect::SetTimer(ticket, until));
    }

    fn bytes_of_open_questions(&self) -> usize {
        let waiting = self.run.threads().filter(|thread| thread.wait().is_some());
        waiting.filter_map(|thread| thread.attempt.as_ref()).map(|attempt| attempt.question_bytes).sum()
    }

    /// Makes a thread ready whose timer has fired.
    pub(super) fn end_timed_wait(&mut self, id: ThreadId) {
        self.attempt(id).until = None;
        self.run.make_ready(id);
    }

    /// Makes a thread that sleeps or asks ready before its time, and stops its timer.
    pub(super) fn stop_waiting(&mut self, id: ThreadId) {
        let thread = self.run.thread(id);
        let Some(wait) = thread.wait() else { return };
        if thread.until().is_some() {
            self.outcome.effects.push(Effect::StopTimer(wait.ticket()));
        }
        if !matches!(wait, Wait::Timer(_, purpose) if purpose.keeps_its_time()) {
            self.attempt(id).until = None;
        }
        self.run.make_ready(id);
    }

    /// Ends the questions and sleeps of `top` and of the threads below it. They stay at their steps.
    pub(super) fn interrupt(&mut self, top: ThreadId) {
        for id in self.run.subtree(top) {
            match self.run.thread(id).wait() {
                Some(Wait::Question(ticket, _)) => {
                    self.outcome.effects.push(Effect::Withdraw(*ticket));
                    self.stop_waiting(id);
                }
                Some(Wait::Timer(..)) => self.stop_waiting(id),
                Some(Wait::Call(..)) | None => {}
            }
        }
    }
}
