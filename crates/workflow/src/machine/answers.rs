//! A person's answer. One that does not fit is refused before anything changes.

use serde_json::Value;
use synapse_base::conversation::without_thoughts;
use synapse_base::json::{self, Object};
use synapse_base::words::{list, quote};
use synapse_base::{Code, Error, Result, refuse};

use super::corrections::CORRECTIONS;
use super::routing::Way;
use super::steps::Finish;
use super::thread::{Refusal, Role, ThreadId, Waiting};
use super::turn::Turn;
use super::{Ticket, tool_calls};
use crate::format::carried::HUMAN_RESPONSE;
use crate::format::form::{self, Field};
use crate::format::{Action, Human, Step};
use crate::text::{parse_json, text_of};

/// An answer is kept under its own key, under `human_response`, for later prompts, and by a loop.
const COPIES_OF_AN_ANSWER: usize = 4;

impl Turn<'_, '_> {
    pub(super) fn take_answer(&mut self, ticket: Ticket, answer: Value, by: String) -> Result<()> {
        let Some(id) = self.holder_of(Waiting::Question(ticket)) else {
            refuse!(AlreadyAnswered, "This question is no longer open. See where the run stands with get_run.");
        };
        // The timer may be late, as after a restart.
        if let Some(deadline) = self.run.thread(id).until().filter(|deadline| *deadline <= self.context.now) {
            refuse!(AlreadyAnswered, "This question closed at {deadline}. See where the run stands with get_run.");
        }
        let step = self.step(id);
        if self.run.thread(id).unconfirmed.is_some() {
            let outcome = read_answer(&tool_calls::outcome_form(), answer).map_err(still_open)?;
            self.stop_waiting(id, ticket);
            self.take_outcome(id, &text_of(&outcome["outcome"]), by);
            return Ok(());
        }
        let role = &self.run.thread(id).role;
        let is_an_agents_call = matches!(role, Role::Use(_));
        let taken = if is_an_agents_call || self.run.thread(id).write.held.is_some() {
            let decision = read_answer(&tool_calls::approval_form(), answer).map_err(still_open)?;
            self.stop_waiting(id, ticket);
            self.outcome.approved = Some(decision["approve"] == true);
            if !is_an_agents_call {
                self.take_steps_decision(id, &decision, by)
            } else {
                self.take_decision(id, &decision, by);
                Ok(())
            }
        } else if matches!(role, Role::Talk(_)) {
            self.stop_waiting(id, ticket);
            self.take_callers_reply(id, without_thoughts(&text_of(&answer)), by)
        } else if let Action::Human(human) = &step.action {
            let mut given = as_object(human, answer).map_err(still_open)?;
            let corrections = self.read_corrections(id, step, human, &mut given).map_err(still_open)?;
            let mut answer = read_fields(human, given).map_err(still_open)?;
            let corrections = Some(corrections).filter(|all| !all.is_empty());
            answer.extend(corrections.clone().map(|all| (CORRECTIONS.into(), all.into())));
            let room = self.run.slots.check_room(COPIES_OF_AN_ANSWER * json::byte_size(&answer), 0);
            room.map_err(|why| Error::new(Code::LimitExceeded, why))?;
            self.stop_waiting(id, ticket);
            corrections.iter().flatten().for_each(|(key, text)| self.correct(id, key, text));
            self.outcome.approved = human.approval.then(|| answer["approve"] == true);
            let finish = self.keep_answer(id, step, human, answer.into());
            self.finish(id, Finish { answered_by: Some(by), ..finish })
        } else {
            self.stop_waiting(id, ticket);
            self.take_model_reply(id, without_thoughts(&text_of(&answer)), Some(by))
        };
        self.fail_on(id, taken);
        Ok(())
    }

    fn keep_answer(&mut self, id: ThreadId, step: &Step, human: &Human, answer: Value) -> Finish {
        self.remember_answer(id, step, &answer);
        self.keep_per_branch(id, HUMAN_RESPONSE, &answer);
        let mut way = Way::Onward;
        if human.approval && answer["approve"] != true {
            way = Way::Refused(Refusal::at(step, answer["reason"].as_str()));
        }
        let says_no = |field: &&str| answer.get(field).is_some_and(form::starts_with_no);
        if !human.approval && form::VERDICT_FIELDS.iter().any(says_no) {
            self.note_unheard_no(id, step);
        }
        Finish { way, ..Finish::with(answer) }
    }
}

fn still_open(problem: String) -> Error {
    Error::new(Code::InvalidAnswer, format!("{problem}. The question is still open; answer it again."))
}

fn read_answer(human: &Human, answer: Value) -> Result<Object, String> {
    read_fields(human, as_object(human, answer)?)
}

fn read_fields(human: &Human, mut given: Object) -> Result<Object, String> {
    if human.fields.is_empty() {
        if given.is_empty() {
            return Err("The answer is empty".into());
        }
        // The text "false" is true to a condition.
        for (_, value) in given.iter_mut().filter(|(key, _)| ["approve", "approved"].contains(&key.as_str())) {
            *value = form::yes_or_no(value).ok_or("`approve` and `approved` must be true or false")?.into();
        }
        return Ok(given);
    }
    if let Some(unknown) = given.keys().find(|key| !is_field(&human.fields, key)) {
        return Err(format!("{} is not a field of this question, which has {}", quote(unknown), names(&human.fields)));
    }
    if human.approval && given.get("approve").and_then(form::yes_or_no) == Some(false) {
        // Saying no does not take a filled-in form.
        let optional: Vec<_> = human.fields.iter().map(|field| Field { required: false, ..field.clone() }).collect();
        return form::fill(&optional, &given);
    }
    form::fill(&human.fields, &given)
}

fn as_object(human: &Human, answer: Value) -> Result<Object, String> {
    if form::is_blank(&answer) {
        return Err("The answer is empty".into());
    }
    let fields = &human.fields;
    let answer = match answer.as_str().and_then(parse_json) {
        // Some clients send an object as JSON text. JSON that is itself the answer to the only field stays text.
        Some(Value::Object(object)) if fields.len() != 1 || object.keys().all(|key| is_field(fields, key)) => {
            object.into()
        }
        _ => answer,
    };
    let key = match (&answer, &fields[..]) {
        (Value::Object(object), _) => return Ok(object.clone()),
        (_, []) => "response",
        (_, [only]) => &only.name,
        _ if human.approval => "approve",
        _ => return Err(format!("This question has the fields {}, so the answer must be an object", names(fields))),
    };
    Ok(Object::from_iter([(key.to_owned(), answer)]))
}

fn is_field(fields: &[Field], name: &str) -> bool {
    fields.iter().any(|field| field.name == name)
}

fn names(fields: &[Field]) -> String {
    list(fields.iter().map(|field| &field.name))
}
