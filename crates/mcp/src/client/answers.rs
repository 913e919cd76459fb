//! Turning filled-in forms into answers. Each goes through `answer_run`, like any other answer.

use serde_json::Value;
use synapse_base::ids::RunId;
use synapse_base::json::{self, Object};
use synapse_base::{Code, Result};
use synapse_operations::catalog::runs::{ANSWER_RUN, AnswerRun};
use synapse_workflow::format::form::Kind;
use synapse_workflow::machine::Question;

use super::forms::{CORRECTION_PREFIX, FormResponses, Rejections};
use super::request::McpClient;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reaction {
    Responded,
    /// A form was closed without an answer. That decides nothing, because a client with nobody in front of it does
    /// the same.
    Dismissed,
}

impl McpClient<'_> {
    /// Answers the questions that `responses` are for, and adds the answers that were not valid to `rejections`.
    pub(super) async fn submit_responses(
        &self,
        run_id: &RunId,
        responses: FormResponses,
        rejections: &mut Rejections,
    ) -> Result<Reaction> {
        let run = self.run(run_id).await?;
        let mut reaction = Reaction::Responded;
        for (key, response) in responses {
            let question_id = key.split('.').next().unwrap_or_default();
            let Some(open) = run.questions.iter().find(|open| open.id == question_id) else { continue };
            match json::text(&response["action"]) {
                "accept" => {
                    let answer = answer_from(&open.question, &response["content"]);
                    self.submit_answer(run_id, question_id, answer, rejections).await?;
                }
                "decline" | "cancel" => reaction = Reaction::Dismissed,
                _ => {}
            }
        }
        Ok(reaction)
    }

    async fn submit_answer(
        &self,
        run_id: &RunId,
        question_id: &str,
        answer: Object,
        rejections: &mut Rejections,
    ) -> Result<()> {
        let arguments = AnswerRun {
            run_id: run_id.clone(),
            answer: answer.into(),
            question_id: Some(question_id.into()),
            wait_seconds: Some(0.0),
        };
        let Err(error) = self.operations.call(self.context, &ANSWER_RUN, arguments).await else { return Ok(()) };
        match error.code {
            Code::InvalidAnswer => {
                let rejection = rejections.entry(question_id.into()).or_default();
                rejection.count += 1;
                rejection.reason = error.message;
                Ok(())
            }
            Code::AlreadyAnswered => Ok(()),
            _ => Err(error),
        }
    }
}

/// Makes what `answer_run` takes from what was filled in.
fn answer_from(question: &Question, content: &Value) -> Object {
    let mut answer = Object::new();
    let mut corrections = Object::new();
    for (name, value) in content.as_object().into_iter().flatten() {
        if value.is_null() || json::plain(value).trim().is_empty() {
            continue;
        }
        let field = question.fields.iter().find(|field| field.name == *name);
        if field.is_none()
            && let Some(key) = name.strip_prefix(CORRECTION_PREFIX)
        {
            corrections.insert(key.into(), value.clone());
        } else if let Some(text) = value.as_str()
            && field.is_some_and(|field| field.kind == Kind::List && field.accept(value).is_none())
        {
            // A form has no lists, so the items come one a line.
            answer.insert(name.clone(), text.lines().map(str::trim).filter(|line| !line.is_empty()).collect());
        } else {
            answer.insert(name.clone(), value.clone());
        }
    }
    if !corrections.is_empty() {
        answer.insert("corrections".into(), corrections.into());
    }
    answer
}
