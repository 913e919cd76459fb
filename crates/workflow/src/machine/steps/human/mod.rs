//! The `human` step: asks a person, and goes on with their answer or at the deadline.

pub(super) mod answers;
mod corrections;

use answers::still_open;
use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::{Code, Error, Result, Timestamp};

use crate::format::form::{self, APPROVE, CORRECTIONS, REASON, TIMED_OUT};
use crate::format::notify;
use crate::format::steps::Human;
use crate::keys::HUMAN_RESPONSE;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::exit::Exit;
use crate::machine::finish::Finish;
use crate::machine::protocol::{Question, QuestionKind};
use crate::machine::state::{QuestionPurpose, Refusal, ThreadId};
use crate::template::Missing;

/// An answer is kept under its own key, under `human_response`, for later prompts, and by a loop.
const COPIES_OF_AN_ANSWER: usize = 4;

/// An answer that fits its question.
pub(crate) struct Answer {
    /// This is the step's result. It has a copy of the corrections, if there are any.
    result: Object,
    /// The approver's new texts, by their state keys.
    corrections: Object,
}

impl Burst<'_, '_> {
    pub(super) fn begin_human(&mut self, id: ThreadId, human: &Human) -> StepResult {
        let step = self.step(id);
        let prompt = match &human.prompt {
            Some(template) => self.fill_for_a_person(id, template)?.text,
            None => step.name.clone(),
        };
        let notify = match &human.notify {
            Some(template) => notify::read(&template.render(&self.view(id), Missing::Refused)?)?,
            None => None,
        };
        let kind = if human.approval { QuestionKind::Approval } else { QuestionKind::Form };
        let question = Question {
            fields: human.fields.clone(),
            context: self.inputs_of(id, step),
            deadline: human.deadline.map(|duration| self.context.now.plus(duration)),
            editable: self.editable_keys(id, human),
            other_approver: human.other_approver,
            notify,
            remind_at: human.remind_after.map(|duration| self.context.now.plus(duration)),
            ..Question::new(kind, &step.id, prompt)
        };
        self.ask(id, QuestionPurpose::Human, question)
    }

    /// An error leaves the question open.
    pub(crate) fn read_human_answer(&self, id: ThreadId, answer: Value) -> Result<Answer> {
        let human = self.step(id).as_human().expect("only a human step waits for this");
        let mut given = answers::as_object(human, answer).map_err(still_open)?;
        let corrections = self.take_corrections(id, human, &mut given).map_err(still_open)?;
        let mut result = answers::read_fields(human, given).map_err(still_open)?;
        if !corrections.is_empty() {
            result.insert(CORRECTIONS.into(), corrections.clone().into());
        }
        let room = self.run.slots.check_room(COPIES_OF_AN_ANSWER * json::byte_size(&result));
        room.map_err(|why| Error::new(Code::LimitExceeded, why))?;
        Ok(Answer { result, corrections })
    }

    pub(crate) fn resume_human(&mut self, id: ThreadId, answer: Answer, by: String) -> StepResult {
        let step = self.step(id);
        for (key, text) in &answer.corrections {
            self.apply_correction(id, key, text);
        }
        let result = Value::Object(answer.result);
        self.remember_answer(id, step, &result);
        self.write_per_branch(id, HUMAN_RESPONSE, &result);
        let mut exit = Exit::Next;
        if step.is_approval() {
            let is_yes = result[APPROVE] == true;
            self.outcome.approved = Some(is_yes);
            if !is_yes {
                exit = Exit::Refused(Refusal::at(step, result[REASON].as_str()));
            }
        } else if form::VERDICT_FIELDS.iter().any(|field| result.get(field).is_some_and(form::starts_with_no)) {
            self.note_no_to_a_form(id, step);
        }
        self.finish(id, Finish { exit, answered_by: Some(by), ..Finish::with(result) })
    }

    /// Silence is a no to an approval, wherever the run goes next.
    pub(crate) fn resume_human_at_deadline(&mut self, id: ThreadId, deadline: Timestamp) -> StepResult {
        let step = self.step(id);
        let reason = format!("Nobody answered by {deadline}.");
        let refusal = step.is_approval().then(|| Refusal::at(step, Some(&reason)));
        let exit = match (&step.on_deadline, refusal) {
            (Some(target), refusal) => Exit::Detour(target.clone(), refusal),
            (None, Some(refusal)) => Exit::Refused(refusal),
            (None, None) => return Err(format!("{reason} A retry asks again; or set `on_deadline_step_id`.")),
        };
        let result = if step.is_approval() {
            json!({APPROVE: false, REASON: reason, TIMED_OUT: true})
        } else {
            json!({TIMED_OUT: true})
        };
        self.write_per_branch(id, HUMAN_RESPONSE, &result);
        self.finish(id, Finish { exit, warning: Some(reason), ..Finish::with(result) })
    }
}
