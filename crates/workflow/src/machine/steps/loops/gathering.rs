//! Keeps each result that the steps of a loop's body write.

use serde::Serialize;
use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::{JSON_DEPTH, LOOP_RESULTS_BYTES, MIB, RUN_STATE_BYTES};
use synapse_base::words::list;

use crate::format::Step;
use crate::format::steps::Loop;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::state::{LoopProgress, Position, Run, ThreadId};

/// A running total of this size is a list or a text that grows, and not a number.
const LARGE_TOTAL_BYTES: usize = 1024;
/// Results that no later step reads may fill this much of the limit. The rest is for those that are needed.
const UNREAD_RESULTS_BYTES: usize = LOOP_RESULTS_BYTES / 4 * 3;
/// No pass begins past the limit. Those that are under way may add this much, so that they can finish.
const MARGIN_BYTES: usize = LOOP_RESULTS_BYTES / 4;

/// An entry of the list that a step's key holds after the loop.
#[derive(Serialize)]
struct Entry<'v> {
    iteration: u32,
    agent: &'v str,
    result: &'v Value,
}

impl Run {
    /// `pass` is the number of the pass that wrote `value`.
    pub(crate) fn gather(&mut self, gatherer: ThreadId, position: Position, pass: u32, step: &Step, value: &Value) {
        let entry = Entry { iteration: pass, agent: &step.name, result: value };
        self.slots.results.put(gatherer, position, json::to_text(&entry));
    }
}

impl<'c> Burst<'_, 'c> {
    /// Returns the loop that `id` runs a pass of, if it does.
    pub(crate) fn loop_of_pass(&self, id: ThreadId) -> Option<&'c Loop> {
        self.run.thread(id).pass()?;
        self.step(self.run.parent_of(id)).as_loop()
    }

    pub(crate) fn check_can_be_gathered(&self, id: ThreadId, value: &Value) -> StepResult {
        if !self.run.is_loop_body(id) {
            return Ok(());
        }
        // In the loop's own result, it is inside an entry, a list and an object.
        if json::deeper_than(value, JSON_DEPTH - 3) {
            return Err(format!("In the loop's results it would nest deeper than the limit of {JSON_DEPTH} levels."));
        }
        if self.run.slots.bytes_of_loops() > LOOP_RESULTS_BYTES + MARGIN_BYTES {
            return self.run.slots.check_room_for_loops(0);
        }
        Ok(())
    }

    /// If `id` runs a loop's body, keeps what its step wrote under `key` for the lists that the loop leaves behind.
    pub(crate) fn gather_for_loop(&mut self, id: ThreadId, step: &Step, key: &str, value: &Value) {
        let Some(looping) = self.loop_of_pass(id) else { return };
        let Some(key_number) = self.program(id).number_of_key(key) else { return };
        let parent = self.run.parent_of(id);
        let Some(progress) = self.run.thread(parent).loop_progress() else { return };
        let Some(pass) = self.run.thread_mut(id).pass_mut() else { return };
        pass.results += 1;
        let number = pass.number;
        let mut position = Position::Result(key_number, number, pass.results);
        if looping.totals.contains(key) && self.keeps_only_the_latest(parent, key_number, value) {
            position = Position::Latest(key_number);
        } else if self.run.slots.bytes_of_loops() > UNREAD_RESULTS_BYTES && !looping.keys_read_later.contains(key) {
            self.run.control.overfull_loop = Some(self.step(parent).id.clone());
            return;
        }
        self.run.gather(progress.gatherer, position, number, step, value);
    }

    /// All the versions of a list that grows with each pass take the square of its size.
    fn keeps_only_the_latest(&mut self, loop_thread: ThreadId, key_number: u32, value: &Value) -> bool {
        let gatherer = self.run.loop_progress_mut(loop_thread).gatherer;
        if self.run.slots.results.has(gatherer, Position::Latest(key_number)) {
            return true;
        }
        let bytes = json::byte_size(value);
        if bytes < LARGE_TOTAL_BYTES {
            return false;
        }
        let progress = self.run.loop_progress_mut(loop_thread);
        progress.bytes_of_totals += bytes;
        progress.bytes_of_totals > RUN_STATE_BYTES
    }

    pub(super) fn warning_about_totals(&self, id: ThreadId, looping: &Loop, progress: LoopProgress) -> Option<String> {
        let is_cut = |key: &&String| {
            let number = self.program(id).number_of_key(key);
            number.is_some_and(|number| self.run.slots.results.has(progress.gatherer, Position::Latest(number)))
        };
        let keys: Vec<_> = looping.totals.iter().filter(is_cut).collect();
        let limit = RUN_STATE_BYTES / MIB;
        (!keys.is_empty())
            .then(|| format!("Only the last value of {} was kept, as all together pass {limit} MiB.", list(keys)))
    }

    /// Changes what the current pass of `body` last gathered under the state key `key`.
    pub(crate) fn correct_gathered(&mut self, body: ThreadId, key: &str, value: &Value) {
        let Some(progress) = self.run.thread(self.run.parent_of(body)).loop_progress() else { return };
        let Some(key_number) = self.program(body).number_of_key(key) else { return };
        let pass = self.run.pass_of(body).unwrap_or_default();
        let results = &mut self.run.slots.results;
        let position =
            results.last_in_pass(progress.gatherer, key_number, pass).unwrap_or(Position::Latest(key_number));
        if let Some(mut entry) = results.get(progress.gatherer, position)
            && entry["iteration"] == pass
        {
            entry["result"] = value.clone();
            results.put(progress.gatherer, position, json::to_text(&entry));
        }
    }
}
