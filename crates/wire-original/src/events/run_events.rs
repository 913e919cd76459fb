//! The events that open and close a stream. They are about the run or the chat's turn as a whole.

use serde::Serialize;
use synapse_base::ids::{AgentId, RunId, SessionId};
use synapse_base::json::Object;
use synapse_operations::catalog::chats::{ChatResult, ChatStatus};
use synapse_operations::catalog::runs::{QuestionResult, RunStatus, RunSummary};

use super::step_events::StepEvent;
use crate::whole_run::{HistoryEntry, Question, WholeRun};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    OrchestrationStart {
        run_id: RunId,
        orchestration_id: String,
        orchestration_name: String,
    },
    OrchestrationError {
        run_id: RunId,
        error: String,
    },
    OrchestrationComplete {
        run_id: RunId,
        status: RunStatus,
        final_state: Option<Object>,
    },
    Final {
        response: String,
        intent: &'static str,
        data: Box<FinalData>,
    },
    Session {
        session_id: SessionId,
        agent_id: AgentId,
        agent_name: String,
        run_id: RunId,
    },
    Status {
        message: &'static str,
    },
    Error {
        message: String,
    },
    Done,
    // Each of the rest writes its own `type`.
    #[serde(untagged)]
    Step(StepEvent),
    #[serde(untagged)]
    RunQuestion(Box<QuestionEvent<Question>>),
    #[serde(untagged)]
    TurnQuestion(Box<QuestionEvent<QuestionResult>>),
    #[serde(untagged)]
    TurnResponse(ResponseEvent),
    #[serde(untagged)]
    TurnStatus(TurnEvent),
}

#[derive(Serialize)]
pub(crate) struct FinalData {
    run_id: RunId,
    status: RunStatus,
    step_history: Vec<HistoryEntry>,
    shared_state: Option<Object>,
}

#[derive(Serialize)]
pub(crate) struct QuestionEvent<Q> {
    #[serde(flatten)]
    question: Option<Q>,
    #[serde(rename = "type")]
    kind: &'static str,
    run_id: RunId,
    orch_step_id: Option<String>,
}

impl<Q> QuestionEvent<Q> {
    fn new(run_id: RunId, step_id: Option<String>, question: Option<Q>) -> Box<Self> {
        Box::new(Self { question, kind: "human_input_required", run_id, orch_step_id: step_id })
    }
}

#[derive(Serialize)]
pub(crate) struct TurnEvent {
    #[serde(flatten)]
    turn: Box<ChatResult>,
    #[serde(rename = "type")]
    kind: &'static str,
}

#[derive(Serialize)]
pub(crate) struct ResponseEvent {
    #[serde(flatten)]
    turn: TurnEvent,
    content: Option<String>,
    intent: &'static str,
}

impl Event {
    pub(super) fn start_of_run(run: RunSummary) -> Self {
        let RunSummary { run_id, orchestration_id, orchestration_name, .. } = run;
        Self::OrchestrationStart { run_id, orchestration_id, orchestration_name }
    }

    pub(super) fn start_of_turn(turn: ChatResult) -> Vec<Self> {
        let ChatResult { session_id, agent_id, agent_name, run_id, .. } = turn;
        vec![Self::Session { session_id, agent_id, agent_name, run_id }, Self::Status { message: "Working on it." }]
    }

    /// The events for a run that has paused or ended.
    pub(super) fn end_of_run(whole: WholeRun) -> Vec<Self> {
        let response = whole.response().unwrap_or_default().to_owned();
        let RunSummary { run_id, status, .. } = whole.run.summary;
        if status == RunStatus::Paused {
            let step_id = whole.human_input_required.as_ref().map(|open| open.question.step_id.clone());
            return vec![Self::RunQuestion(QuestionEvent::new(run_id, step_id, whole.human_input_required))];
        }
        let mut events = Vec::new();
        if let Some(error) = whole.run.error {
            events.push(Self::OrchestrationError { run_id: run_id.clone(), error: error.message });
        }
        let final_state = whole.shared_state.clone();
        events.push(Self::OrchestrationComplete { run_id: run_id.clone(), status, final_state });
        let data = FinalData { run_id, status, step_history: whole.step_history, shared_state: whole.shared_state };
        events.push(Self::Final { response, intent: "orchestration", data: Box::new(data) });
        events
    }

    /// The event for a turn that has paused or ended.
    pub(super) fn end_of_turn(turn: Box<ChatResult>) -> Self {
        match turn.status {
            ChatStatus::Completed => {
                let content = turn.response.clone();
                let turn = TurnEvent { turn, kind: "response" };
                Self::TurnResponse(ResponseEvent { turn, content, intent: "chat" })
            }
            ChatStatus::Failed => Self::Error { message: turn.error.map(|error| error.message).unwrap_or_default() },
            ChatStatus::Paused => {
                let step_id = turn.human_input_required.as_ref().map(|question| question.step_id.clone());
                Self::TurnQuestion(QuestionEvent::new(turn.run_id, step_id, turn.human_input_required))
            }
            ChatStatus::AwaitingApproval | ChatStatus::Cancelled | ChatStatus::Queued | ChatStatus::Running => {
                Self::TurnStatus(TurnEvent { kind: turn.status.name(), turn })
            }
        }
    }
}
