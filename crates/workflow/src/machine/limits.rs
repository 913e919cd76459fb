//! Counts what a run uses, and checks it against the limits on steps, time and money.

use synapse_base::limits::{ITEM_STEP_EXECUTIONS, RUN_STEP_EXECUTIONS};
use synapse_base::money::Credits;
use synapse_base::words::quote;

use super::burst::{Burst, StepResult};
use super::protocol::Usage;
use super::state::{Frame, Pass, ROOT, ThreadId, ThreadKind};
use crate::format::steps::{Loop, Repeat};

const DEFAULT_TIMEOUT_SECONDS: u64 = 30 * 60;

/// A limit that keeps a thread from beginning its work.
pub(super) struct Limit {
    /// The thread whose work, with all that is below it, has used the limit up.
    pub(super) owner: ThreadId,
    pub(super) message: String,
    /// A retry of the run does not start the count again.
    pub(super) is_final: bool,
}

impl Limit {
    pub(super) fn until_a_retry(owner: ThreadId, message: String) -> Self {
        Self { owner, message, is_final: false }
    }

    fn for_good(owner: ThreadId, message: String) -> Self {
        Self { owner, message, is_final: true }
    }
}

impl Burst<'_, '_> {
    /// The usage counts for the run, the step and the call, and towards every cost limit above the thread.
    pub(super) fn count_usage(&mut self, id: ThreadId, usage: Usage) {
        self.run.control.usage += usage;
        *self.attempt(id).usage.get_or_insert_default() += usage;
        let step_owner = self.run.step_owner(id);
        if step_owner != id {
            *self.attempt(step_owner).usage.get_or_insert_default() += usage;
        }
        for above in self.run.ancestry(id).collect::<Vec<_>>() {
            self.count_towards_limits(above, usage);
        }
    }

    /// A cancel leaves no trace of which thread had called, so this usage counts only for the run as a whole.
    pub(super) fn count_usage_of_dropped_call(&mut self, usage: Usage) {
        self.run.control.usage += usage;
        self.count_towards_limits(ROOT, usage);
    }

    fn count_towards_limits(&mut self, id: ThreadId, usage: Usage) {
        match &mut self.run.thread_mut(id).kind {
            ThreadKind::Workflow(frame) => {
                frame.usd += usage.usd;
                frame.credits += usage.credits;
            }
            ThreadKind::Agent(agent_loop) => agent_loop.usd += usage.usd,
            ThreadKind::Lane(_) | ThreadKind::ToolCall(_) => {}
        }
    }

    /// Says which limit keeps the thread from beginning its work, if one does.
    pub(super) fn check_limits(&self, id: ThreadId) -> Result<(), Limit> {
        let thread = self.run.thread(id);
        self.check_executions(id)?;
        // A team's member that is a workflow cannot be cut short and still report, as an agent loop can.
        if !thread.belongs_to_an_agent()
            && let Some(overspent) = self.overspent_above(id)
        {
            return Err(Limit::for_good(ROOT, overspent));
        }
        let max_steps = self.program(id).max_steps_taken;
        if thread.frame().is_some_and(|frame| frame.steps >= max_steps) {
            let message =
                format!("The run reached its `max_total_turns` of {max_steps}. Raise it, or look for a cycle.");
            return Err(Limit::until_a_retry(id, message));
        }
        for above in self.run.ancestry(id) {
            if let Some(frame) = self.run.thread(above).frame() {
                let busy_ms = thread.busy_ms.saturating_sub(frame.busy_before_ms);
                self.check_time(above, busy_ms).map_err(|message| Limit::until_a_retry(above, message))?;
                self.check_money(id, frame).map_err(|message| Limit::for_good(above, message))?;
            }
        }
        Ok(())
    }

    /// The thread of the innermost item that `id` works on, and its pass.
    pub(super) fn item_around(&self, id: ThreadId) -> Option<(ThreadId, &Pass)> {
        let mut passes = self.run.ancestry(id).filter_map(|above| Some((above, self.run.thread(above).pass()?)));
        passes.find(|(_, pass)| pass.is_of_an_item())
    }

    pub(super) fn count_execution(&mut self, id: ThreadId) {
        let Some((item, _)) = self.item_around(id) else {
            self.run.control.executions += 1;
            return;
        };
        self.run.control.item_executions += 1;
        if let Some(pass) = self.run.thread_mut(item).pass_mut() {
            pass.executions += 1;
        }
    }

