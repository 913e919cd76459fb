//! A loop's keys hold an earlier pass's values until they are written again. When an error or a deadline cuts steps
//! out of a pass, what they last wrote is about another item, so the rest of that pass does not see it.

use std::collections::BTreeSet;

use super::Run;
use super::thread::{Lane, Role, ThreadId};
use super::turn::Turn;

pub(super) const LAST_ERROR: &str = "last_error";

impl Run {
    pub(super) fn is_stale(&self, id: ThreadId, key: &str) -> bool {
        self.chain(id).any(|above| matches!(&self.thread(above).role, Role::Lane(lane) if lane.stale.contains(key)))
    }

    pub(super) fn mark_fresh(&mut self, id: ThreadId, key: &str) {
        self.for_each_pass(id, |lane, _| {
            lane.stale.remove(key);
            lane.fresh.insert(key.into());
        });
    }

    /// Shows the loop its keys again, and returns what its next pass must not see.
    pub(super) fn end_pass(&mut self, body: ThreadId) -> BTreeSet<String> {
        let Role::Lane(lane) = &mut self.thread_mut(body).role else { return BTreeSet::new() };
        lane.stale.retain(|key| key == LAST_ERROR);
        lane.stale.iter().chain(lane.fresh.get(LAST_ERROR)).cloned().collect()
    }

    /// For each loop around `id`: its body, and which pass that is on.
    fn for_each_pass(&mut self, id: ThreadId, mut change: impl FnMut(&mut Lane, u32)) {
        let passes: Vec<_> = self.chain(id).filter_map(|above| Some((above, self.pass_of(above)?))).collect();
        for (body, pass) in passes {
            if let Role::Lane(lane) = &mut self.thread_mut(body).role {
                change(lane, pass);
            }
        }
    }
}

impl Turn<'_, '_> {
    /// Hides what the steps of the thread's lane wrote in earlier passes.
    pub(super) fn hide_stale(&mut self, id: ThreadId) {
        let thread = self.run.thread(id);
        let (Role::Lane(lane), Some(parent)) = (&thread.role, thread.parent) else { return };
        let container = self.step(parent);
        let members = self.plan(id).deep_members(container, container.lanes()[lane.index]);
        // A step that reads its own key keeps a running total, which is meant to outlive a pass.
        let keys: Vec<_> = members
            .iter()
            .filter_map(|step| step.output_key.as_ref().filter(|key| !step.reads.keys.contains(*key)))
            .collect();
        self.run.for_each_pass(id, |lane, pass| {
            lane.stale.extend(keys.iter().copied().filter(|key| pass > 1 && !lane.fresh.contains(*key)).cloned());
        });
    }
}
