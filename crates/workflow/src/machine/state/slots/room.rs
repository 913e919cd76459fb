//! How much a run may hold.
//!
//! A step asks before it changes anything, so that one which fails can be tried again as it was.

use synapse_base::limits::{CONCURRENT_STATE_BYTES, LOOP_RESULTS_BYTES, MIB, RUN_STATE_BYTES};

use super::Slots;
use crate::machine::state::Key;

impl Slots {
    pub(super) fn total_for(&mut self, name: &str) -> &mut usize {
        if Key::grows_with_loops(name) { &mut self.loop_bytes } else { &mut self.state_bytes }
    }

    pub(crate) fn total_bytes(&self) -> usize {
        self.state_bytes + self.bytes_of_loops()
    }

    pub(crate) fn check_room(&self, added: usize) -> Result<(), String> {
        self.check_room_to_replace(added, 0)
    }

    pub(crate) fn check_room_to_replace(&self, added: usize, freed: usize) -> Result<(), String> {
        // Each concurrent pass brings room of its own, so that an item which fits alone also fits beside others.
        let limit = (RUN_STATE_BYTES * (1 + self.concurrent_passes)).min(CONCURRENT_STATE_BYTES);
        if added <= freed || self.state_bytes + added - freed <= limit {
            return Ok(());
        }
        let advice = if limit == CONCURRENT_STATE_BYTES { "lower `concurrency`" } else { "split the work" };
        Err(format!("The run's state would pass the limit of {} MiB. Keep less in it, or {advice}.", limit / MIB))
    }

    /// The size of the items and the results of all the run's loops.
    pub(crate) fn bytes_of_loops(&self) -> usize {
        self.loop_bytes + self.results.bytes()
    }

    pub(crate) fn check_room_for_loops(&self, added: usize) -> Result<(), String> {
        if self.bytes_of_loops() + added <= LOOP_RESULTS_BYTES {
            return Ok(());
        }
        Err(format!(
            "The items and results of the run's loops would pass the limit of {} MiB. Keep less of each item, or \
             split the list over several runs.",
            LOOP_RESULTS_BYTES / MIB
        ))
    }
}
