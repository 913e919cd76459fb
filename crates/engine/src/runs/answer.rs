//! Finding the question that an answer is for.

use serde_json::Value;
use synapse_accounts::{Caller, Role, makers};
use synapse_base::words::{list, quote};
use synapse_base::{Result, refuse};
use synapse_store::sql;
use synapse_workflow::machine::{Event, QuestionKind};

use super::deliver::Act;
use super::read::{question_id, starter};
use super::{Cause, OpenQuestion, repeats};
use crate::Engine;

/// A model's reply can never stand in for a person's answer, nor the other way round.
#[derive(Clone, Copy, PartialEq)]
pub enum Answerer {
    Person,
    Model,
}

impl Answerer {
    pub fn of(kind: QuestionKind) -> Self {
        if kind == QuestionKind::Model { Self::Model } else { Self::Person }
    }

    /// The operation that takes this kind of answer.
    pub fn tool(self) -> &'static str {
        match self {
            Self::Person => "answer_run",
            Self::Model => "answer_model",
        }
    }
}

impl Engine {
    /// The question is picked before the run's turn is awaited, so of two answers at once the second is refused
    /// and does not land on the question that follows.
    pub async fn answer(
        &self,
        caller: &Caller,
        run_id: &str,
        named: Option<&str>,
        by: Answerer,
        answer: Value,
    ) -> Result<()> {
        let run = self.run(&caller.workspace.id, run_id).await?;
        let (fitting, others): (Vec<&OpenQuestion>, Vec<_>) = (run.questions.iter())
            .filter(|open| named.is_none_or(|id| id == open.id))
            .partition(|open| Answerer::of(open.question.kind) == by);
        let open = match (&fitting[..], others.first()) {
            ([only], _) => *only,
            ([], Some(other)) => {
                let (who, tool) = match Answerer::of(other.question.kind) {
                    person @ Answerer::Person => ("a person", person.tool()),
                    model @ Answerer::Model => ("the model", model.tool()),
                };
                refuse!(InvalidAnswer, "Question {} is for {who}. Answer it with {tool}.", other.id)
            }
            ([], None) => {
                let select = sql!(
                    caller.workspace.id,
                    "SELECT ticket FROM questions WHERE workspace_id = $1 AND run_id = $2",
                    run_id
                );
                let mut asked =
                    self.store.all::<u32>(select).await?.into_iter().map(|ticket| question_id(run_id, ticket));
                let status = run.head.status.0.name();
                match named {
                    _ if asked.any(|id| named.is_none_or(|named| named == id)) => refuse!(
                        AlreadyAnswered,
                        "That question was already answered, withdrawn or closed at its deadline, and the run is {status}. get_run shows what is open."
                    ),
                    Some(id) => refuse!(NotFound, "The run has no question {}. get_run shows what is open.", quote(id)),
                    None => refuse!(
                        WrongStatus,
                        "The run is {status} and has asked nothing. get_run shows where it stands."
                    ),
                }
            }
            (several, _) => {
                let ids = list(several.iter().map(|open| &open.id));
                refuse!(InvalidAnswer, "Several questions are open: {ids}. Say which one with `question_id`.")
            }
        };
        self.ensure_may_answer(caller, run_id, open).await?;
        if named.is_none() {
            self.ensure_no_repeat(caller, run_id, open, &answer, "question_id").await?;
        }
        let mut act =
            Act::new(caller, if open.question.held.is_some() { "answer_tool_approval" } else { by.tool() }, run_id);
        act.target["name"] = run.head.workflow_name.into();
        act.target["question_id"] = open.id.as_str().into();
        act.yes_digest = repeats::digest_of_yes(&answer);
        let event = Event::Answered { ticket: open.ticket, answer, by: caller.actor.name.clone() };
        self.deliver(&caller.workspace, run_id, event, Cause::Caller(act)).await
    }

    pub async fn ensure_may_answer(&self, caller: &Caller, run_id: &str, open: &OpenQuestion) -> Result<()> {
        if !open.question.other_approver {
            return Ok(());
        }
        let workspace = &caller.workspace.id;
        let starter_id = starter(&self.store, workspace, run_id).await?;
        if makers::are_the_same(&self.store, workspace, &starter_id, &caller.actor.id).await? {
            let how_to_get_one = if caller.role == Role::Operator { " `synapse members invite` adds one." } else { "" };
            refuse!(
                Forbidden,
                "You started this run, and its question is for someone else. A key, a schedule or a webhook counts as \
                 whoever made it. Cancel the run, or ask another approver.{how_to_get_one}"
            );
        }
        Ok(())
    }
}
