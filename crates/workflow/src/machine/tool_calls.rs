//! Calls to tools. A write waits for a person if it lacks its approval, or if it may have had its effect already.

use serde_json::{Value, json};
use synapse_base::Timestamp;
use synapse_base::json::{self, Object};
use synapse_base::words::quote;

use super::routing::Way;
use super::steps::Finish;
use super::thread::{Activity, Refusal, Role, ThreadId, Waiting};
use super::turn::{StepResult, Turn};
use super::{Call, HeldCall, Question, QuestionKind, Ticket, ToolCall};
use crate::format::form::{Field, Kind};
use crate::format::policy::Rule;
use crate::format::{Action, Human, Step};

const HAPPENED: &str = "happened";
/// The answer that sends a call of unknown outcome again.
pub const TRY_AGAIN: &str = "try_again";
const STOP: &str = "stop";

const REPLY_LOST: &str = "Its reply was lost; a person said that the call happened.";
const AFTER_A_RESTORE: &str = "The run was restored from a backup, and may have sent it after the backup was made.";

/// What a held call is held for, when it is not a rule of a policy.
pub(super) const MISSED_APPROVAL: &str = "missed_approval";

pub(super) fn outcome_form() -> Human {
    let options = [HAPPENED, TRY_AGAIN, STOP].map(String::from).into();
    let fields = vec![Field { options, ..Field::new("outcome", Kind::Choice, true) }];
    Human { fields, ..Human::default() }
}

pub(super) fn approval_form() -> Human {
    let fields = vec![Field::new("approve", Kind::Boolean, true), Field::new("reason", Kind::String, false)];
    Human { fields, approval: true, ..Human::default() }
}

pub(super) fn digest_of(tool: &str, arguments: &Object) -> String {
    json::fingerprint(json!([tool, arguments]))
}

/// What a person is shown of a call that they are asked about.
fn call_context(tool: &str, arguments: Value) -> Object {
    Object::from_iter([("tool".into(), tool.into()), ("arguments".into(), arguments)])
}

impl Turn<'_, '_> {
    pub(super) fn is_a_write(&self, tool: &str) -> bool {
        self.context.roster.tools.get(tool).is_none_or(|card| !card.only_reads())
    }

    /// A tool step whose arguments its builder gave.
    pub(super) fn start_tool_step(&mut self, id: ThreadId, step: &Step, tool: &str, arguments: Object) -> StepResult {
        let risks = self.context.roster.tools.get(tool).map(|card| card.risks()).unwrap_or_default();
        let (rule, category) = step.policy.rule_for_given_arguments(tool, &risks);
        self.check_is_filled_in(&arguments)?;
        self.call_tool(id, tool, arguments, step.timeout_seconds, (rule == Rule::Confirm).then_some(category))
    }

    /// Makes the call, or asks a person first. `confirm` names the rule of a policy that holds it, if one does.
    pub(super) fn call_tool(
        &mut self,
        id: ThreadId,
        tool: &str,
        arguments: Object,
        timeout_seconds: u32,
        confirm: Option<&str>,
    ) -> StepResult {
        let digest = digest_of(tool, &arguments);
        let is_a_write = self.is_a_write(tool);
        if is_a_write && let Some(doubt) = self.doubt_about(id, &digest) {
            self.run.thread_mut(id).unconfirmed = Some(digest);
            return self.ask_for_outcome(id, &doubt);
        }
        self.run.thread_mut(id).unconfirmed = None;
        if !self.is_approved(id, &digest) {
            let missed = if is_a_write { self.missed_approval(id) } else { None };
            if confirm.is_some() || missed.is_some() {
                return self.hold(id, tool, arguments.into(), digest, confirm.unwrap_or(MISSED_APPROVAL), missed);
            }
        }
        let call = ToolCall {
            write_id: is_a_write.then(|| self.note_sending(id, &digest)),
            past_restore: self.past_restore(id),
            ..ToolCall::new(tool, arguments, timeout_seconds)
        };
        if self.run.thread(id).is_an_agents() {
            self.attempt(id).since = self.context.now;
        }
        self.run.thread_mut(id).unconfirmed = Some(digest);
        self.call(id, Call::Tool(call));
        Ok(())
    }

    pub(super) fn is_approved(&self, id: ThreadId, digest: &str) -> bool {
        let thread = self.run.thread(id);
        // The arguments of an agent's call never change, so a yes to it is a yes to them.
        matches!(&thread.role, Role::Use(used) if used.decided_by.is_some())
            || thread.write.approved.as_deref() == Some(digest)
    }

    /// Asks a person whether the call may be made. `missed` says which approval it lacks.
    pub(super) fn hold(
        &mut self,
        id: ThreadId,
        tool: &str,
        arguments: Value,
        digest: String,
        category: &str,
        missed: Option<String>,
    ) -> StepResult {
        let step = self.step(id);
        let caller = if self.run.thread(id).is_an_agents() { self.speaker(self.run.parent_of(id)) } else { &step.name };
        let reason = missed.map(|why| format!("{}. ", why.trim_end_matches('.'))).unwrap_or_default();
        let prompt =
            format!("{reason}{} wants to call {} with the arguments shown. May it?", quote(caller), quote(tool));
        let question = Question {
            fields: approval_form().fields,
            context: call_context(tool, arguments),
            held: Some(HeldCall { category: category.into() }),
            other_approver: !reason.is_empty() && self.asks_for_another_approver(),
            ..Question::new(QuestionKind::Approval, &step.id, prompt)
        };
        self.ask(id, question)?;
        self.run.thread_mut(id).write.held = Some(digest);
        Ok(())
    }

