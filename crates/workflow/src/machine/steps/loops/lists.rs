//! Leaves what a loop has gathered in the state.

use std::collections::BTreeSet;

use crate::format::steps::Loop;
use crate::keys;
use crate::machine::burst::Burst;
use crate::machine::state::{Content, Gathered, Key, List, LoopProgress, ThreadId};

/// Results up to this size become plain values, and their rows are deleted. Larger ones are not copied.
const SMALL_RESULTS_BYTES: usize = 256 * 1024;

impl<'c> Burst<'_, 'c> {
    pub(super) fn list_for_the_state(&self, gatherer: ThreadId, list: List) -> Content {
        let slots = &self.run.slots;
        let gathered = Gathered { owner: gatherer, list };
        let bytes = slots.results.bytes_owned_by(gatherer);
        // The second half is for the brackets, the commas and the names of steps.
        if bytes <= SMALL_RESULTS_BYTES && slots.check_room(2 * bytes).is_ok() {
            return Content::Value(slots.results.build(gathered).into());
        }
        Content::Gathered(gathered)
    }

    pub(super) fn publish_lists(
        &mut self,
        id: ThreadId,
        looping: &'c Loop,
        progress: LoopProgress,
        own_key: Option<&str>,
    ) {
        let program = self.program(id);
        let mut keys: BTreeSet<_> = looping.collected_keys.iter().map(String::as_str).collect();
        let written = self.run.slots.results.keys(progress.gatherer);
        keys.extend(written.into_iter().filter_map(|number| program.key_with_number(number)));
        for key in keys {
            if Some(key) != own_key
                && let Some(number) = program.number_of_key(key)
            {
                self.leave_in_the_state(id, key, self.list_for_the_state(progress.gatherer, List::OfKey(number)));
            }
        }
        if let Some(key) = looping.errors_key() {
            self.leave_in_the_state(id, key, self.list_for_the_state(progress.gatherer, List::Errors));
        }
    }

    pub(super) fn leave_in_the_state(&mut self, id: ThreadId, key: &str, content: Content) {
        if keys::is_per_branch(key) {
            self.write_content_per_branch(id, key, &content);
            return;
        }
        self.run.slots.put_content(self.run.scope_owner(id), Key::State(key), content);
        self.run.mark_fresh(id, key);
    }
}
