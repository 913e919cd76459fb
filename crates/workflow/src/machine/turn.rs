//! One turn of the machine: take in an event, then give each thread that has work a tick.

use synapse_base::limits::{MIB, RUN_CALLS_AT_ONCE, RUN_STEP_EXECUTIONS};
use synapse_base::words::quote;
use synapse_base::{Result, refuse};

use super::thread::{Activity, Attempt, Role, Thread, ThreadId, Waiting};
use super::{Context, Effect, Event, Halt, Outcome, ROOT, Run, Status, Ticket};
use crate::format::{Action, Step};
use crate::{CALLER_MODEL, Program};

/// A burst is bounded, so that a long run of pure steps is saved as it goes and can be cancelled.
const BURST_TICKS: usize = 256;
const BURST_BYTES: usize = 4 * MIB;

/// Why a step failed, for the person who must mend it.
pub(super) type StepResult<T = ()> = Result<T, String>;

pub(super) struct Turn<'r, 'c> {
    pub(super) run: &'r mut Run,
    pub(super) context: Context<'c>,
    pub(super) outcome: Outcome,
    pub(super) bytes_written: usize,
}

impl<'r, 'c> Turn<'r, 'c> {
    pub(super) fn new(run: &'r mut Run, context: Context<'c>) -> Self {
        Self { run, context, outcome: Outcome::default(), bytes_written: 0 }
    }

    pub(super) fn take(mut self, event: Event) -> Result<Outcome> {
        match event {
            Event::Continue => {}
            Event::Returned(ticket, returned) => self.take_returned(ticket, returned, false),
            Event::ServerFault(ticket, returned) => self.take_returned(ticket, returned, true),
            Event::Restored(ticket, restored_at) => self.take_restored(ticket, restored_at),
            Event::Answered { ticket, answer, by } => self.take_answer(ticket, answer, by)?,
            Event::Lost(ticket, why) => self.take_lost(ticket, &why),
            Event::Blocked(ticket, why) => self.take_barred(ticket, why),
            Event::Spent(usage) => self.take_spent(usage),
            Event::Due(ticket) => self.take_due(ticket),
            Event::Cancel => self.cancel()?,
            Event::Retry => self.retry()?,
        }
        let mut ticks = 0;
        while let Some(id) = self.next_with_work() {
            if ticks == BURST_TICKS || self.bytes_written > BURST_BYTES {
                self.outcome.has_more = true;
                break;
            }
            ticks += 1;
            self.tick(id);
        }
        self.outcome.under_way = self.under_way();
        self.outcome.unconfirmed_calls = self.unconfirmed_calls();
        Ok(self.outcome)
    }

