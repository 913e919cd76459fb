//! Answering a run's question, as a person or as the workflow's model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_engine::answers::{self, Answerer};

use super::result::RunResult;
use super::start::wait_for;
use super::visibility::visible_run;
use crate::pipeline::schema::text_or_object;
use crate::pipeline::{Effect, Operation, OperationContext, define, non_empty};

pub static ANSWER_RUN: Operation<AnswerRun, RunResult> = define(
    "answer_run",
    Role::Approver,
    Effect::Writes,
    "Pass on a person's answer to a run's question, and wait for the run to pause again or end. Ask your user \
     first; never decide for them. A question is answered once.",
)
.waiting_for_a_run()
.also_from_slack()
.calls(&answer_run)
.traced_in(|arguments| &arguments.run_id);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct AnswerRun {
    pub run_id: RunId,
    /// An object keyed by the question's field names, or text. An approval takes {"approve": true} or
    /// {"approve": false}, and "corrections": {key: text} for its `editable` keys.
    #[schemars(schema_with = "text_or_object")]
    pub answer: Value,
    /// The question's id. Needed when several are open, and always safer.
    pub question_id: Option<String>,
    /// Default 30, at most 120.
    pub wait_seconds: Option<f64>,
}

async fn answer_run(context: OperationContext, arguments: AnswerRun) -> Result<RunResult> {
    answer_as(Answerer::Person, &context, arguments).await
}

pub static ANSWER_MODEL: Operation<AnswerModel, RunResult> = define(
    "answer_model",
    Role::Runner,
    Effect::Writes,
    "Reply to a question of kind `model`, where you are the workflow's model: do what its prompt asks. It cannot \
     answer or approve for a person.",
)
.waiting_for_a_run()
.calls(&answer_model)
.traced_in(|arguments| &arguments.run_id);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct AnswerModel {
    pub run_id: RunId,
    /// Your reply, in the form that the prompt asks for.
    #[schemars(schema_with = "text_or_object")]
    pub answer: Value,
    /// The question's id. Needed when several are open, and always safer.
    pub question_id: Option<String>,
    /// Default 30, at most 120.
    pub wait_seconds: Option<f64>,
}

async fn answer_model(context: OperationContext, arguments: AnswerModel) -> Result<RunResult> {
    let AnswerModel { run_id, answer, question_id, wait_seconds } = arguments;
    answer_as(Answerer::Model, &context, AnswerRun { run_id, answer, question_id, wait_seconds }).await
}

async fn answer_as(answerer: Answerer, context: &OperationContext, arguments: AnswerRun) -> Result<RunResult> {
    let AnswerRun { run_id, answer, question_id, wait_seconds } = arguments;
    let run = visible_run(context, &run_id).await?;
    answers::answer(context.engine(), &context.caller, &run, non_empty(question_id.as_deref()), answerer, answer)
        .await?;
    wait_for(context, &run_id, wait_seconds).await
}
