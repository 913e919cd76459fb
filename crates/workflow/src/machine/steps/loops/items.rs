//! How the items of a for-each end: the run counts them, and with `on_item_error` it goes on past those that fail.

use serde::Deserialize;
use serde_json::json;
use synapse_base::json;
use synapse_base::words::shorten;

use crate::format::steps::OnItemError;
use crate::machine::burst::Burst;
use crate::machine::protocol::{FailedItem, Failure, Status, Tally};
use crate::machine::state::{Key, LoopProgress, Position, ROOT, Run, Thread, ThreadId};

/// The tallies are part of every commit, so they are kept few and short. `state.loop_errors` has all the errors.
const MOST_TALLIES: usize = 20;
const LISTED_FAILURES: usize = 20;
const LISTED_FAILURES_WHILE_RUNNING: usize = 5;
const LISTED_MESSAGE_CHARS: usize = 300;

impl Run {
    /// How far each for-each has come, in the order in which they began.
    pub fn progress(&self) -> Vec<Tally> {
        let mut tallies = self.control.tallies.clone();
        for (position, tally) in tallies.iter_mut().enumerate() {
            let listed = self.slots.get(ROOT, Key::FailedItems(position)).into_iter().flat_map(json::items);
            tally.failed_items = listed.filter_map(|item| FailedItem::deserialize(item).ok()).collect();
        }
        if self.control.halt.is_some() {
            for (position, item) in self.threads().filter_map(|thread| self.stopping_item(thread)) {
                let tally = &mut tallies[position];
                tally.left = tally.left.saturating_sub(1);
                tally.failed += 1;
                tally.failed_items.push(item.clone());
            }
        }
        for tally in tallies.iter_mut().filter(|tally| !tally.failed_items.is_empty()) {
            let most = if self.status() == Status::Running { LISTED_FAILURES_WHILE_RUNNING } else { LISTED_FAILURES };
            tally.failed_items.truncate(most);
            tally.failed_items.sort_by_key(|item| item.index);
        }
        tallies
    }

    /// If the thread runs an item whose failure has stopped its loop, returns the position of its tally and the failure.
    fn stopping_item<'t>(&self, pass: &'t Thread) -> Option<(usize, &'t FailedItem)> {
        let item = pass.failed_item.as_deref()?;
        Some((self.thread(pass.parent?).loop_progress()?.tally?, item))
    }

    /// Returns the position of the step's tally, if the run has room for it.
    pub(crate) fn add_to_tally(&mut self, step_id: &str, workflow: Option<String>, items: u32) -> Option<usize> {
        let tallies = &mut self.control.tallies;
        let known = tallies.iter().position(|tally| tally.step_id == step_id && tally.workflow == workflow);
        let position = known.unwrap_or(tallies.len());
        if position == MOST_TALLIES {
            return None;
        }
        if known.is_none() {
            tallies.push(Tally { step_id: step_id.into(), workflow, ..Tally::default() });
        }
        tallies[position].left += items;
        Some(position)
    }
}

impl Burst<'_, '_> {
    pub(super) fn count_items(&mut self, id: ThreadId, progress: &mut LoopProgress, items: u32) {
        progress.items_left = items;
        progress.tally = self.run.add_to_tally(&self.step(id).id, self.child_name(id), items);
    }

    /// A loop that has stopped early will never begin the rest of its items.
    pub(super) fn uncount_items_left(&mut self, progress: LoopProgress) {
        if let Some(position) = progress.tally {
            self.run.control.tallies[position].left -= progress.items_left;
        }
    }

    /// Ends the thread's work. If that was an item, it is counted.
    pub(crate) fn end_thread(&mut self, id: ThreadId) {
        self.run.make_done(id);
        let Some(&pass) = self.run.thread(id).pass().filter(|pass| pass.is_of_an_item()) else { return };
        self.restart_default_time_limits(id);
        let progress = self.run.loop_progress_mut(self.run.parent_of(id));
        progress.items_left -= 1;
        let Some(position) = progress.tally else { return };
        let tally = &mut self.run.control.tallies[position];
        tally.left -= 1;
        if pass.has_failed {
            tally.failed += 1;
        } else {
            tally.done += 1;
        }
    }

    /// Whether the thread runs an item whose loop goes on if it fails.
    pub(crate) fn may_fail_alone(&self, id: ThreadId) -> bool {
        self.loop_of_pass(id).is_some_and(|looping| looping.on_item_error == OnItemError::Continue)
    }

    /// Keeps the error of the item that `id` runs, and ends its pass.
    pub(crate) fn end_failed_item(&mut self, id: ThreadId, failure: Failure) {
        let number = self.run.pass_of(id).unwrap_or_default();
        let progress = *self.run.loop_progress_mut(self.run.parent_of(id));
        let item = FailedItem { index: number - 1, step_id: failure.step_id, message: failure.message };
        self.run.slots.results.put(progress.gatherer, Position::Error(number), json::to_text(&item));
        if let Some(position) = progress.tally {
            self.list_in_tally(position, item);
        }
        self.end_thread(id);
    }

    /// Notes the failure of the thread `failed` on each item that it is in, below `catcher` if it has one.
    pub(crate) fn note_failed_items(&mut self, failed: ThreadId, catcher: Option<ThreadId>, failure: &Failure) {
        for id in self.run.ancestry(failed).take_while(|above| Some(*above) != catcher).collect::<Vec<_>>() {
            let Some(&pass) = self.run.thread(id).pass().filter(|pass| pass.is_of_an_item()) else { continue };
            let message = shorten(&failure.message, LISTED_MESSAGE_CHARS);
            let item = FailedItem { index: pass.number - 1, step_id: failure.step_id.clone(), message };
            self.run.thread_mut(id).failed_item.get_or_insert(item.into());
        }
    }

    /// An error route gives up the thread's work. If that is an item which has failed, it is counted for good.
    pub(crate) fn count_abandoned_item(&mut self, id: ThreadId) {
        if let Some((position, item)) = self.run.stopping_item(self.run.thread(id)) {
            let item = item.clone();
            self.run.thread_mut(id).failed_item = None;
            self.list_in_tally(position, item);
            self.run.control.tallies[position].failed += 1;
        }
    }

    fn list_in_tally(&mut self, position: usize, item: FailedItem) {
        if self.run.control.tallies[position].failed as usize >= LISTED_FAILURES {
            return;
        }
        let slot = Key::FailedItems(position);
        let mut listed: Vec<_> = self.run.slots.get(ROOT, slot).into_iter().flat_map(json::items).cloned().collect();
        listed.push(json!(FailedItem { message: shorten(&item.message, LISTED_MESSAGE_CHARS), ..item }));
        self.run.slots.put(ROOT, slot, listed);
    }
}
