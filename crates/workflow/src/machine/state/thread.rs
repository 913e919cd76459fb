//! A thread: one place in a workflow, and what the run is doing there.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use synapse_base::Timestamp;
use synapse_base::json::Object;
use synapse_base::money::{Credits, Usd};
use synapse_base::words::shorten;

use super::ThreadId;
use super::agent::{AgentLoop, AgentToolCall};
use super::pass::{LoopProgress, Pass, PassKind};
use super::wait::Wait;
use crate::Program;
use crate::format::Step;
use crate::machine::is_default;
use crate::machine::protocol::{FailedItem, Failure, Ticket, Usage};

const REFUSAL_REASON_CHARS: usize = 1_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Thread {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parent: Option<ThreadId>,
    /// The innermost pass of a concurrent loop that the thread runs, or works in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) concurrent_pass: Option<ThreadId>,
    pub(crate) kind: ThreadKind,
    /// The id of the step that the thread is at, or works within.
    pub(crate) step: String,
    pub(crate) activity: Activity,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) attempt: Option<Attempt>,
    /// How often each step has finished on this thread. A step's `max_iterations` limits that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) visits: BTreeMap<String, u32>,
    /// The time spent in calls on the way here. Waiting for a person or for a stopped server adds nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) busy_ms: u64,
    /// The digest of the thread's tool call, from when that goes out until the step finishes or the call fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unconfirmed: Option<String>,
    /// The thread runs an item, whose failure has stopped its loop. A retry of the run takes that back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) failed_item: Option<Box<FailedItem>>,
    /// An end step ran on this thread or below it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) ending: bool,
    /// The last approval on this thread was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) refusal: Option<Refusal>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) missed_approvals: MissedApprovals,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) write: Write,
    /// The steps whose error routes the thread took. Each stays here until the thread has got past that step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) rewound_from: BTreeSet<String>,
    /// A person has said that the thread's work had gone no further when the run was restored at this time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) past_restore: Option<Timestamp>,
    /// In a scope, the key that was written last. It holds the response unless the workflow names another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) last_key: Option<String>,
    /// In a scope, the keys that were last written in a loop that has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) left_by_loops: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThreadKind {
    /// The thread follows links from a workflow's entry, and owns that workflow's state.
    Workflow(Frame),
    /// The thread runs the body of its parent's loop, or one branch of its parent's parallel.
    Lane(Lane),
    /// The thread is an agent at work, in its parent's step or on an assignment from its parent.
    Agent(AgentLoop),
    /// The thread makes one call that its parent's model asked for.
    ToolCall(AgentToolCall),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Activity {
    Ready,
    Waiting(Wait),
    /// Threads below do the step's work. `woken` means that one of them needs attention.
    Parent {
        children: Children,
        woken: bool,
    },
    Done,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Children {
    Loop(LoopProgress),
    /// A branch that has not started has no thread yet.
    Branches(Vec<Option<ThreadId>>),
    Workflow(ThreadId),
    Agent(ThreadId),
    /// The children are the tool calls of a model's reply. The last to end makes their parent ready.
    ToolCalls,
    /// The thread waits for the assignments that an agent has handed out.
    Assignments,
}

/// One workflow at work: the run's own, or a child. Its limits count from here.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Frame {
    pub(crate) workflow_id: String,
    /// How many top-level steps have finished. `max_total_turns` limits that.
    pub(crate) steps: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) busy_before_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) usd: Usd,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) credits: Credits,
}

/// Where a thread is in the list of a loop's body or of a branch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Lane {
    /// Which of the parent step's lists this is.
    pub(crate) index: usize,
    /// A branch has none.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pass: Option<Pass>,
    /// The list goes on after this position.
    pub(crate) position: usize,
    /// Where in the list the last choice was made. A link back to there starts a new round.
    pub(crate) chosen_at: usize,
    /// A choice or a link led to the current step, so that step's own link counts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) linked: bool,
    /// An error or a deadline led here, so the list does not go on unless a link leads back into it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) on_detour: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) barrier: Option<Barrier>,
    /// In a loop's body, these are the keys that the current pass has written.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fresh: BTreeSet<String>,
    /// The steps on the paths that were not taken.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) skipped: BTreeSet<String>,
}

/// A refused approval, past which a lane's list does not go on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub(crate) step: String,
    pub(crate) position: usize,
}

/// What the current step has used so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    pub(crate) since: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) input: Object,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) usage: Option<Usage>,
    /// See `Record::ticket`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ticket: Option<Ticket>,
    /// Why the model's first reply could not be used.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) correction: Option<String>,
    /// The size of the question that the step asked.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) question_bytes: usize,
    /// When the step's sleep ends, or its wait for an answer or an event.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) until: Option<Timestamp>,
    /// Who approved the step's held call.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) approved_by: Option<String>,
    /// How many attempts before this one failed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failures: u32,
    /// A failure at or below this step. The step takes its error route once no call below it is under way.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) caught: Option<Failure>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) sentence: String,
    /// No later step has written a result, so the sentence is the workflow's response.
    pub(crate) is_last_word: bool,
}

impl Refusal {
    pub(crate) fn at(step: &Step, reason: Option<&str>) -> Self {
        let sentence = match reason {
            Some(reason) => format!("Not approved at \"{}\": {}", step.name, shorten(reason, REFUSAL_REASON_CHARS)),
            None => format!("Not approved at \"{}\".", step.name),
        };
        Self { sentence, is_last_word: true }
    }
}

