//! What goes into the machine and what comes out.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::Timestamp;
use synapse_base::json::Object;

use crate::format::form::Field;

/// Numbers a call, a question or a sleep within its run. None is used twice, so a stale reply finds no taker.
pub type Ticket = u32;

#[derive(Debug, Clone)]
pub enum Event {
    Continue,
    Returned(Ticket, Returned),
    /// A call may or may not have had its effect, for this reason.
    Lost(Ticket, String),
    Answered {
        ticket: Ticket,
        answer: Value,
        by: String,
    },
    /// The time of an [`Effect::SetTimer`] has come.
    Due(Ticket),
    Cancel,
    Retry,
}

#[derive(Debug, Clone)]
pub struct Returned {
    pub result: Result<Value, String>,
    pub usage: Usage,
    pub elapsed_ms: u64,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// To be saved with the run, and only then acted on.
    pub effects: Vec<Effect>,
    pub records: Vec<Record>,
    /// The burst ended with steps still ready: send [`Event::Continue`].
    pub has_more: bool,
}

#[derive(Debug, Clone)]
pub enum Effect {
    Call(Ticket, Call),
    Ask(Ticket, Question),
    /// The question needs no answer any more.
    Withdraw(Ticket),
    /// For a sleep, or for the deadline of the question with this ticket.
    SetTimer(Ticket, Timestamp),
    StopTimer(Ticket),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Model { model: String, prompt: String, timeout_seconds: u32 },
    Code { code: String, state: Object },
    Tool(ToolCall),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Object,
    pub timeout_seconds: u32,
    /// The same call was made before, and may have had its effect.
    pub is_repeat: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub kind: QuestionKind,
    pub step_id: String,
    pub prompt: String,
    pub fields: Vec<Field>,
    /// The values of the step's `input_keys`.
    pub context: Object,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    Form,
    Approval,
    Model,
    UnknownOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Paused,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Running, Self::Paused, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn is_over(self) -> bool {
        !matches!(self, Self::Running | Self::Paused)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub step_id: String,
    pub step_name: String,
    /// The child workflow that the step belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Counts only models whose price is known.
    #[serde(default, skip_serializing_if = "super::thread::is_default")]
    pub usd: f64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
        self.usd += more.usd;
    }
}

/// One entry of a run's history.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub step_id: String,
    pub step_name: String,
    pub step_type: String,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    /// The pass of the innermost loop, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iteration: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The size of an output of which only the start is kept here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_cut_from_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<String>,
}
