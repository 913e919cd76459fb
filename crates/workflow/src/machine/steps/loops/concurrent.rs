//! A for-each that works on several items at once. Each pass has a thread, which owns all that its steps write.
//!
//! Afterwards the state is as if the items had been taken in turn. So a key that the loop does not gather, such as one
//! of a branch in its body, gets the value of the last item that wrote it. The loop's body keeps those values meanwhile.

use serde_json::Value;
use synapse_base::limits::{RUN_PASSES_AT_ONCE, RUN_STATE_BYTES};

use crate::format::steps::Loop;
use crate::keys::{LOOP_ITERATION, LOOP_TOTAL};
use crate::machine::burst::{Burst, StepResult};
use crate::machine::state::{Children, Key, LoopProgress, Pass, PassKind, ThreadId};

/// While the state has less room than this, the passes that are under way must end before more begin.
const ROOM_FOR_A_PASS_BYTES: usize = RUN_STATE_BYTES / 2;

impl<'c> Burst<'_, 'c> {
    /// Removes the passes that have ended, and begins others in their place.
    pub(super) fn resume_concurrent_loop(
        &mut self,
        id: ThreadId,
        looping: &'c Loop,
        progress: LoopProgress,
    ) -> StepResult {
        let mut under_way = 0;
        for pass in self.run.concurrent_passes_of(id) {
            if self.run.thread(pass).is_done() {
                self.remove_pass(id, looping, pass)?;
            } else {
                under_way += 1;
            }
        }
        let total = self.total_passes(looping, progress.body).unwrap_or_default();
        let mut progress = *self.run.loop_progress_mut(id);
        let has_more = |progress: &LoopProgress| progress.passes < total && !progress.is_stopping;
        if under_way == 0 {
            if !has_more(&progress) {
                return self.finish_loop(id, looping, None);
            }
            self.run.slots.check_room_for_loops(0)?;
        }
        // A loop always gets one pass. Without that, loops inside other loops could wait for each other for ever.
        while has_more(&progress) && under_way < looping.concurrency && (under_way == 0 || self.has_room_for_a_pass()) {
            self.begin_concurrent_pass(id, looping, progress);
            progress.passes += 1;
            under_way += 1;
        }
        self.run.wait_for_children(id, Children::Loop(progress));
        Ok(())
    }

    fn has_room_for_a_pass(&self) -> bool {
        self.run.concurrent_passes() < RUN_PASSES_AT_ONCE
            && self.run.slots.check_room_for_loops(0).is_ok()
            && self.run.slots.check_room(ROOM_FOR_A_PASS_BYTES).is_ok()
    }

    fn begin_concurrent_pass(&mut self, id: ThreadId, looping: &Loop, progress: LoopProgress) {
        let pass = Pass { number: progress.passes + 1, kind: PassKind::ConcurrentItem, ..Pass::default() };
        let pass = self.run.spawn(self.thread_for_pass(id, looping, pass));
        self.put_position(pass, looping, progress);
        self.put_item(pass, looping, progress);
    }

    fn remove_pass(&mut self, id: ThreadId, looping: &Loop, pass: ThreadId) -> StepResult {
        let is_last = self.is_last_pass(pass, looping)?;
        let progress = self.run.loop_progress_mut(id);
        progress.is_stopping |= is_last;
        let body = progress.body;
        self.hand_up_missed_in_lane(pass);
        self.keep_values_of_pass(looping, pass, body);
        self.run.remove_child(id, pass);
        Ok(())
    }

    fn keep_values_of_pass(&mut self, looping: &Loop, pass: ThreadId, body: ThreadId) {
        let number = self.run.pass_of(pass).unwrap_or_default();
        let own_keys = [looping.item_key.as_str(), looping.index_key.as_str(), LOOP_ITERATION, LOOP_TOTAL];
        let is_left_behind = |key: &&str| !own_keys.contains(key) && !looping.collected_keys.contains(*key);
        let keys: Vec<_> = self.run.slots.state_keys(pass).filter(is_left_behind).map(String::from).collect();
        for key in &keys {
            if self.is_last_to_write(body, Key::WrittenInPass(key), number)
                && let Some(content) = self.run.slots.content(pass, Key::State(key)).cloned()
            {
                self.run.slots.put_content(body, Key::State(key), content);
            }
        }
        if let Some(last_key) = self.run.thread_mut(pass).last_key.take()
            && self.is_last_to_write(body, Key::LastKeyPass, number)
        {
            self.run.thread_mut(body).last_key = Some(last_key);
        }
    }

    /// The slot has the highest number of a pass that has written something. Notes `number` if that is higher.
    fn is_last_to_write(&mut self, body: ThreadId, slot: Key<'_>, number: u32) -> bool {
        let highest = self.run.slots.get(body, slot).and_then(Value::as_u64).unwrap_or_default();
        if u64::from(number) < highest {
            return false;
        }
        self.run.slots.put(body, slot, number);
        true
    }

    pub(super) fn take_over_last_key(&mut self, id: ThreadId, progress: LoopProgress) {
        if let Some(last_key) = self.run.thread(progress.body).last_key.clone() {
            self.run.scope_mut(id).last_key = Some(last_key);
        }
    }

    pub(super) fn take_over_values(&mut self, id: ThreadId, progress: LoopProgress, own_key: Option<&str>) {
        let keys = self.run.slots.state_keys(progress.body).filter(|key| Some(*key) != own_key);
        for key in keys.map(String::from).collect::<Vec<_>>() {
            if let Some(content) = self.run.slots.content(progress.body, Key::State(&key)).cloned() {
                self.leave_in_the_state(id, &key, content);
            }
        }
    }
}
