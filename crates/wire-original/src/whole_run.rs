//! A run as the original shows it: in one piece, with its state and all of its history.

use serde::Serialize;
use serde_json::Value;
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_base::json::{Object, plain};
use synapse_operations::catalog::runs::{GET_RUN, GetRun, QuestionResult, RunResult, StepResult, TokenUsage};

use crate::request::Request;

#[derive(Serialize)]
pub(crate) struct WholeRun {
    /// The next three fields are the last of a `RunResult`. They are moved out of it, because this API has more to say
    /// about the first of them.
    #[serde(flatten)]
    pub(crate) run: RunResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) human_input_required: Option<Question>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<QuestionResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<TokenUsage>,
    /// A failed run gives the message of its error as its response.
    #[serde(rename = "response", skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    pub(crate) shared_state: Option<Object>,
    pub(crate) step_history: Vec<HistoryEntry>,
}

#[derive(Serialize)]
pub(crate) struct Question {
    #[serde(flatten)]
    pub(crate) question: QuestionResult,
    /// The one text that a client shows beside the prompt.
    agent_context: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct HistoryEntry {
    #[serde(flatten)]
    step: StepResult,
    /// Clients expect an `output_key` always, so a step that has none gets a null.
    #[serde(rename = "output_key", skip_serializing_if = "Option::is_none")]
    null_output_key: Option<Value>,
}

impl WholeRun {
    pub(crate) async fn read(request: &Request, run_id: &RunId) -> Result<Self> {
        let first_page = GetRun { include_steps: true, ..GetRun::new(run_id.clone()) };
        let details = request.operations.call(&request.context, &GET_RUN, first_page).await?;
        let mut steps = details.steps.unwrap_or_default();
        let mut cursor = details.next_cursor;
        while cursor.is_some() {
            let next_page = GetRun { cursor, ..GetRun::new(run_id.clone()) };
            let page = request.operations.call(&request.context, &GET_RUN, next_page).await?;
            steps.extend(page.steps.unwrap_or_default());
            cursor = page.next_cursor;
        }
        Ok(Self::new(details.run, details.state, steps))
    }

    fn new(mut run: RunResult, shared_state: Option<Object>, steps: Vec<StepResult>) -> Self {
        // The advice is for a model, and names tools that a client of this API does not have.
        run.next = None;
        let failure = run.error.as_ref().map(|error| error.message.clone());
        if failure.is_some() {
            run.response = None;
        }
        Self {
            human_input_required: run.human_input_required.take().map(|question| Question::new(question, &steps)),
            questions: std::mem::take(&mut run.questions),
            usage: run.usage.take(),
            run,
            failure,
            shared_state,
            step_history: steps.into_iter().map(HistoryEntry::new).collect(),
        }
    }

    pub(crate) fn response(&self) -> Option<&str> {
        self.failure.as_deref().or(self.run.response.as_deref())
    }
}

impl Question {
    /// Its context is the first value that the question shows, or else the latest output of a step.
    fn new(question: QuestionResult, steps: &[StepResult]) -> Self {
        let latest_outputs = steps.iter().rev().filter_map(|step| step.output.as_ref());
        let mut candidates = question.context.values().chain(latest_outputs);
        let agent_context = candidates.find(|value| !value.is_null() && *value != "").map(plain);
        Self { question, agent_context }
    }
}

impl HistoryEntry {
    fn new(step: StepResult) -> Self {
        Self { null_output_key: step.output_key.is_none().then_some(Value::Null), step }
    }
}
