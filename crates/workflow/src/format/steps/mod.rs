//! One step of a program. Each family of steps has a module that holds its settings and reads them.
//!
//! Every question that depends on a step's type is answered by a `match` that names all types, in `properties` or in
//! `links`. So the compiler asks each question of a new type.

#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod agent;
mod child;
mod code;
mod data;
mod files;
mod human;
mod knowledge;
mod links;
mod loops;
mod model;
mod parallel;
mod properties;
mod read;
mod routing;
mod tool;
mod wait;

pub(crate) use agent::AgentStep;
pub(crate) use child::Child;
pub(crate) use code::Transform;
pub(crate) use data::{MergeStrategy, Print};
pub(crate) use files::{Attachments, ReadFile};
pub(crate) use human::Human;
pub(crate) use knowledge::{Ingest, Retrieve};
pub(crate) use links::Container;
pub(crate) use loops::{Loop, OnItemError, PassKeys, Repeat};
pub(crate) use model::{Evaluator, Llm};
pub(crate) use parallel::Branch;
pub(crate) use properties::Category;
pub use properties::Reference;
pub(crate) use routing::{IfElse, Switch};
pub(crate) use tool::ToolStep;
pub(crate) use wait::{EventWait, Sleep, read_time};

use super::policy::Policy;
use super::retry::Retry;
use super::step_type::StepType;
use crate::reads::Reads;

const DEFAULT_TIMEOUT_SECONDS: u32 = 300;

#[derive(Debug, Clone)]
pub struct Step {
    pub id: String,
    pub name: String,
    pub step_type: StepType,
    pub action: Action,
    /// `None` stands for the workspace's default model.
    pub model: Option<String>,
    pub(crate) input_keys: Vec<String>,
    /// Only a step that calls a model has any.
    pub(crate) attachments: Attachments,
    pub(crate) output_key: Option<String>,
    pub(crate) next: Option<String>,
    pub(crate) on_reject: Option<String>,
    pub(crate) on_exhausted: Option<String>,
    pub(crate) on_error: Option<String>,
    pub(crate) on_deadline: Option<String>,
    pub(crate) retry: Option<Retry>,
    pub(crate) max_iterations: u32,
    pub(crate) timeout_seconds: u32,
    pub(crate) reads: Reads,
    /// Only a tool step has a policy of its own.
    pub(crate) policy: Policy,
    /// The step has no `output_key`, but an approval shows its result.
    pub(crate) is_keyless_draft: bool,
    /// The step is shown the latest keyless draft beside its inputs.
    pub(crate) sees_keyless_draft: bool,
    /// Two versions of a step have the same digest if they do the same with the same state, wherever they lead.
    pub(crate) digest: String,
}

/// What a step does, with the settings of its type.
#[derive(Debug, Clone)]
pub enum Action {
    Llm(Llm),
    /// An agent step, or a tool step whose arguments a model writes.
    Agent(Box<AgentStep>),
    Evaluator(Evaluator),
    Human(Human),
    IfElse(IfElse),
    Switch(Switch),
    Loop(Box<Loop>),
    Parallel(Vec<Branch>),
    Merge(MergeStrategy),
    Workflow(Child),
    /// A tool step whose arguments the workflow gives.
    Tool(ToolStep),
    Transform(Transform),
    Retrieve(Box<Retrieve>),
    Ingest(Box<Ingest>),
    ExtractJson,
    Read(ReadFile),
    Print(Print),
    /// A wait step that waits for a time.
    Wait(Sleep),
    WaitForEvent(EventWait),
    End,
    /// This server does not know the step's type, or cannot run it.
    Unavailable,
}

impl Step {
    pub fn is_approval(&self) -> bool {
        self.as_human().is_some_and(|human| human.approval)
    }

    pub(crate) fn as_human(&self) -> Option<&Human> {
        let Action::Human(human) = &self.action else { return None };
        Some(human)
    }

    pub(crate) fn as_loop(&self) -> Option<&Loop> {
        let Action::Loop(looping) = &self.action else { return None };
        Some(looping)
    }

    pub(crate) fn is_human(&self) -> bool {
        self.as_human().is_some()
    }

    pub(crate) fn is_loop(&self) -> bool {
        self.as_loop().is_some()
    }

    /// Whether `key` is its `output_key`.
    pub(crate) fn writes(&self, key: &str) -> bool {
        self.output_key.as_deref() == Some(key)
    }

    /// Whether it names the `output_key` of `writer`.
    pub(crate) fn reads_output_of(&self, writer: &Self) -> bool {
        writer.output_key.as_ref().is_some_and(|key| self.reads.names(key))
    }

    /// A child workflow keeps its own time limit, unless its step sets one that is not the default.
    pub(crate) fn own_timeout_seconds(&self) -> Option<u32> {
        (self.timeout_seconds != DEFAULT_TIMEOUT_SECONDS).then_some(self.timeout_seconds)
    }
}
