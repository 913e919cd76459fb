//! Takes in one event: finds the thread that waits for it, and resumes that thread by the purpose of its wait.

use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::replies::without_thoughts;
use synapse_base::{Result, Timestamp, refuse};

use super::burst::{Burst, StepResult};
use super::protocol::{Effect, Event, EventEffect, Output, Returned, Ticket};
use super::safety::FailedEffect;
use super::state::{CallPurpose, QuestionPurpose, ThreadId, TimerPurpose, Wait};
use super::steps::{Approval, Doubt, ReportedOutcome};
use crate::text::text_of;

impl Burst<'_, '_> {
    pub(super) fn take_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Continue => {}
            Event::Returned(ticket, returned) => self.take_returned(ticket, returned, FailedEffect::None),
            Event::ServerFault(ticket, returned) => self.take_returned(ticket, returned, FailedEffect::Unknown),
            Event::Restored(ticket, restored_at) => self.take_restored(ticket, restored_at),
            Event::Lost(ticket, why) => self.take_lost(ticket, why),
            Event::Blocked(ticket, why) => self.take_blocked(ticket, why),
            Event::Spent(usage) => self.count_usage_of_dropped_call(usage),
            Event::Answered { ticket, answer, by } => self.take_answer(ticket, answer, by)?,
            Event::Due(ticket) => self.take_due(ticket),
            Event::Arrived(ticket, data) => self.take_arrived(ticket, data),
            Event::KeysLocked(ticket, values) => self.take_locked_keys(ticket, values),
            Event::KeysChecked(stored) => self.save_keys(&stored),
            Event::Cancel => self.cancel(&[])?,
            Event::CancelBeforeSending(unsent) => self.cancel(&unsent)?,
            Event::Retry => self.retry()?,
            Event::Repair(repair) => self.repair(*repair)?,
        }
        Ok(())
    }

    /// Makes the thread that waits for this call ready again.
    fn end_call(&mut self, ticket: Ticket) -> Option<(ThreadId, CallPurpose)> {
        let (id, Wait::Call(_, purpose)) = self.run.waiter(ticket)? else { return None };
        self.run.make_ready(id);
        Some((id, purpose))
    }

    /// `if_failed` says what is known of a tool call's effect if its result is an error.
    fn take_returned(&mut self, ticket: Ticket, returned: Returned, if_failed: FailedEffect) {
        let Some((id, purpose)) = self.end_call(ticket) else { return };
        self.run.thread_mut(id).busy_ms += returned.elapsed_ms;
        if calls_a_model(purpose) {
            self.count_usage(id, returned.usage);
        }
        let resumed = self.resume_after_call(id, purpose, returned.result, if_failed);
        self.fail_if_error(id, resumed);
    }

    fn resume_after_call(
        &mut self,
        id: ThreadId,
        purpose: CallPurpose,
        result: StepResult<Output>,
        if_failed: FailedEffect,
    ) -> StepResult {
        match purpose {
            CallPurpose::Llm => self.resume_llm(id, &take(result, Output::try_as_text)?, None),
            CallPurpose::Evaluator => self.resume_evaluator(id, &take(result, Output::try_as_text)?, None),
            CallPurpose::Code => self.resume_transform(id, take(result, Output::try_as_code)?),
            CallPurpose::Tool => self.resume_tool_step(id, take(result, Output::try_as_tool), if_failed),
            CallPurpose::Retrieve => self.resume_retrieve(id, take(result, Output::try_as_found)?),
            CallPurpose::Ingest => self.resume_ingest(id, &take(result, Output::try_as_ingested)?),
            CallPurpose::Read => self.resume_read(id, take(result, Output::try_as_read)?),
            CallPurpose::AgentModel => self.resume_agent_loop(id, take(result, Output::try_as_reply)?, None),
            // A failed tool call of an agent fails no step. Its model is told, and decides what follows.
            CallPurpose::AgentTool => {
                self.resume_agent_tool_call(id, take(result, Output::try_as_tool), if_failed);
                Ok(())
            }
            CallPurpose::AgentDryRun => {
                self.resume_after_dry_run(id, result.err());
                Ok(())
            }
            CallPurpose::AgentRead => {
                self.resume_agent_read(id, take(result, Output::try_as_part));
                Ok(())
            }
            CallPurpose::AgentSearch => {
                self.resume_agent_search(id, take(result, Output::try_as_found));
                Ok(())
            }
        }
    }

    fn take_lost(&mut self, ticket: Ticket, why: String) {
        let Some((id, _)) = self.end_call(ticket) else { return };
        self.resume_without_reply(id, &Doubt::Other(why));
    }

    fn take_restored(&mut self, ticket: Ticket, restored_at: Timestamp) {
        let Some((id, _)) = self.end_call(ticket) else { return };
        self.run.thread_mut(id).write.restore = Some(restored_at);
        self.resume_without_reply(id, &Doubt::Restore);
    }

    fn take_blocked(&mut self, ticket: Ticket, why: String) {
        let Some((id, _)) = self.end_call(ticket) else { return };
        self.halt(id, why);
    }

    /// Each arm reads the answer before it ends the wait, so an answer that does not fit changes nothing.
    fn take_answer(&mut self, ticket: Ticket, answer: Value, by: String) -> Result<()> {
        let Some((id, Wait::Question(_, purpose))) = self.run.waiter(ticket) else {
            refuse!(AlreadyAnswered => GetRun, "This question is no longer open.");
        };
        // The timer may be late, as it is after a restart.
        if let Some(deadline) = self.run.thread(id).until()
            && deadline <= self.context.now
        {
            refuse!(AlreadyAnswered => GetRun, "This question closed at {deadline}.");
        }
        let resumed = match purpose {
            QuestionPurpose::Human => {
                let answer = self.read_human_answer(id, answer)?;
                self.stop_waiting(id);
                self.resume_human(id, answer, by)
            }
            QuestionPurpose::Llm => {
                self.stop_waiting(id);
                self.resume_llm(id, without_thoughts(&text_of(&answer)), Some(by))
            }
            QuestionPurpose::Evaluator => {
                self.stop_waiting(id);
                self.resume_evaluator(id, without_thoughts(&text_of(&answer)), Some(by))
            }
            QuestionPurpose::AgentModel => {
                self.stop_waiting(id);
                self.resume_agent_loop_with_text(id, without_thoughts(&text_of(&answer)), by)
            }
            QuestionPurpose::HeldStepCall { digest } => {
                let approval = self.take_approval(id, answer, by)?;
                self.resume_held_step_call(id, digest, approval)
            }
            QuestionPurpose::HeldAgentCall => {
                let approval = self.take_approval(id, answer, by)?;
                self.resume_held_agent_call(id, approval);
                Ok(())
            }
            QuestionPurpose::UnknownOutcome => {
                let outcome = ReportedOutcome::read(answer)?;
                self.stop_waiting(id);
                self.resume_with_outcome(id, outcome, by)
            }
        };
        self.fail_if_error(id, resumed);
        Ok(())
    }

    /// Reads the yes or no to a held call, and ends the wait for it.
    fn take_approval(&mut self, id: ThreadId, answer: Value, by: String) -> Result<Approval> {
        let approval = Approval::read(answer, by)?;
        self.stop_waiting(id);
        self.outcome.approved = Some(approval.is_yes);
        Ok(approval)
    }

    fn take_due(&mut self, ticket: Ticket) {
        let Some((id, wait)) = self.run.waiter(ticket) else { return };
        let Some(due_at) = self.run.thread(id).until() else { return };
        let resumed = match wait {
            Wait::Timer(_, TimerPurpose::WaitStep) => {
                self.end_timed_wait(id);
                self.finish_wait(id, due_at)
            }
            Wait::Timer(_, TimerPurpose::Retry) => {
                self.end_timed_wait(id);
                self.attempt(id).since = self.context.now;
                Ok(())
            }
            Wait::Question(_, QuestionPurpose::Human) => {
                self.end_timed_wait(id);
                self.outcome.effects.push(Effect::Withdraw(ticket));
                self.resume_human_at_deadline(id, due_at)
            }
            Wait::Event(_) => {
                self.end_timed_wait(id);
                self.outcome.effects.push(Effect::Event(EventEffect::Stop(ticket)));
                self.resume_event_wait_at_deadline(id, due_at)
            }
            // None of these has a deadline.
            Wait::Call(..)
            | Wait::Keys(_)
            | Wait::Question(
                _,
                QuestionPurpose::Llm
                | QuestionPurpose::Evaluator
                | QuestionPurpose::AgentModel
                | QuestionPurpose::HeldStepCall { .. }
                | QuestionPurpose::HeldAgentCall
                | QuestionPurpose::UnknownOutcome,
            ) => Ok(()),
        };
        self.fail_if_error(id, resumed);
    }

    fn take_arrived(&mut self, ticket: Ticket, data: Value) {
        let Some((id, Wait::Event(_))) = self.run.waiter(ticket) else { return };
        self.end_timed_wait(id);
        self.outcome.effects.push(Effect::Event(EventEffect::Taken(ticket)));
        let resumed = self.resume_event_wait(id, data);
        self.fail_if_error(id, resumed);
    }

    fn take_locked_keys(&mut self, ticket: Ticket, values: Object) {
        if let Some((_, Wait::Keys(_))) = self.run.waiter(ticket) {
            self.resume_with_keys(values);
        }
    }
}

/// Only a call to a model has a usage to count.
fn calls_a_model(purpose: CallPurpose) -> bool {
    match purpose {
        CallPurpose::Llm | CallPurpose::Evaluator | CallPurpose::AgentModel => true,
        CallPurpose::Code
        | CallPurpose::Tool
        | CallPurpose::Retrieve
        | CallPurpose::Ingest
        | CallPurpose::Read
        | CallPurpose::AgentRead
        | CallPurpose::AgentTool
        | CallPurpose::AgentDryRun
        | CallPurpose::AgentSearch => false,
    }
}

/// Takes the kind of output that a call's purpose needs. Another kind fails the step, which is safer than guessing.
fn take<T>(result: StepResult<Output>, as_kind: fn(Output) -> Option<T>) -> StepResult<T> {
    const WRONG_KIND: &str =
        "The call returned the wrong kind of result. This is an error in Synapse; please report it.";
    as_kind(result?).ok_or_else(|| WRONG_KIND.into())
}
