//! Calls to tools. One that may have had its effect is never made again until a person says so.

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::words::quote;

use super::steps::Finish;
use super::thread::{Activity, Role, ThreadId, Waiting};
use super::turn::{StepResult, Turn};
use super::{Call, Question, QuestionKind, Ticket, ToolCall};
use crate::format::form::{Field, Kind};
use crate::format::{Action, Human};

const HAPPENED: &str = "happened";
const TRY_AGAIN: &str = "try_again";
const STOP: &str = "stop";

const REPLY_LOST: &str = "Its reply was lost; a person said that the call happened.";

/// What a person is shown of a call that they are asked about.
pub(super) fn call_context(tool: String, arguments: Value) -> Object {
    Object::from_iter([("tool".into(), tool.into()), ("arguments".into(), arguments)])
}

pub(super) fn outcome_form() -> Human {
    let options = [HAPPENED, TRY_AGAIN, STOP].map(String::from).into();
    let fields = vec![Field { options, ..Field::new("outcome", Kind::Choice, true) }];
    Human { fields, ..Human::default() }
}

impl Turn<'_, '_> {
    pub(super) fn call_tool(&mut self, id: ThreadId, name: &str, arguments: Object, timeout_seconds: u32) {
        let digest = json::fingerprint(json!([name, arguments]));
        let was_given_up = self.run.control.given_up.remove(&digest);
        let is_repeat = self.run.thread_mut(id).unconfirmed.replace(digest).is_some() || was_given_up;
        self.call(id, Call::Tool(ToolCall { name: name.into(), arguments, timeout_seconds, is_repeat }));
    }

    pub(super) fn take_tool_result(&mut self, id: ThreadId, result: Result<Value, String>) -> StepResult {
        self.run.thread_mut(id).unconfirmed.take_if(|_| result.is_err());
        if self.run.thread(id).is_an_agents() {
            self.end_use(id, result);
            return Ok(());
        }
        self.finish(id, Finish::with(result?))
    }

    pub(super) fn take_lost(&mut self, ticket: Ticket, why: &str) {
        let Some(id) = self.holder_of(Waiting::Call(ticket)) else { return };
        self.run.thread_mut(id).activity = Activity::Ready;
        // A run that has failed asks nothing; its retry comes back here.
        if self.run.control.halt.is_none() {
            let asked = self.ask_for_outcome(id, why);
            self.fail_on(id, asked);
        } else {
            self.note_unsettled(id);
        }
    }

    fn ask_for_outcome(&mut self, id: ThreadId, why: &str) -> StepResult {
        let step = self.step(id);
        let (name, arguments) = match &step.action {
            Action::Tool { name, arguments } => (name.clone(), arguments.fill(&self.run.view(id))?.into()),
            _ if matches!(self.run.thread(id).role, Role::Use(_)) => {
                let call = self.tool_use(id);
                (call.name, call.arguments)
            }
            _ => return Err(why.into()),
        };
        let prompt = format!(
            "It is not known whether the call to {} had its effect. {why} Look in the other system, then answer \
             `{HAPPENED}` to go on without its reply, `{TRY_AGAIN}` to send it again, or `{STOP}` to fail the step.",
            quote(&name)
        );
        let (fields, context) = (outcome_form().fields, call_context(name, arguments));
        self.ask(id, Question { fields, context, ..Question::new(QuestionKind::UnknownOutcome, &step.id, prompt) })
    }

    pub(super) fn take_outcome(&mut self, id: ThreadId, outcome: &str, by: String) {
        match outcome {
            HAPPENED if self.run.thread(id).is_an_agents() => self.end_use(id, Ok(REPLY_LOST.into())),
            HAPPENED => {
                let warning = Some(REPLY_LOST.into());
                let finished = self.finish(id, Finish { warning, answered_by: Some(by), ..Finish::with(Value::Null) });
                self.fail_on(id, finished);
            }
            TRY_AGAIN => self.run.thread_mut(id).unconfirmed = None,
            _ => self.give_up(id, format!("The outcome of its call is unknown, and {} stopped it.", quote(&by))),
        }
    }
}
