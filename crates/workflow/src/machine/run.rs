//! What the engine can do with a run: start it, bring it an event, and ask how it stands.

use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, Timestamp};

use super::burst::Burst;
use super::context::{Context, Programs};
use super::protocol::{Event, Failure, Outcome, OutsideWaits, Status, Usage};
use super::state::{Control, Halt, Key, Persistence, ROOT, Run, Slots, Thread};
use crate::text::text_of;
use crate::{Program, keys};

const LONG_LOOP_BYTES: usize = 32 * 1024;

impl Run {
    pub const REPLY_IS_CUT: &str = "The reply was cut at the limit of tokens that the client set.";

    /// Returns a run that has done nothing yet. [`Event::Continue`] sets it going.
    pub fn new(workflow_id: &str, program: &Program, message: &str, inputs: Object) -> Result<Self> {
        let invalid = |why: String| Error::new(Code::InvalidArguments, why);
        program.check_spelling(&inputs).map_err(invalid)?;
        let mut control = Control { persistence: Persistence::of_new_run(program, &inputs), ..Control::default() };
        let state = program.state_schema.first_state(message, inputs).map_err(invalid)?;
        let mut slots = Slots::default();
        slots.put_object(ROOT, state).map_err(|why| Error::new(Code::LimitExceeded, why))?;
        control.threads.insert(ROOT, Thread::for_workflow(workflow_id, program, None, 0));
        Ok(Self { control, slots })
    }

    /// Takes in `event`, then runs steps until all threads wait or one burst has done enough work.
    /// After an error the run is as it was.
    pub fn apply(&mut self, event: Event, context: Context<'_>) -> Result<Outcome> {
        let mut burst = Burst::new(self, context);
        burst.take_event(event)?;
        burst.lock_keys_before_the_first_step();
        burst.run_threads();
        burst.unlock_keys_unless_at_work();
        burst.outcome.under_way = burst.under_way();
        burst.outcome.unconfirmed_calls = burst.unconfirmed_calls();
        Ok(burst.outcome)
    }

    pub fn status(&self) -> Status {
        match &self.control.halt {
            Some(Halt::Cancelled) => Status::Cancelled,
            // Even a run that has failed waits for the calls that are under way.
            _ if self.threads().any(Thread::is_calling) => Status::Running,
            Some(Halt::Failed { .. }) => Status::Failed,
            None if self.thread(ROOT).is_done() => Status::Completed,
            None if self.threads().any(Thread::has_work) => Status::Running,
            None if self.threads().any(Thread::is_asking) => Status::Paused,
            None => Status::Running,
        }
    }

    /// When the first sleeping step wakes, if the run has nothing to do until then but take answers.
    pub fn wakes_at(&self) -> Option<Timestamp> {
        if !self.is_idle() {
            return None;
        }
        self.threads().filter(|thread| thread.is_sleeping()).filter_map(Thread::until).min()
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.threads().any(|thread| thread.has_work() || thread.is_calling())
    }

    pub fn outside_waits(&self) -> Option<OutsideWaits> {
        let events = self.threads().filter(|thread| thread.awaits_an_event()).count();
        let is_for_keys = self.thread(ROOT).awaits_keys();
        (events > 0 || is_for_keys).then(|| OutsideWaits { events, is_for_keys, is_idle: self.is_idle() })
    }

    /// Why the result may lack something, although the run did not fail.
    pub fn warning(&self) -> Option<String> {
        let mut sentences = self.control.step_warnings.clone();
        if let Some(step_id) = &self.control.stopped_loop {
            sentences.push(format!(
                "The loop {} stopped at `loop_max_iterations` with its condition still true, so work may be left.",
                quote(step_id)
            ));
        }
        if let Some(step_id) = &self.control.overfull_loop {
            sentences.push(format!(
                "The results of the loop {} were too large to keep, so the lists that no later step reads lack their \
                 last entries. The run's history has every step.",
                quote(step_id)
            ));
        }
        for tally in self.control.tallies.iter().filter(|tally| tally.failed > 0) {
            sentences.push(format!(
                "In the loop {}, {} of {} items failed. The run's history has each error.",
                quote(&tally.step_id),
                tally.failed,
                tally.done + tally.failed + tally.left
            ));
        }
        if self.control.is_reply_cut {
            sentences.push(Self::REPLY_IS_CUT.into());
        }
        sentences.extend(self.warning_about_replaced_keys());
        sentences.extend(self.warning_about_unlisted_writes());
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    /// Whether the run is in a loop whose items and results are too large to load again for each answer or timer.
    pub fn is_in_a_long_loop(&self) -> bool {
        self.slots.bytes_of_loops() > LONG_LOOP_BYTES
            && !self.status().is_over()
            && self.threads().any(|thread| thread.loop_progress().is_some())
    }

    pub fn failure(&self) -> Option<&Failure> {
        let Some(Halt::Failed { failure, .. }) = &self.control.halt else { return None };
        (self.status() == Status::Failed).then_some(failure)
    }

    pub fn usage(&self) -> Usage {
        self.control.usage
    }

    /// The response of a completed run.
    pub fn response(&self, programs: &Programs) -> Option<String> {
        if self.status() != Status::Completed {
            return None;
        }
        let says_nothing = |result: &Value| result.is_null() || *result == false || *result == "";
        match self.result_of(ROOT, programs) {
            Some(result) if !says_nothing(&result) => Some(text_of(&result).into_owned()),
            _ if self.control.is_reply_cut => Some(String::new()),
            _ => Some("The workflow completed.".into()),
        }
    }

    /// The top workflow's state, without the machine's own keys.
    pub fn state(&self) -> Object {
        let shown = self.slots.state_keys(ROOT).filter(|key| !keys::is_internal(key));
        let value_of = |key| self.slots.read_once(ROOT, Key::State(key)).unwrap_or_default().into_owned();
        shown.map(|key| (key.to_owned(), value_of(key))).collect()
    }
}
