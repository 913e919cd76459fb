//! A thread: one place in a workflow, and what it is doing there.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::Timestamp;
use synapse_base::json::Object;
use synapse_base::words::shorten;

use super::agents::{Talk, Use};
use super::missed_approvals::MissedApprovals;
use super::writes::Write;
use super::{Failure, Programs, Run, Ticket, Usage};
use crate::Program;
use crate::format::Step;

pub(super) type ThreadId = u32;

/// Starts the keys of the machine's own bookkeeping, which no template or code sees.
pub(super) const HIDDEN: &str = "_/";

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Thread {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) parent: Option<ThreadId>,
    pub(super) role: Role,
    pub(super) step: String,
    pub(super) activity: Activity,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) attempt: Option<Attempt>,
    /// How often each step has finished on this thread, for the loop guard.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) visits: BTreeMap<String, u32>,
    /// Time spent in calls on the way here. Waiting for a person and a stopped server add nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) busy_ms: u64,
    /// The digest of its step's tool call, from when that goes out until the step finishes or hears that it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) unconfirmed: Option<String>,
    /// An end step ran on this thread or below it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) ending: bool,
    /// The last approval on this thread was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) refusal: Option<Refusal>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) missed_approvals: MissedApprovals,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) write: Write,
    /// The steps whose error routes it took, each until it has got past that step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) rewound_from: BTreeSet<String>,
    /// A person has said that its work had gone no further when the run was restored at this time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) past_restore: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Refusal {
    pub(super) sentence: String,
    /// No later step has written a result.
    pub(super) is_last_word: bool,
}

impl Refusal {
    pub(super) fn at(step: &Step, reason: Option<&str>) -> Self {
        let reason = reason.map_or(".".into(), |reason| format!(": {}", shorten(reason, 1_000)));
        Self { sentence: format!("Not approved at \"{}\"{reason}", step.name), is_last_word: true }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    /// Follows links from a workflow's entry, and owns that workflow's state.
    Workflow(Scope),
    /// Runs a loop's body or one branch of its parent's step.
    Lane(Lane),
    /// An agent at work in its parent's step, or on a task that its parent gave it.
    Talk(Talk),
    /// One call that its parent's model asked for.
    Use(Use),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Scope {
    pub(super) workflow_id: String,
    pub(super) turns: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) busy_before_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) usd: synapse_base::money::Usd,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) credits: synapse_base::money::Credits,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) last_key: Option<String>,
    /// The keys that were last written in a loop that has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) left_by_loops: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Lane {
    /// Which of the parent step's lists this is.
    pub(super) index: usize,
    /// The list goes on after this step.
    pub(super) position: usize,
    /// Where in the list the last choice was made. A link back to there starts a new round.
    pub(super) chosen_at: usize,
    /// A choice or a link led to the current step, so its own link counts.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) linked: bool,
    /// An error or a deadline led here, so the list does not go on unless a link leads back into it.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) on_detour: bool,
    /// A refused approval and its position, past which the list does not go on.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) barrier: Option<(String, usize)>,
    /// For a loop's body: the keys that this pass has written.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) fresh: BTreeSet<String>,
    /// The steps on paths that were not taken.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) skipped: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Activity {
    Ready,
    Waiting(Waiting),
    /// The step's work is done by threads below. `woken` means that one of them needs attention.
    Parent {
        children: Children,
        woken: bool,
    },
    Done,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Waiting {
    Call(Ticket),
    Question(Ticket),
    Timer(Ticket),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Children {
    Loop {
        body: ThreadId,
        passes: u32,
        results: u32,
    },
    /// `None` for a branch that has not started.
    Branches(Vec<Option<ThreadId>>),
    Workflow(ThreadId),
    Talk(ThreadId),
    /// The calls of a model's reply. The last to end makes their parent ready.
    Uses,
    /// The tasks that an agent has handed out.
    Tasks,
}

/// What the current step has used so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Attempt {
    pub(super) since: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) input: Object,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) usage: Option<Usage>,
    /// Why the model's first reply was not usable.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) correction: Option<String>,
    /// The size of the question that it asked.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) question_bytes: usize,
    /// When its sleep or its question ends.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) until: Option<Timestamp>,
    /// Who let its held call go.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) approved_by: Option<String>,
    /// How many attempts before this one failed.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) failures: u32,
    /// A failure at or below this step, which takes its `on_error_step_id` once no call below is under way.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) caught: Option<Failure>,
}

impl Thread {
    pub(super) fn for_workflow(workflow_id: &str, plan: &Program, parent: Option<ThreadId>, busy_ms: u64) -> Self {
        let scope = Scope { workflow_id: workflow_id.into(), busy_before_ms: busy_ms, ..Scope::default() };
        Self::new(parent, Role::Workflow(scope), &plan.entry, busy_ms)
    }