    fn check_executions(&self, id: ThreadId) -> Result<(), Limit> {
        let reached = |who: &str, limit: u32| format!("{who} reached the limit of {limit} step executions.");
        let (owner, message) = match self.item_around(id) {
            None if self.run.control.executions >= RUN_STEP_EXECUTIONS => {
                (ROOT, reached("The run", RUN_STEP_EXECUTIONS) + " Use a for-each, or split the work over runs.")
            }
            Some(_) if self.run.control.item_executions >= ITEM_STEP_EXECUTIONS => {
                (ROOT, reached("The run's items", ITEM_STEP_EXECUTIONS) + " Split the work over runs.")
            }
            Some((item, pass)) if pass.executions >= RUN_STEP_EXECUTIONS => {
                (item, reached("One item", RUN_STEP_EXECUTIONS) + " Look for a cycle.")
            }
            None | Some(_) => return Ok(()),
        };
        Err(Limit::for_good(owner, message))
    }

    /// Refuses a loop whose passes need more step executions than are left.
    pub(super) fn check_executions_for_loop(&self, id: ThreadId, looping: &Loop, items: u32) -> StepResult {
        let control = &self.run.control;
        let (passes, left, advice) = match looping.repeat {
            Repeat::Over(_) => {
                let left = ITEM_STEP_EXECUTIONS.saturating_sub(control.item_executions);
                (items, left, "Split the list over several runs.")
            }
            Repeat::Count(count) => {
                let used = self.item_around(id).map_or(control.executions, |(_, pass)| pass.executions);
                (count, RUN_STEP_EXECUTIONS.saturating_sub(used), "Use `loop_over`, whose items are counted apart.")
            }
            Repeat::While(_) => return Ok(()),
        };
        let needed = u64::from(passes) * u64::from(looping.certain_steps);
        if needed <= u64::from(left) {
            return Ok(());
        }
        Err(format!("{passes} passes need {needed} step executions and {left} are left, so none was begun. {advice}"))
    }

    /// The time limit in seconds that an author has set for the workflow on `frame_owner`, and the words for it.
    fn chosen_time_limit(&self, frame_owner: ThreadId) -> Option<(u64, &'static str)> {
        let parent = self.run.thread(frame_owner).parent;
        if let Some(seconds) = parent.and_then(|parent| self.step(parent).own_timeout_seconds()) {
            return Some((seconds.into(), "the `timeout_seconds` of its step"));
        }
        let minutes = self.program(frame_owner).timeout_minutes?;
        Some((u64::from(minutes) * 60, "its `timeout_minutes`"))
    }

    fn check_time(&self, frame_owner: ThreadId, busy_ms: u64) -> StepResult {
        let default = (DEFAULT_TIMEOUT_SECONDS, "its `timeout_minutes`");
        let (seconds, setting) = self.chosen_time_limit(frame_owner).unwrap_or(default);
        if busy_ms <= seconds * 1000 {
            return Ok(());
        }
        Err(format!("{} has worked for over {seconds} s. Raise {setting}.", quote(&self.program(frame_owner).name)))
    }

    /// The default time limit is there to stop a run that gets nowhere. One that has just ended an item is not that.
    pub(super) fn restart_default_time_limits(&mut self, item: ThreadId) {
        let busy_ms = self.run.thread(item).busy_ms;
        let has_the_default =
            |above: &ThreadId| self.run.thread(*above).frame().is_some() && self.chosen_time_limit(*above).is_none();
        for frame_owner in self.run.ancestry(item).filter(has_the_default).collect::<Vec<_>>() {
            if let ThreadKind::Workflow(frame) = &mut self.run.thread_mut(frame_owner).kind {
                frame.busy_before_ms = frame.busy_before_ms.max(busy_ms);
            }
        }
    }

    fn check_money(&self, id: ThreadId, frame: &Frame) -> StepResult {
        let program = &self.context.programs[&frame.workflow_id];
        if let Some(limit) = program.max_usd
            && frame.usd > limit
        {
            return Err(format!(
                "{} has spent ${:.4} on models, past its cost limit of ${limit} (`max_run_usd`).",
                quote(&program.name),
                frame.usd
            ));
        }
        // Nothing is charged without a plan, and then even a limit of zero stops nothing.
        if let Some(limit) = program.max_credits
            && frame.credits > Credits::ZERO
            && frame.credits >= limit
            && self.is_about_to_call_a_model(id)
        {
            return Err(format!(
                "{} has spent its `max_run_credits` of {limit}. Raise that, and start a new run.",
                quote(&program.name)
            ));
        }
        Ok(())
    }

    fn is_about_to_call_a_model(&self, id: ThreadId) -> bool {
        match self.run.thread(id).kind {
            ThreadKind::Agent(_) => !self.has_agent_result(id),
            ThreadKind::ToolCall(_) => false,
            ThreadKind::Workflow(_) | ThreadKind::Lane(_) => self.calls_a_provider(self.step(id)),
        }
    }
}
