//! A turn of a chat as its callers see it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_engine::runs::{OpenQuestion, RunView};
use synapse_workflow::machine::{Citations, Status, UnconfirmedCall, Usage};

use super::run_result::{QuestionResult, RunResult};

#[derive(Serialize, JsonSchema)]
pub(crate) struct ChatResult {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    response: Option<String>,
    session_id: String,
    run_id: String,
    #[schemars(skip)]
    agent_id: String,
    #[schemars(skip)]
    agent_name: String,
    #[schemars(with = "Vec<Object>")]
    citations: Vec<Value>,
    #[schemars(skip)]
    unresolved_citations: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Object>")]
    pending_call: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pending_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    human_input_required: Option<QuestionResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    error: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    unconfirmed_calls: Vec<UnconfirmedCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    warning: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    queue_position: Option<u32>,
}

fn pending_call(OpenQuestion { id, question, .. }: &OpenQuestion) -> Option<Value> {
    let (category, context) = (&question.held.as_ref()?.category, &question.context);
    Some(
        json!({"approval_id": id, "tool_name": context["tool"], "tool_args": context["arguments"], "category": category}),
    )
}

impl ChatResult {
    pub(super) fn new(mut view: RunView, warning: Option<&'static str>) -> Self {
        let Citations { citations, unresolved_citations } = view.summary.cited.take().unwrap_or_default();
        let pending_calls: Vec<_> = view.questions.iter().filter_map(pending_call).collect();
        view.questions.retain(|open| open.question.held.is_none());
        let unconfirmed_calls = view.summary.unconfirmed_calls.clone();
        let head = &view.head;
        let is_held = head.status.0 == Status::Paused && !pending_calls.is_empty();
        let (status, session_id) = (head.status.0.name(), head.session_id.clone().unwrap_or_default());
        let (run_id, agent_id, agent_name) = (head.id.clone(), head.workflow_id.clone(), head.workflow_name.clone());
        let RunResult { response, mut next, error, human_input_required, usage, queue_position, .. } = view.into();
        if !pending_calls.is_empty() {
            next = Some(
                "A person must decide. Show your user each of pending_calls, with its arguments, then call \
                 answer_tool_approval(session_id, approval_id, approve) for each as they say. The chat waits as long as it takes."
                    .into(),
            );
        } else if error.is_some() && unconfirmed_calls.is_empty() {
            next = Some(
                "If the cause was passing, retry_run goes on from where the turn stopped, and repeats no call.".into(),
            );
        }
        Self {
            status: if is_held { "awaiting_approval" } else { status },
            response,
            session_id,
            run_id,
            agent_id,
            agent_name,
            citations,
            unresolved_citations,
            next,
            pending_call: pending_calls.first().cloned(),
            pending_calls,
            human_input_required,
            error,
            unconfirmed_calls,
            warning,
            usage,
            queue_position,
        }
    }
}

/// A turn of a chat as such, and any other run as a run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ChatOrRun(#[schemars(with = "ChatResult")] Value);

impl From<RunView> for ChatOrRun {
    fn from(view: RunView) -> Self {
        Self(if view.head.session_id.is_some() {
            json!(ChatResult::new(view, None))
        } else {
            json!(RunResult::from(view))
        })
    }
}