/// The approvals that a thread has gone past without a yes.
///
/// Each map has a guard's step id as its key, and a sentence that tells a person what became of the approval.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MissedApprovals {
    /// The workflow's own links deal with these, until an error route or the end of the thread leaves those links.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) refused: BTreeMap<String, String>,
    /// A write behind one of these waits for a person.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) bypassed: BTreeMap<String, String>,
    /// These had a yes, but a repair has changed some of the writes behind them since.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) stale: BTreeMap<String, StaleYes>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StaleYes {
    pub(crate) why: String,
    /// The writes in these steps wait for a person.
    pub(crate) steps: BTreeSet<String>,
}

/// What a thread knows of the write of its current step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Write {
    /// The write gets a number when it is sent. Its repeats keep the number, and so share an idempotency key.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) number: Option<u32>,
    /// The digest of the write, if it failed and may have had its effect. The run's note of that can be replaced by
    /// another thread that makes the same call.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unsure: Option<String>,
    /// The digest of the call that a person has approved.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) approved: Option<String>,
    /// The time of the restore that a person is being asked about.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) restore: Option<Timestamp>,
    /// A person has said to send the write after the restore at this time.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) past_restore: Option<Timestamp>,
}

impl Thread {
    pub(crate) fn new(parent: Option<ThreadId>, kind: ThreadKind, step: &str, busy_ms: u64) -> Self {
        Self {
            parent,
            concurrent_pass: None,
            kind,
            step: step.into(),
            activity: Activity::Ready,
            attempt: None,
            visits: BTreeMap::new(),
            busy_ms,
            unconfirmed: None,
            failed_item: None,
            ending: false,
            refusal: None,
            missed_approvals: MissedApprovals::default(),
            write: Write::default(),
            rewound_from: BTreeSet::new(),
            past_restore: None,
            last_key: None,
            left_by_loops: BTreeSet::new(),
        }
    }

    pub(crate) fn for_workflow(workflow_id: &str, program: &Program, parent: Option<ThreadId>, busy_ms: u64) -> Self {
        let frame = Frame { workflow_id: workflow_id.into(), busy_before_ms: busy_ms, ..Frame::default() };
        Self::new(parent, ThreadKind::Workflow(frame), &program.entry, busy_ms)
    }

    pub(crate) fn for_lane(parent: ThreadId, index: usize, first_step: &str, busy_ms: u64) -> Self {
        Self::new(Some(parent), ThreadKind::Lane(Lane { index, ..Lane::default() }), first_step, busy_ms)
    }

    pub(crate) fn for_pass(parent: ThreadId, pass: Pass, first_step: &str, busy_ms: u64) -> Self {
        Self::new(Some(parent), ThreadKind::Lane(Lane { pass: Some(pass), ..Lane::default() }), first_step, busy_ms)
    }

    pub(crate) fn frame(&self) -> Option<&Frame> {
        let ThreadKind::Workflow(frame) = &self.kind else { return None };
        Some(frame)
    }

    pub(crate) fn lane(&self) -> Option<&Lane> {
        let ThreadKind::Lane(lane) = &self.kind else { return None };
        Some(lane)
    }

    pub(crate) fn pass(&self) -> Option<&Pass> {
        self.lane()?.pass.as_ref()
    }

    pub(crate) fn pass_mut(&mut self) -> Option<&mut Pass> {
        let ThreadKind::Lane(lane) = &mut self.kind else { return None };
        lane.pass.as_mut()
    }

    pub(crate) fn is_concurrent_pass(&self) -> bool {
        self.pass().is_some_and(|pass| pass.kind == PassKind::ConcurrentItem)
    }

    pub(crate) fn is_agent_loop(&self) -> bool {
        matches!(self.kind, ThreadKind::Agent(_))
    }

    pub(crate) fn is_tool_call(&self) -> bool {
        matches!(self.kind, ThreadKind::ToolCall(_))
    }

    /// Whether the thread works within an agent's step, and has no step of its own.
    pub(crate) fn belongs_to_an_agent(&self) -> bool {
        self.is_agent_loop() || self.is_tool_call()
    }

    pub(crate) fn wait(&self) -> Option<&Wait> {
        let Activity::Waiting(wait) = &self.activity else { return None };
        Some(wait)
    }

    pub(crate) fn is_calling(&self) -> bool {
        matches!(self.wait(), Some(Wait::Call(..)))
    }

    pub(crate) fn is_asking(&self) -> bool {
        matches!(self.wait(), Some(Wait::Question(..)))
    }

    pub(crate) fn is_sleeping(&self) -> bool {
        matches!(self.wait(), Some(Wait::Timer(..)))
    }

    pub(crate) fn awaits_an_event(&self) -> bool {
        matches!(self.wait(), Some(Wait::Event(_)))
    }

    pub(crate) fn awaits_keys(&self) -> bool {
        matches!(self.wait(), Some(Wait::Keys(_)))
    }

    pub(crate) fn has_work(&self) -> bool {
        matches!(self.activity, Activity::Ready | Activity::Parent { woken: true, .. })
    }

    pub(crate) fn is_done(&self) -> bool {
        self.activity == Activity::Done
    }

    /// Returns how far the loop has come, if the thread is at a loop that has begun.
    pub(crate) fn loop_progress(&self) -> Option<LoopProgress> {
        let Activity::Parent { children: Children::Loop(progress), .. } = self.activity else { return None };
        Some(progress)
    }

    pub(crate) fn has_caught(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.caught.is_some())
    }

    /// When the thread's sleep ends, or its wait for an answer or an event.
    pub(crate) fn until(&self) -> Option<Timestamp> {
        self.attempt.as_ref()?.until
    }

    /// Whether the thread has finished its current step before.
    pub(crate) fn is_revisiting(&self) -> bool {
        self.visits.contains_key(&self.step)
    }
}
