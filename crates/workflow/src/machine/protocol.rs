//! What goes into the machine and what comes out.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::Timestamp;
use synapse_base::conversation::{Conversation, Reply};
use synapse_base::json::Object;
use synapse_base::money::{Credits, Usd};

use crate::format::form::Field;

/// Numbers a call, a question or a sleep within its run. None is used twice, so a stale reply finds no taker.
pub type Ticket = u32;

#[derive(Debug, Clone)]
pub enum Event {
    Continue,
    Returned(Ticket, Returned),
    /// A tool's server answered that it broke, perhaps after the call had its effect.
    ServerFault(Ticket, Returned),
    /// A write was not sent, as the run was restored from a backup at this time and may have sent it since that backup.
    Restored(Ticket, Timestamp),
    /// A call may or may not have had its effect, for this reason.
    Lost(Ticket, String),
    /// A call may not be made, for this reason. The run stops there, whatever its retries and error routes say.
    Blocked(Ticket, String),
    /// What a call had cost when a cancel cut it off.
    Spent(Usage),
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
    pub result: Result<Output, String>,
    pub usage: Usage,
    pub elapsed_ms: u64,
}

/// What a call returns. Each [`Call`] names its own kind.
#[derive(Debug, Clone)]
pub enum Output {
    Text(String),
    Reply(Reply),
    /// The value that the code assigned to `result`.
    Code(Value),
    Tool(Value),
    Found(Found),
    Ingested(Ingested),
}

/// What a search found.
#[derive(Debug, Clone, Serialize)]
pub struct Found {
    pub query_id: String,
    pub hits: Vec<Hit>,
    pub warning: Option<String>,
}

/// One passage. A retrieve step puts it into the state in this shape, which is that of the REST API.
#[derive(Debug, Clone, Serialize)]
pub struct Hit {
    /// The machine replaces the search's label with one that is unique in the run.
    pub label: String,
    pub chunk_id: String,
    pub doc_id: String,
    pub kb_id: String,
    pub content: String,
    pub score: f64,
    pub metadata: Object,
    pub citation: Citation,
}

/// Where a passage comes from.
#[derive(Debug, Clone, Serialize)]
pub struct Citation {
    pub kb: String,
    pub document: String,
    /// The place in the document, in words.
    pub location: String,
    /// The same place in parts, such as a page and a heading. The machine only passes these on.
    #[serde(flatten)]
    pub place: Object,
}

/// What an ingest added. It is the step's result in this shape.
#[derive(Debug, Clone, Serialize)]
pub struct Ingested {
    pub kb_id: String,
    pub documents: usize,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// To be saved with the run, and only then acted on.
    pub effects: Vec<Effect>,
    pub records: Vec<Record>,
    /// The first few steps and tool calls that have begun and not ended.
    pub under_way: Vec<Record>,
    /// The writes of a failed or cancelled run that may have been sent.
    pub unconfirmed_calls: Vec<UnconfirmedCall>,
    /// The burst ended with steps still ready: send [`Event::Continue`].
    pub has_more: bool,
    /// How the event was read, if it answered an approval.
    pub approved: Option<bool>,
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
    Model {
        model: String,
        prompt: String,
        timeout_seconds: u32,
    },
    /// Its result is a [`Reply`](synapse_base::conversation::Reply). With `is_chat`, the conversation is a chat's newest
    /// turn, and lacks the earlier ones.
    Agent {
        model: String,
        conversation: Box<Conversation>,
        timeout_seconds: u32,
        is_chat: bool,
    },
    Code {
        code: String,
        state: Object,
    },
    Tool(ToolCall),
    /// The call, with no effect. If it fails, nobody is asked to approve it.
    #[serde(rename = "rehearsal")]
    DryRun(ToolCall),
    /// Its result has `query_id`, `warning` and `hits`, as in the REST API.
    Search(SearchCall),
    /// Safe to repeat, as a record replaces the document of its name.
    Ingest {
        base: String,
        records: Vec<RecordToAdd>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SearchCall {
    pub bases: Vec<String>,
    pub query: String,
    pub filters: Value,
    pub most: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordToAdd {
    pub name: String,
    pub text: String,
    pub metadata: Object,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Object,
    pub timeout_seconds: u32,
    /// For a write. Its repeats have the same, and no other write of the run has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write_id: Option<String>,
    /// A person has said that the call had not been sent when the run was restored at this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past_restore: Option<Timestamp>,
    /// Only a job that was stored with snapshot 1 has this: the same call was made before, and may have had its effect.
    #[serde(default, skip_serializing)]
    pub is_repeat: bool,
}

impl ToolCall {
    pub(super) fn new(name: &str, arguments: Object, timeout_seconds: u32) -> Self {
        Self { name: name.into(), arguments, timeout_seconds, write_id: None, past_restore: None, is_repeat: false }
    }
}

/// A write that may have been sent, and has no reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnconfirmedCall {
    pub step_id: String,
    pub tool: String,
    pub arguments: Value,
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
    /// The keys of `context` that the answer may correct.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editable: Vec<String>,
    /// Whoever started the run may not answer it.
    #[serde(default, skip_serializing_if = "super::thread::is_default")]
    pub other_approver: bool,
    /// For the approval of one call to a tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<HeldCall>,
    /// Its call is in doubt only because the run was restored from a backup.
    #[serde(default, skip_serializing_if = "super::thread::is_default")]
    pub is_about_a_restore: bool,
}

/// The tool and the arguments are the question's context.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HeldCall {
    /// What the rule of the policy that holds it is for, or `missed_approval`.
    pub category: String,
}

impl Question {
    pub(super) fn new(kind: QuestionKind, step_id: &str, prompt: String) -> Self {
        Self {
            kind,
            step_id: step_id.into(),
            prompt,
            fields: Vec::new(),
            context: Object::new(),
            deadline: None,
            editable: Vec::new(),
            other_approver: false,
            held: None,
            is_about_a_restore: false,
        }
    }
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
    /// The engine's word for a run that has work to do and no place. The machine never says it.
    Queued,
    Running,
    Paused,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Queued, Self::Running, Self::Paused, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Paused)
    }

    /// It has paused or ended.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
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
    pub usd: Usd,
    /// What was charged for it, in a workspace with a plan.
    #[serde(default, skip_serializing_if = "super::thread::is_default")]
    pub credits: Credits,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
        self.usd += more.usd;
        self.credits += more.credits;
    }
}

/// One entry of a run's history: a step, or a call that an agent made in one.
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
    /// The loops and parallels of its workflow that it is in, outermost first, each with the pass or the branch from 1.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<(String, u32)>,
    /// The start of each value that the step read.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub input: Object,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<AgentCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<UnconfirmedCall>,
}

/// A call to the agent's model, or with `tool` to a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentCall {
    pub agent: String,
    /// The same for a tool call while it is under way and when it has ended.
    pub thread: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
}