    pub(super) fn for_lane(parent: ThreadId, index: usize, first_step: &str, busy_ms: u64) -> Self {
        Self::new(Some(parent), Role::Lane(Lane { index, ..Lane::default() }), first_step, busy_ms)
    }

    pub(super) fn new(parent: Option<ThreadId>, role: Role, step: &str, busy_ms: u64) -> Self {
        Self {
            parent,
            role,
            step: step.into(),
            activity: Activity::Ready,
            attempt: None,
            visits: BTreeMap::new(),
            busy_ms,
            unconfirmed: None,
            ending: false,
            refusal: None,
            missed_approvals: MissedApprovals::default(),
            write: Write::default(),
            rewound_from: BTreeSet::new(),
            past_restore: None,
        }
    }

    pub(super) fn waiting(&self) -> Option<Waiting> {
        match self.activity {
            Activity::Waiting(waiting) => Some(waiting),
            _ => None,
        }
    }

    pub(super) fn is_calling(&self) -> bool {
        matches!(self.waiting(), Some(Waiting::Call(_)))
    }

    /// It works within a step, and has none of its own.
    pub(super) fn is_an_agents(&self) -> bool {
        matches!(self.role, Role::Talk(_) | Role::Use(_))
    }

    pub(super) fn has_caught(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.caught.is_some())
    }

    pub(super) fn until(&self) -> Option<Timestamp> {
        self.attempt.as_ref()?.until
    }

    pub(super) fn has_work(&self) -> bool {
        matches!(self.activity, Activity::Ready | Activity::Parent { woken: true, .. })
    }

    pub(super) fn scope(&self) -> Option<&Scope> {
        match &self.role {
            Role::Workflow(scope) => Some(scope),
            _ => None,
        }
    }
}

impl Run {
    pub(super) fn thread(&self, id: ThreadId) -> &Thread {
        &self.control.threads[&id]
    }

    pub(super) fn thread_mut(&mut self, id: ThreadId) -> &mut Thread {
        self.control.threads.get_mut(&id).expect("ids come from the tree")
    }

    pub(super) fn parent_of(&self, id: ThreadId) -> ThreadId {
        self.thread(id).parent.expect("only the root has none")
    }

    /// Gives a thread that waits on its children a tick.
    pub(super) fn wake(&mut self, id: ThreadId) {
        if let Activity::Parent { woken, .. } = &mut self.thread_mut(id).activity {
            *woken = true;
        }
    }

    /// `id` and every thread above it.
    pub(super) fn ancestry(&self, id: ThreadId) -> impl Iterator<Item = ThreadId> {
        std::iter::successors(Some(id), |id| self.thread(*id).parent)
    }

    /// `id` and every thread below it.
    pub(super) fn family(&self, id: ThreadId) -> Vec<ThreadId> {
        self.control.threads.keys().copied().filter(|other| self.ancestry(*other).any(|above| above == id)).collect()
    }

    /// `id` and the threads above it, up to the one that owns its workflow's state.
    pub(super) fn chain(&self, id: ThreadId) -> impl Iterator<Item = ThreadId> {
        std::iter::successors(Some(id), |id| self.thread(*id).parent.filter(|_| self.thread(*id).scope().is_none()))
    }

    /// The thread whose step `id` works in.
    pub(super) fn step_owner(&self, id: ThreadId) -> ThreadId {
        self.ancestry(id).find(|above| !self.thread(*above).is_an_agents()).unwrap_or(id)
    }

    pub(super) fn scope_id(&self, id: ThreadId) -> ThreadId {
        self.chain(id).last().unwrap_or(id)
    }

    pub(super) fn scope(&self, id: ThreadId) -> &Scope {
        self.thread(self.scope_id(id)).scope().expect("a chain ends at a workflow")
    }

    pub(super) fn scope_mut(&mut self, id: ThreadId) -> &mut Scope {
        match &mut self.thread_mut(self.scope_id(id)).role {
            Role::Workflow(scope) => scope,
            _ => unreachable!("a chain ends at a workflow"),
        }
    }

    /// The pass that `id` is on, if it runs a loop's body.
    pub(super) fn pass_of(&self, id: ThreadId) -> Option<u32> {
        match self.thread(self.thread(id).parent?).activity {
            Activity::Parent { children: Children::Loop { passes, .. }, .. } => Some(passes),
            _ => None,
        }
    }

    /// What the finished workflow on `id` hands to its caller.
    pub(super) fn result_of(&self, id: ThreadId, plans: &Programs) -> Option<Cow<'_, Value>> {
        let scope = self.scope(id);
        if let Some(Refusal { sentence, is_last_word: true }) = &self.thread(id).refusal {
            return Some(Cow::Owned(sentence.as_str().into()));
        }
        let mut keys = plans[&scope.workflow_id].result_key.iter().chain(&scope.last_key);
        keys.find_map(|key| self.slots.get(id, key)).map(Cow::Borrowed)
    }
}
