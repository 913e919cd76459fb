//! A write that may or may not have had its effect. A person looks in the other system, and says what happened.

use serde_json::Value;
use synapse_base::Result;
use synapse_base::words::quote;

use crate::format::form::{Field, Kind};
use crate::format::steps::Human;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::finish::Finish;
use crate::machine::protocol::{Question, QuestionKind};
use crate::machine::state::{QuestionPurpose, ThreadId};
use crate::machine::steps::human::answers;

pub const OUTCOME_FIELD: &str = "outcome";
/// The answer that lets a run go on without the reply.
pub const HAPPENED: &str = "happened";
/// The answer that sends a call of unknown outcome again.
pub const TRY_AGAIN: &str = "try_again";
const STOP: &str = "stop";

const REPLY_LOST: &str = "Its reply was lost; a person said that the call happened.";

/// Why a call's outcome is unknown.
pub(crate) enum Doubt {
    /// An operator can settle all doubts of this kind at once, so their questions are marked.
    Restore,
    Other(String),
}

impl Doubt {
    fn sentence(&self) -> &str {
        match self {
            Self::Restore => "The run was restored from a backup, and may have sent it after the backup was made.",
            Self::Other(why) => why,
        }
    }
}

/// What a person says about such a call.
#[derive(Clone, Copy)]
pub(crate) enum ReportedOutcome {
    Happened,
    TryAgain,
    Stop,
}

impl ReportedOutcome {
    fn form() -> Human {
        let options = [HAPPENED, TRY_AGAIN, STOP].map(String::from).into();
        Human { fields: vec![Field { options, ..Field::required(OUTCOME_FIELD, Kind::Choice) }], ..Human::default() }
    }

    pub(crate) fn read(answer: Value) -> Result<Self> {
        // The form lets only its three options through.
        Ok(match answers::read(&Self::form(), answer)?[OUTCOME_FIELD].as_str() {
            Some(HAPPENED) => Self::Happened,
            Some(TRY_AGAIN) => Self::TryAgain,
            _ => Self::Stop,
        })
    }
}

impl Burst<'_, '_> {
    /// The thread's call will get no reply.
    pub(crate) fn resume_without_reply(&mut self, id: ThreadId, doubt: &Doubt) {
        if self.run.control.halt.is_some() {
            // A run that has failed asks nothing. Its retry comes back to this call, and asks then.
            self.record_unconfirmed(id);
            return;
        }
        let asked = self.ask_for_outcome(id, doubt);
        self.fail_if_error(id, asked);
    }

    pub(super) fn ask_for_outcome(&mut self, id: ThreadId, doubt: &Doubt) -> StepResult {
        let why = doubt.sentence();
        let Some(call) = self.current_tool_call(id) else { return Err(why.into()) };
        let prompt = format!(
            "The call to {} may have had its effect. {why} Look in the other system, then answer `{HAPPENED}` to go on \
             without its reply, `{TRY_AGAIN}` to send it again, or `{STOP}` to fail the step.",
            quote(&call.tool)
        );
        let question = Question {
            fields: ReportedOutcome::form().fields,
            context: call.into_context(),
            is_about_a_restore: matches!(doubt, Doubt::Restore),
            ..Question::new(QuestionKind::UnknownOutcome, &self.step(id).id, prompt)
        };
        self.ask(id, QuestionPurpose::UnknownOutcome, question)
    }

    pub(crate) fn resume_with_outcome(&mut self, id: ThreadId, outcome: ReportedOutcome, by: String) -> StepResult {
        let digest = self.run.thread(id).unconfirmed.clone().unwrap_or_default();
        match outcome {
            ReportedOutcome::Happened => self.go_on_without_a_reply(id, &digest, by)?,
            ReportedOutcome::TryAgain => self.allow_sending_again(id, digest),
            // The step's `retry` must not overrule the person, so this is no ordinary failure.
            ReportedOutcome::Stop => {
                self.give_up(id, format!("The outcome of its call is unknown, and {} stopped it.", quote(&by)));
            }
        }
        Ok(())
    }

    /// The thread is ready, so it begins again and makes the call.
    fn allow_sending_again(&mut self, id: ThreadId, digest: String) {
        self.run.thread_mut(id).unconfirmed = None;
        self.clear_doubts(id, &digest);
        // The person was shown the arguments and said to send them. That does not replace a missed approval.
        if self.missed_approval(id).is_none() {
            self.run.thread_mut(id).write.approved = Some(digest);
        }
    }

    fn go_on_without_a_reply(&mut self, id: ThreadId, digest: &str, by: String) -> StepResult {
        let thread = self.run.thread(id);
        // When an error route has led back to a write that succeeded, its reply is still in the state.
        let has_its_reply =
            !thread.rewound_from.is_empty() && thread.write.number.is_none() && !self.has_write_failed(digest);
        self.note_successful_write(digest);
        if self.run.thread(id).is_tool_call() {
            self.end_agent_tool_call(id, Ok(REPLY_LOST.into()));
            return Ok(());
        }
        let finish = if has_its_reply {
            Finish { warning: Some("It was not sent again.".into()), ..Finish::default() }
        } else {
            Finish { warning: Some(REPLY_LOST.into()), ..Finish::with(Value::Null) }
        };
        self.finish(id, Finish { answered_by: Some(by), ..finish })
    }
}