    pub(super) fn plan(&self, id: ThreadId) -> &'c Program {
        &self.context.programs[&self.run.scope(id).workflow_id]
    }

    pub(super) fn step(&self, id: ThreadId) -> &'c Step {
        &self.plan(id).steps[&self.run.thread(id).step]
    }

    /// The name of the thread's workflow, unless that is the run's own.
    pub(super) fn child_name(&self, id: ThreadId) -> Option<String> {
        (self.run.scope_id(id) != ROOT).then(|| self.plan(id).name.clone())
    }

    pub(super) fn model_of(&self, step: &'c Step) -> &'c str {
        step.model.as_deref().unwrap_or(self.context.default_model)
    }

    pub(super) fn uses_caller(&self, step: &'c Step) -> bool {
        self.model_of(step).eq_ignore_ascii_case(CALLER_MODEL)
    }

    fn calls_a_model(&self, id: ThreadId) -> bool {
        match self.run.thread(id).role {
            Role::Talk(_) => !self.has_result(id),
            Role::Use(_) => false,
            Role::Workflow(_) | Role::Lane(_) => self.step(id).uses_model() && !self.uses_caller(self.step(id)),
        }
    }

    pub(super) fn holder_of(&self, waiting: Waiting) -> Option<ThreadId> {
        self.run.control.threads.iter().find(|(_, thread)| thread.waiting() == Some(waiting)).map(|(id, _)| *id)
    }

    /// Parks the thread under a new ticket.
    pub(super) fn wait(&mut self, id: ThreadId, waiting: fn(Ticket) -> Waiting) -> Ticket {
        self.run.control.last_ticket += 1;
        let ticket = self.run.control.last_ticket;
        self.run.thread_mut(id).activity = Activity::Waiting(waiting(ticket));
        ticket
    }

    pub(super) fn attempt(&mut self, id: ThreadId) -> &mut Attempt {
        let since = self.context.now;
        self.run.thread_mut(id).attempt.get_or_insert_with(|| Attempt { since, ..Attempt::default() })
    }

    fn next_with_work(&self) -> Option<ThreadId> {
        if self.run.control.halt.is_some() {
            return None;
        }
        let threads = &self.run.control.threads;
        let calling = || threads.iter().filter(|(_, thread)| thread.is_calling()).map(|(id, _)| *id);
        let calls = calling().count();
        let makes_a_call = |id: &ThreadId| {
            let step = self.step(*id);
            threads[id].is_an_agents()
                || matches!(
                    step.action,
                    Action::Transform { .. } | Action::Tool { .. } | Action::Retrieve(_) | Action::Ingest(_)
                )
                || (step.uses_model() && !self.uses_caller(step))
        };
        let mut with_work = threads.iter().filter(|(_, thread)| thread.has_work()).map(|(id, _)| *id);
        with_work.find(|id| match self.run.ancestry(*id).filter(|above| threads[above].has_caught()).last() {
            Some(catcher) => {
                catcher == *id && !calling().any(|caller| self.run.ancestry(caller).any(|above| above == catcher))
            }
            None => calls < RUN_CALLS_AT_ONCE || !makes_a_call(id),
        })
    }

    fn tick(&mut self, id: ThreadId) {
        let (step, thread) = (self.step(id), self.run.thread(id));
        if thread.has_caught() {
            return self.take_error_route(id);
        }
        let result = if thread.activity == Activity::Ready {
            match self.admit(id, step) {
                Ok(true) => match self.run.thread(id).role {
                    Role::Talk(_) => self.take_agents_turn(id),
                    Role::Use(_) => self.use_tool(id),
                    Role::Workflow(_) | Role::Lane(_) => self.execute(id, step),
                },
                Ok(false) => Ok(()),
                Err(limit) => return self.halt(id, limit),
            }
        } else {
            self.tend(id)
        };
        self.fail_on(id, result);
    }

    /// False if the thread went elsewhere. An error is a limit, which no retry or error route gets round.
    fn admit(&mut self, id: ThreadId, step: &'c Step) -> StepResult<bool> {
        if self.divert_if_exhausted(id, step)? {
            return Ok(false);
        }
        self.check_limits(id)?;
        self.run.control.executions += 1;
        self.attempt(id).input = self.input_of(id, step);
        Ok(true)
    }

    fn check_limits(&self, id: ThreadId) -> StepResult {
        let thread = self.run.thread(id);
        if self.run.control.executions >= RUN_STEP_EXECUTIONS {
            return Err(format!(
                "The run reached the limit of {RUN_STEP_EXECUTIONS} step executions. Split the work over runs."
            ));
        }
        // A member that is a workflow cannot be cut short and still report.
        if let Some(overspent) = self.overspent_above(id).filter(|_| !thread.is_an_agents()) {
            return Err(overspent);
        }
        let max_turns = self.plan(id).max_total_turns;
        if thread.scope().is_some_and(|scope| scope.turns >= max_turns) {
            return Err(format!(
                "The run reached its `max_total_turns` of {max_turns}. Raise it, or look for a cycle."
            ));
        }
        for above in self.run.ancestry(id) {
            let Thread { role: Role::Workflow(scope), parent, .. } = self.run.thread(above) else { continue };
            let plan = self.plan(above);
            let (seconds, setting) = match parent.and_then(|parent| self.step(parent).own_timeout_seconds()) {
                Some(seconds) => (u64::from(seconds), "the `timeout_seconds` of its step"),
                None => (u64::from(plan.timeout_minutes) * 60, "its `timeout_minutes`"),
            };
            if thread.busy_ms.saturating_sub(scope.busy_before_ms) > seconds * 1000 {
                return Err(format!("{} has worked for over {seconds} s. Raise {setting}.", quote(&plan.name)));
            }
            if let Some(limit) = plan.max_usd.filter(|limit| scope.usd > *limit) {
                let (name, spent) = (quote(&plan.name), scope.usd);
                return Err(format!(
                    "{name} has spent ${spent:.4} on models, past its cost limit of ${limit} (`max_run_usd`)."
                ));
            }
            if let Some(limit) = plan
                .max_credits
                .filter(|limit| scope.credits > synapse_base::money::Credits::ZERO && scope.credits >= *limit)
                && self.calls_a_model(id)
            {
                let name = quote(&plan.name);
                return Err(format!(
                    "{name} has spent its `max_run_credits` of {limit}. Raise that, and start a new run."
                ));
            }
        }
        Ok(())
    }

    /// Ends the questions and sleeps of `id` and the threads below it. They stay at their steps.
    pub(super) fn interrupt(&mut self, id: ThreadId) {
        for id in self.run.family(id) {
            match self.run.thread(id).waiting() {
                Some(Waiting::Question(ticket)) => {
                    self.outcome.effects.push(Effect::Withdraw(ticket));
                    self.stop_waiting(id, ticket);
                }
                Some(Waiting::Timer(ticket)) => self.stop_waiting(id, ticket),
                Some(Waiting::Call(_)) | None => {}
            }
        }
    }

    fn cancel(&mut self) -> Result<()> {
        match self.run.status() {
            Status::Running | Status::Paused | Status::Cancelled => {}
            over => refuse!(WrongStatus, "The run is already {}, so there is nothing to cancel.", over.name()),
        }
        self.record_all_unconfirmed(|_| true);
        self.interrupt(ROOT);
        for thread in self.run.control.threads.values_mut().filter(|thread| thread.waiting().is_some()) {
            thread.activity = Activity::Ready;
        }
        self.run.control.halt = Some(Halt::Cancelled);
        Ok(())
    }

    /// A retry starts the clock and the step counts afresh; money spent and step executions stay counted.
    fn retry(&mut self) -> Result<()> {
        match self.run.status() {
            Status::Failed | Status::Cancelled => {}
            other => {
                refuse!(WrongStatus, "The run is {}; only a failed or cancelled run can be retried.", other.name())
            }
        }
        if let Some(Halt::Failed { thread, .. }) = self.run.control.halt.take() {
            let thread = self.run.thread_mut(thread);
            thread.visits.values_mut().for_each(|count| *count = 0);
            if let Role::Talk(talk) = &mut thread.role {
                (talk.turns, talk.was_corrected) = (0, false);
            }
        }
        for thread in self.run.control.threads.values_mut() {
            thread.busy_ms = 0;
            if let Role::Workflow(scope) = &mut thread.role {
                (scope.turns, scope.busy_before_ms) = (0, 0);
            }
        }
        Ok(())
    }
}
