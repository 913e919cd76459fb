//! Counts what a run uses, and checks it against the limits on steps, time and money.

use synapse_base::limits::RUN_STEP_EXECUTIONS;
use synapse_base::money::Credits;
use synapse_base::words::quote;

use super::protocol::Usage;
use super::state::{Frame, ROOT, ThreadId, ThreadKind};
use super::transition::{StepResult, Transition};

impl Transition<'_, '_> {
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
    pub(super) fn check_limits(&self, id: ThreadId) -> StepResult {
        let thread = self.run.thread(id);
        if self.run.control.executions >= RUN_STEP_EXECUTIONS {
            return Err(format!(
                "The run reached the limit of {RUN_STEP_EXECUTIONS} step executions. Split the work over runs."
            ));
        }
        // A team's member that is a workflow cannot be cut short and still report, as an agent loop can.
        if !thread.belongs_to_an_agent()
            && let Some(overspent) = self.overspent_above(id)
        {
            return Err(overspent);
        }
        let max_steps = self.program(id).max_steps_taken;
        if thread.frame().is_some_and(|frame| frame.steps >= max_steps) {
            return Err(format!(
                "The run reached its `max_total_turns` of {max_steps}. Raise it, or look for a cycle."
            ));
        }
        for above in self.run.ancestry(id) {
            if let Some(frame) = self.run.thread(above).frame() {
                self.check_time(above, thread.busy_ms.saturating_sub(frame.busy_before_ms))?;
                self.check_money(id, frame)?;
            }
        }
        Ok(())
    }

    fn check_time(&self, frame_owner: ThreadId, busy_ms: u64) -> StepResult {
        let program = self.program(frame_owner);
        let parent = self.run.thread(frame_owner).parent;
        let set_by_step = parent.and_then(|parent| self.step(parent).own_timeout_seconds());
        let seconds = set_by_step.map_or(u64::from(program.timeout_minutes) * 60, u64::from);
        if busy_ms <= seconds * 1000 {
            return Ok(());
        }
        let setting = if set_by_step.is_some() { "the `timeout_seconds` of its step" } else { "its `timeout_minutes`" };
        Err(format!("{} has worked for over {seconds} s. Raise {setting}.", quote(&program.name)))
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