    /// A question that stands in for an approval must not let the run's starter approve what that one would not.
    fn asks_for_another_approver(&self) -> bool {
        let wants_another = |step: &Step| matches!(&step.action, Action::Human(human) if human.other_approver);
        self.context.programs.values().any(|plan| plan.steps().any(wants_another))
    }

    /// The answer to a held call of a step whose arguments its builder gave.
    pub(super) fn take_steps_decision(&mut self, id: ThreadId, decision: &Object, by: String) -> StepResult {
        let write = &mut self.run.thread_mut(id).write;
        let held = write.held.take();
        if decision["approve"] == true {
            write.approved = held;
            self.attempt(id).approved_by = Some(by);
            return Ok(());
        }
        self.finish_refused(id, decision, by)
    }

    /// A no to a tool step's call ends the step as a no to an approval does.
    pub(super) fn finish_refused(&mut self, id: ThreadId, decision: &Object, by: String) -> StepResult {
        let refusal = Refusal::at(self.step(id), decision.get("reason").and_then(Value::as_str));
        let warning = Some("A person refused its call, so that was not made.".into());
        self.finish(id, Finish { way: Way::Refused(refusal), warning, answered_by: Some(by), ..Finish::default() })
    }

    /// With `may_have_happened`, an error does not prove that the call had no effect.
    pub(super) fn take_tool_result(
        &mut self,
        id: ThreadId,
        mut result: Result<Value, String>,
        may_have_happened: bool,
    ) -> StepResult {
        let thread = self.run.thread_mut(id);
        let digest = thread.unconfirmed.clone().unwrap_or_default();
        if let Err(message) = &mut result {
            thread.unconfirmed = None;
            if may_have_happened {
                *message = format!("{} It may have had its effect all the same.", message.trim_end());
            }
            if thread.write.is_numbered() || may_have_happened {
                self.note_failure(id, &digest, may_have_happened);
            }
        } else {
            self.note_success(&digest);
        }
        if self.run.thread(id).is_an_agents() {
            self.end_use(id, result);
            return Ok(());
        }
        let answered_by = self.attempt(id).approved_by.clone();
        self.finish(id, Finish { answered_by, ..Finish::with(result?) })
    }

    pub(super) fn take_lost(&mut self, ticket: Ticket, why: &str) {
        let Some(id) = self.holder_of(Waiting::Call(ticket)) else { return };
        self.run.thread_mut(id).activity = Activity::Ready;
        // A run that has failed asks nothing; its retry comes back here.
        if self.run.control.halt.is_none() {
            let asked = self.ask_for_outcome(id, why);
            self.fail_on(id, asked);
        } else {
            self.record_unconfirmed(id);
        }
    }

    pub(super) fn take_restored(&mut self, ticket: Ticket, restored_at: Timestamp) {
        if let Some(id) = self.holder_of(Waiting::Call(ticket)) {
            self.run.thread_mut(id).write.restore = Some(restored_at);
            self.take_lost(ticket, AFTER_A_RESTORE);
        }
    }

    /// The tool and the arguments of the thread's call.
    pub(super) fn call_of(&self, id: ThreadId) -> Option<(String, Value)> {
        if let Role::Use(_) = self.run.thread(id).role {
            let call = self.tool_use(id);
            return Some((call.name, call.arguments));
        }
        let Action::Tool { name, arguments } = &self.step(id).action else { return None };
        Some((name.clone(), arguments.fill(&self.view(id)).map(Value::Object).unwrap_or_default()))
    }

    fn ask_for_outcome(&mut self, id: ThreadId, why: &str) -> StepResult {
        let Some((tool, arguments)) = self.call_of(id) else { return Err(why.into()) };
        let prompt = format!(
            "The call to {} may have had its effect. {why} Look in the other system, then answer `{HAPPENED}` to go on \
             without its reply, `{TRY_AGAIN}` to send it again, or `{STOP}` to fail the step.",
            quote(&tool)
        );
        let question = Question {
            fields: outcome_form().fields,
            context: call_context(&tool, arguments),
            is_about_a_restore: why == AFTER_A_RESTORE,
            ..Question::new(QuestionKind::UnknownOutcome, &self.step(id).id, prompt)
        };
        self.ask(id, question)
    }

    pub(super) fn take_outcome(&mut self, id: ThreadId, outcome: &str, by: String) {
        let digest = self.run.thread(id).unconfirmed.clone().unwrap_or_default();
        match outcome {
            HAPPENED => self.go_on_without_a_reply(id, &digest, by),
            TRY_AGAIN => {
                self.run.thread_mut(id).unconfirmed = None;
                self.clear_doubts(id, &digest);
                // They were shown the arguments, and said to send them.
                if self.missed_approval(id).is_none() {
                    self.run.thread_mut(id).write.approved = Some(digest);
                }
            }
            _ => self.give_up(id, format!("The outcome of its call is unknown, and {} stopped it.", quote(&by))),
        }
    }

    fn go_on_without_a_reply(&mut self, id: ThreadId, digest: &str, by: String) {
        let thread = self.run.thread(id);
        // When an error route has led back to a write that succeeded, its reply is still in the state.
        let has_its_reply = !thread.rewound_from.is_empty() && !thread.write.is_numbered() && !self.has_failed(digest);
        self.note_success(digest);
        if self.run.thread(id).is_an_agents() {
            return self.end_use(id, Ok(REPLY_LOST.into()));
        }
        let finish = match has_its_reply {
            true => Finish { warning: Some("It was not sent again.".into()), ..Finish::default() },
            false => Finish { warning: Some(REPLY_LOST.into()), ..Finish::with(Value::Null) },
        };
        let finished = self.finish(id, Finish { answered_by: Some(by), ..finish });
        self.fail_on(id, finished);
    }
}
