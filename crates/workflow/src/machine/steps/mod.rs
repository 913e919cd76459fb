//! Runs steps. Each family of steps has a module, with a `begin_…` method for each type and a `resume_…` method for
//! each thing that such a step can wait for.
//!
//! This file picks the family by the step's type. `events` picks it by the purpose of a wait.

mod agent;
mod child;
mod code;
mod data;
mod files;
mod human;
mod knowledge;
mod loops;
mod model;
mod parallel;
mod routing;
mod stand_in;
mod tool;
mod wait;

pub use agent::{SEARCH_TOOL, offer_to_read_files};
pub(crate) use knowledge::INGEST_TOOL;
pub(crate) use tool::digest_of;
pub(super) use tool::{Approval, Doubt, ReportedOutcome};
pub use tool::{HAPPENED, OUTCOME_FIELD, TRY_AGAIN};

use super::burst::{Burst, StepResult};
use super::exit::Exit;
use super::finish::Finish;
use super::state::{Children, ThreadId};
use crate::format::{Action, Step};

impl<'c> Burst<'_, 'c> {
    /// Afterwards the step has finished, or its thread waits.
    pub(super) fn begin_step(&mut self, id: ThreadId) -> StepResult {
        let step = self.step(id);
        self.forget_earlier_answers(id, step);
        self.end_rewinds_before(id, step);
        if let Some(finished) = self.take_stand_in(id) {
            return finished;
        }
        self.check_prompt(id);
        match &step.action {
            Action::Llm(_) => self.begin_llm(id),
            Action::Agent(settings) => self.begin_agent(id, settings),
            Action::Evaluator(evaluator) => self.begin_evaluator(id, evaluator),
            Action::Human(human) => self.begin_human(id, human),
            Action::IfElse(if_else) => self.begin_if_else(id, if_else),
            Action::Switch(switch) => self.begin_switch(id, switch),
            Action::Loop(looping) => self.begin_loop(id, looping),
            Action::Parallel(branches) => self.begin_parallel(id, branches),
            Action::Merge(strategy) => self.begin_merge(id, *strategy),
            Action::Workflow(child) => self.begin_child(id, child),
            Action::Tool(tool) => self.begin_tool_step(id, tool),
            Action::Transform(_) => self.begin_transform(id),
            Action::Retrieve(retrieve) => self.begin_retrieve(id, retrieve),
            Action::Ingest(ingest) => self.begin_ingest(id, ingest),
            Action::ExtractJson => self.begin_extract_json(id),
            Action::Read(read) => self.begin_read(id, read),
            Action::Print(print) => self.begin_print(id, print),
            Action::Wait(sleep) => self.begin_wait(id, sleep),
            Action::WaitForEvent(wait) => self.begin_event_wait(id, wait),
            Action::End => self.finish(id, Finish { exit: Exit::End, ..Finish::default() }),
            Action::Unavailable => Err(format!("This server cannot run {} steps.", step.step_type.name())),
        }
    }

    /// Whether the step must wait until the run has room for one more call.
    pub(super) fn step_makes_a_call(&self, step: &'c Step) -> bool {
        match step.action {
            Action::Tool(_) | Action::Transform(_) | Action::Retrieve(_) | Action::Ingest(_) | Action::Read(_) => true,
            Action::Llm(_) | Action::Agent(_) | Action::Evaluator(_) => self.calls_a_provider(step),
            Action::Human(_)
            | Action::IfElse(_)
            | Action::Switch(_)
            | Action::Loop(_)
            | Action::Parallel(_)
            | Action::Merge(_)
            | Action::Workflow(_)
            | Action::ExtractJson
            | Action::Print(_)
            | Action::Wait(_)
            | Action::WaitForEvent(_)
            | Action::End
            | Action::Unavailable => false,
        }
    }

    /// Goes on with a thread whose children need attention.
    pub(super) fn resume_parent(&mut self, id: ThreadId, children: Children) -> StepResult {
        match children {
            Children::Loop(progress) => self.resume_loop(id, progress),
            Children::Branches(threads) => self.resume_parallel(id, threads),
            Children::Workflow(child) if self.run.thread(id).is_agent_loop() => {
                self.resume_orchestrating_member(id, child);
                Ok(())
            }
            Children::Workflow(child) => self.resume_child(id, child),
            Children::Agent(agent_loop) => self.resume_agent(id, agent_loop),
            Children::Assignments => self.resume_after_reports(id),
            Children::ToolCalls => unreachable!("the last tool call makes its parent ready, and does not wake it"),
        }
    }
}
