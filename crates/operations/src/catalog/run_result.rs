//! A run as its callers see it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use synapse_base::Timestamp;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_engine::runs::{Answerer, OpenQuestion, RunHead, RunView};
use synapse_workflow::format::form::Field;
use synapse_workflow::machine::{Citations, Failure, QuestionKind, Record, Status, UnconfirmedCall, Usage};

const ABOUT_UNCONFIRMED_CALLS: &str = "\
Each of unconfirmed_calls may have been sent. Show them to your user, who should look in the other system. retry_run asks \
a person before it sends one again; a new run does not.";

#[derive(Serialize, JsonSchema)]
pub(crate) struct RunSummary {
    run_id: String,
    status: &'static str,
    #[schemars(skip)]
    orchestration_id: String,
    #[schemars(skip)]
    orchestration_name: String,
    #[schemars(skip)]
    orchestration_version: u32,
    #[schemars(skip)]
    started_by: String,
    #[schemars(skip)]
    started_at: String,
    #[schemars(skip)]
    updated_at: String,
    /// For a turn of a chat, whose `orchestration_` fields are about its agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    session_id: Option<String>,
}

impl From<RunHead> for RunSummary {
    fn from(head: RunHead) -> Self {
        Self {
            run_id: head.id,
            status: head.status.0.name(),
            orchestration_id: head.workflow_id,
            orchestration_name: head.workflow_name,
            orchestration_version: head.workflow_version,
            started_by: head.started_by,
            started_at: head.created_at.to_string(),
            updated_at: head.updated_at.to_string(),
            session_id: head.session_id,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct RunResult {
    #[serde(flatten)]
    summary: RunSummary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) response: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    cited: Option<Citations>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Object>")]
    pub(super) error: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    warning: Option<String>,
    /// The writes of a stopped run that may have been sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    unconfirmed_calls: Vec<UnconfirmedCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    wakes_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) queue_position: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) human_input_required: Option<QuestionResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    questions: Vec<QuestionResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub(super) usage: Option<Usage>,
}

impl From<RunView> for RunResult {
    fn from(RunView { head, summary, questions, queue_position }: RunView) -> Self {
        let questions: Vec<QuestionResult> = questions.into_iter().map(Into::into).collect();
        let is_chat = head.session_id.is_some();
        let next = match summary.unconfirmed_calls.is_empty() {
            true => next_move(head.status.0, &questions, summary.wakes_at),
            false => Some(ABOUT_UNCONFIRMED_CALLS.into()),
        };
        Self {
            next,
            unconfirmed_calls: summary.unconfirmed_calls,
            wakes_at: summary.wakes_at.map(|time| time.to_string()),
            summary: head.into(),
            queue_position,
            response: summary.response,
            cited: summary.cited,
            warning: summary.warning,
            error: summary.failure.map(|failure| step_error(failure, is_chat)),
            human_input_required: questions.first().cloned(),
            questions,
            usage: Some(summary.usage).filter(|usage| *usage != Usage::default()),
        }
    }
}

fn step_error(Failure { step_id, step_name, workflow, message }: Failure, is_chat: bool) -> Value {
    let place = workflow.as_ref().map(|name| format!(" of {}", quote(name))).unwrap_or_default();
    // A run that the server gave up on may not know its step.
    let message = if (is_chat && workflow.is_none()) || step_id.is_empty() {
        message
    } else {
        format!("Step {}{place} failed. {message}", quote(&step_id))
    };
    json!({"code": "step_failed", "message": message, "step_id": step_id, "step_name": step_name})
}

/// Tells the client's model whether to think, to ask its user, or to wait.
fn next_move(status: Status, questions: &[QuestionResult], wakes_at: Option<Timestamp>) -> Option<String> {
    let for_model = questions.iter().find(|question| question.kind == QuestionKind::Model);
    let mut next = match (status, for_model.or(questions.first())) {
        (_, Some(question @ QuestionResult { kind, id, .. })) => match kind {
            QuestionKind::Model => format!(
                "You are this workflow's model. Do what the prompt of question {id} asks, without asking your user, and \
                 send your reply with answer_model(run_id, question_id, answer)."
            ),
            _ if question.other_approver => format!(
                "Question {id} is for someone other than whoever started the run. They find it in the console or with \
                 list_waiting, and answer it with answer_run. {}",
                question.patience()
            ),
            QuestionKind::Approval => format!(
                "A person must decide. Show your user the prompt and context of question {id}, then call \
                 answer_run(run_id, question_id, answer) with {{\"approve\": true}} or {{\"approve\": false, \"reason\": \"…\"}} as they say. \
                 {}{}",
                question.editable.first().map(|key| format!("For a change, add \"corrections\": {{{}: \"…\"}}. ", json!(key))).unwrap_or_default(),
                question.patience()
            ),
            QuestionKind::Form | QuestionKind::UnknownOutcome => format!(
                "A person must answer. Show your user the prompt, context and fields of question {id}, then pass on their \
                 answer with answer_run(run_id, question_id, answer). {}",
                question.patience()
            ),
        },
        (Status::Running, None) => match wakes_at {
            Some(time) => format!("The run sleeps until {time} and then goes on by itself. You need not wait for it."),
            None => "The run carries on. Call get_run with wait_seconds to wait for it.".into(),
        },
        (Status::Queued, None) => "The run waits for one of the plan's places, and goes on by itself. Call get_run with wait_seconds; do not start it again.".into(),
        (Status::Failed, None) => {
            "If the cause was passing, retry_run goes on from that step. If the workflow is at fault, mend it and start a new run, which repeats every call that this one made: see get_run with include_steps first.".into()
        }
        _ => return None,
    };
    if questions.len() > 1 {
        next += &format!(" {} questions are open; each names the tool that answers it.", questions.len());
    }
    Some(next)
}

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct QuestionResult {
    id: String,
    #[schemars(with = "String")]
    kind: QuestionKind,
    pub(super) tool: &'static str,
    step_id: String,
    asked_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    deadline: Option<String>,
    prompt: String,
    #[schemars(with = "Vec<Object>")]
    fields: Vec<Field>,
    context: Object,
    /// The keys of `context` that the answer may change, in `corrections`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    editable: Vec<String>,
    /// Whoever started the run may not answer it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    other_approver: bool,
    /// It is one call to a tool, which waits for a yes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    held: bool,
}

impl QuestionResult {
    fn patience(&self) -> String {
        let until = self.deadline.as_ref().map(|deadline| format!("The question closes at {deadline}."));
        until.unwrap_or_else(|| "The run waits as long as it takes.".into())
    }
}

impl From<OpenQuestion> for QuestionResult {
    fn from(OpenQuestion { id, asked_at, question, .. }: OpenQuestion) -> Self {
        Self {
            id,
            kind: question.kind,
            tool: Answerer::of(question.kind).tool(),
            step_id: question.step_id,
            asked_at: asked_at.to_string(),
            deadline: question.deadline.map(|time| time.to_string()),
            prompt: question.prompt,
            fields: question.fields,
            context: question.context,
            editable: question.editable,
            other_approver: question.other_approver,
            held: question.held.is_some(),
        }
    }
}

/// A history record, with its number, its status and readable times.
#[derive(Serialize, JsonSchema)]
pub(crate) struct StepResult(#[schemars(with = "Object")] Value);

impl StepResult {
    pub(super) fn is_agents_call(&self) -> bool {
        self.0.get("agent").is_some()
    }

    pub(crate) fn new(number: u64, mut record: Record) -> Self {
        let (call, mut step) = (json!(record.call.take()), json!(record));
        call.as_object().into_iter().flatten().for_each(|(name, value)| step[name] = value.clone());
        step["number"] = number.into();
        step["status"] = if record.error.is_some() { "failed" } else { "completed" }.into();
        if let Some(call) = record.unconfirmed {
            step["status"] = "unconfirmed".into();
            step["arguments"] = call.arguments;
        }
        step["started_at"] = record.started_at.to_string().into();
        step["ended_at"] = record.ended_at.to_string().into();
        step["duration_seconds"] = ((record.ended_at.0 - record.started_at.0) as f64 / 1000.0).into();
        if let Some(key) = record.output_key.filter(|_| record.output_cut_from_bytes.is_some()) {
            step["note"] =
                format!("This output is cut. The key's latest value is whole in get_run's `part` /state/{key}.").into();
        }
        Self(step)
    }
}
