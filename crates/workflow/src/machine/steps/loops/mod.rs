//! The `loop` step: how it begins and ends.
//!
//! Its passes run one after another on one thread (`in_turn`), or side by side with a thread each (`concurrent`).
//! `gathering` keeps what they write, `items` counts how they end, and `lists` leaves the results in the state.

mod concurrent;
mod gathering;
mod in_turn;
mod items;
mod lists;

use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::LOOP_ITEMS;

use crate::condition::Condition;
use crate::format::steps::{Loop, Repeat};
use crate::keys::{LOOP_ITERATION, LOOP_TOTAL};
use crate::machine::burst::{Burst, StepResult};
use crate::machine::finish::Finish;
use crate::machine::state::{Activity, Children, Key, List, LoopProgress, Pass, PassKind, Thread, ThreadId};

impl<'c> Burst<'_, 'c> {
    /// What is known not to fit a limit is refused here, before any pass has had an effect.
    pub(super) fn begin_loop(&mut self, id: ThreadId, looping: &Loop) -> StepResult {
        self.run.check_room_for_threads(1)?;
        let items = match &looping.repeat {
            Repeat::Over(list) => Some(self.items_of(id, list)?),
            Repeat::While(_) | Repeat::Count(_) => None,
        };
        let item_count = items.as_ref().map_or(0, Vec::len) as u32;
        self.check_executions_for_loop(id, looping, item_count)?;
        self.keep_values_before_loop(id, looping)?;

        // The body starts as done, so that the first pass begins in the same way as every other.
        let kind = if looping.is_for_each() { PassKind::Item } else { PassKind::Round };
        let mut body = self.thread_for_pass(id, looping, Pass { kind, ..Pass::default() });
        body.activity = Activity::Done;
        let body = self.run.spawn(body);
        let mut progress = LoopProgress { body, gatherer: self.run.new_owner(), ..LoopProgress::default() };
        if let Some(items) = items {
            self.run.slots.put(body, Key::LoopItems, items);
            self.count_items(id, &mut progress, item_count);
        }
        self.run.wait_for_children(id, Children::Loop(progress));
        self.run.wake(id);
        Ok(())
    }

    fn items_of(&self, id: ThreadId, list: &Condition) -> StepResult<Vec<Value>> {
        let value = list.value(&self.view(id)).map_err(|raised| format!("`loop_over` raised {raised}"))?;
        let Value::Array(items) = value else {
            return Err(format!("`loop_over` must give a list, but gave {}.", json::kind(&value)));
        };
        if items.len() > LOOP_ITEMS {
            return Err(format!(
                "{} items are past the limit of {LOOP_ITEMS}, so none was begun. Split the list over several runs.",
                items.len()
            ));
        }
        self.run.slots.check_room_for_loops(json::byte_size(&items))?;
        Ok(items)
    }

    /// The loop has just begun, or a pass has ended.
    pub(super) fn resume_loop(&mut self, id: ThreadId, progress: LoopProgress) -> StepResult {
        let looping = self.step(id).as_loop().expect("only a loop step has a body");
        if looping.is_concurrent() {
            self.resume_concurrent_loop(id, looping, progress)
        } else {
            self.resume_loop_in_turn(id, looping, progress)
        }
    }

    fn thread_for_pass(&self, id: ThreadId, looping: &Loop, pass: Pass) -> Thread {
        let thread = self.run.thread(id);
        Thread {
            concurrent_pass: thread.concurrent_pass,
            ..Thread::for_pass(id, pass, &looping.body[0], thread.busy_ms)
        }
    }

    /// A while loop does not know how many passes it will make.
    fn total_passes(&self, looping: &Loop, body: ThreadId) -> Option<u32> {
        match looping.repeat {
            Repeat::Over(_) => Some(self.run.slots.get(body, Key::LoopItems)?.as_array()?.len() as u32),
            Repeat::Count(count) => Some(count),
            Repeat::While(_) => None,
        }
    }

    /// Gives `pass` the keys that say where in the loop the next pass is.
    fn put_position(&mut self, pass: ThreadId, looping: &Loop, progress: LoopProgress) {
        let total = self.total_passes(looping, progress.body);
        self.run.slots.put(pass, Key::State(&looping.index_key), progress.passes);
        self.run.slots.put(pass, Key::State(LOOP_ITERATION), progress.passes + 1);
        self.run.slots.put(pass, Key::State(LOOP_TOTAL), total);
    }

    /// Gives `pass` the item of the next pass, if the loop has items.
    fn put_item(&mut self, pass: ThreadId, looping: &Loop, progress: LoopProgress) {
        let items = self.run.slots.get(progress.body, Key::LoopItems);
        if let Some(item) = items.and_then(|items| items.get(progress.passes as usize)).cloned() {
            self.run.slots.put(pass, Key::State(&looping.item_key), item);
        }
    }

    /// Whether the loop ends with the pass that `pass` has just run.
    fn is_last_pass(&self, pass: ThreadId, looping: &Loop) -> StepResult<bool> {
        let thread = self.run.thread(pass);
        // An item that failed may lack the values that the condition reads.
        let has_finished = thread.pass().is_some_and(|pass| pass.number > 0 && !pass.has_failed);
        let breaks = match &looping.break_if {
            Some(test) if has_finished => self.holds_between_passes(pass, test, "loop_break_condition")?,
            _ => false,
        };
        Ok(breaks || thread.ending)
    }

    fn holds_between_passes(&self, body: ThreadId, test: &Condition, field: &str) -> StepResult<bool> {
        test.holds(&self.view_between_passes(body)).map_err(|raised| format!("`{field}` raised {raised}"))
    }

    fn finish_loop(&mut self, id: ThreadId, looping: &'c Loop, warning: Option<String>) -> StepResult {
        let step = self.step(id);
        let progress = *self.run.loop_progress_mut(id);
        let warning = warning.or_else(|| self.warning_about_totals(id, looping, progress));
        self.take_over_last_key(id, progress);
        let result = self.list_for_the_state(progress.gatherer, List::ByStep);
        self.finish_with_content(id, result, Finish { warning, ..Finish::default() })?;
        self.close_loop(id, looping, progress, step.output_key.as_deref());
        self.run.remove_child(id, progress.body);
        Ok(())
    }

    /// A loop that an error cuts short leaves its lists too, so that the handler knows what was done.
    pub(crate) fn abandon_loop(&mut self, id: ThreadId) {
        if let Some(progress) = self.run.thread(id).loop_progress()
            && let Some(looping) = self.step(id).as_loop()
        {
            self.take_over_last_key(id, progress);
            self.close_loop(id, looping, progress, None);
        }
    }

    /// `own_key` holds the loop's own result, which no list may replace.
    fn close_loop(&mut self, id: ThreadId, looping: &'c Loop, progress: LoopProgress, own_key: Option<&str>) {
        if looping.is_concurrent() {
            self.take_over_values(id, progress, own_key);
        }
        self.publish_lists(id, looping, progress, own_key);
        self.note_keys_left_by_loop(id, looping);
        self.uncount_items_left(progress);
        self.run.slots.results.drop_unless_used(progress.gatherer);
    }
}
