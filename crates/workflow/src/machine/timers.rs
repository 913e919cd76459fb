//! Sleeping until a time, and what happens when it comes: a wait ends, a step is tried again, or a question expires.

use serde_json::json;
use synapse_base::Timestamp;

use super::routing::Way;
use super::steps::Finish;
use super::thread::{Activity, Refusal, ThreadId, Waiting};
use super::turn::{StepResult, Turn};
use super::{Effect, Ticket};
use crate::format::carried::HUMAN_RESPONSE;
use crate::format::timing::read_time;
use crate::format::{Action, Wait};
use crate::template::Missing;

impl Turn<'_, '_> {
    /// A wait that was interrupted keeps its time.
    pub(super) fn start_wait(&mut self, id: ThreadId, wait: &Wait) -> StepResult {
        let until = match (self.run.thread(id).until(), wait) {
            (Some(until), _) => until,
            (None, Wait::For(duration)) => self.context.now.plus(*duration),
            (None, Wait::Until(template)) => read_time(&template.render(&self.view(id), Missing::AsWritten)?)?,
        };
        if until <= self.context.now {
            return self.finish(id, Finish::with(until.to_string()));
        }
        self.sleep(id, until);
        Ok(())
    }

    pub(super) fn sleep(&mut self, id: ThreadId, until: Timestamp) {
        let ticket = self.wait(id, Waiting::Timer);
        self.set_timer(id, ticket, until);
    }

    pub(super) fn set_timer(&mut self, id: ThreadId, ticket: Ticket, until: Timestamp) {
        self.attempt(id).until = Some(until);
        self.outcome.effects.push(Effect::SetTimer(ticket, until));
    }

    /// Makes a thread that sleeps or asks ready again, before its time.
    pub(super) fn stop_waiting(&mut self, id: ThreadId, ticket: Ticket) {
        let thread = self.run.thread_mut(id);
        thread.activity = Activity::Ready;
        if thread.until().is_some() {
            self.outcome.effects.push(Effect::StopTimer(ticket));
        }
        if !matches!(self.step(id).action, Action::Wait(_)) {
            self.attempt(id).until = None;
        }
    }

    pub(super) fn take_due(&mut self, ticket: Ticket) {
        let holder = self.holder_of(Waiting::Timer(ticket)).or_else(|| self.holder_of(Waiting::Question(ticket)));
        let Some((id, until)) = holder.and_then(|id| Some((id, self.attempt(id).until.take()?))) else { return };
        self.run.thread_mut(id).activity = Activity::Ready;
        let result = match self.step(id).action {
            Action::Wait(_) => self.finish(id, Finish::with(until.to_string())),
            Action::Human(_) => {
                self.outcome.effects.push(Effect::Withdraw(ticket));
                self.expire(id, until)
            }
            _ => {
                self.attempt(id).since = self.context.now;
                Ok(())
            }
        };
        self.fail_on(id, result);
    }

    /// Silence is a no to an approval, wherever the run goes next.
    fn expire(&mut self, id: ThreadId, deadline: Timestamp) -> StepResult {
        let step = self.step(id);
        let reason = format!("Nobody answered by {deadline}.");
        let refusal = step.is_approval().then(|| Refusal::at(step, Some(&reason)));
        let answer = match refusal {
            Some(_) => json!({"approve": false, "reason": reason, "timed_out": true}),
            None => json!({"timed_out": true}),
        };
        let way = match (&step.on_deadline, refusal) {
            (Some(target), refusal) => Way::Detour(target.clone(), refusal),
            (None, Some(refusal)) => Way::Refused(refusal),
            (None, None) => return Err(format!("{reason} retry_run asks again; or set `on_deadline_step_id`.")),
        };
        self.keep_per_branch(id, HUMAN_RESPONSE, &answer);
        self.finish(id, Finish { way, warning: Some(reason), ..Finish::with(answer) })
    }
}
