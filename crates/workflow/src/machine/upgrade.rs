//! Brings a run that an earlier version saved up to date, as it is loaded.

use super::Run;
use super::missed_approvals::MissedApprovals;
use super::thread::{Lane, Role};
use crate::format::carried::DECISION_PREFIXES;

impl Run {
    pub(super) fn upgrade_from_snapshot_1(&mut self) {
        for digest in std::mem::take(&mut self.control.given_up) {
            self.note_unsure_write(&digest);
        }
        let mut decisions = Vec::new();
        for (&id, thread) in &mut self.control.threads {
            if let (Role::Lane(Lane { barrier: Some((approval, _)), .. }), Some(refusal)) =
                (&thread.role, &thread.refusal)
            {
                thread.missed_approvals = MissedApprovals::refused_at(approval, &refusal.sentence);
            }
            for step_id in thread.visits.keys() {
                decisions.extend(DECISION_PREFIXES.map(|prefix| (id, format!("{prefix}{step_id}"))));
            }
        }
        // It did not note which choices the current pass of a loop had made.
        for (id, key) in decisions {
            if self.slots.get(self.scope_id(id), &key).is_some() {
                self.mark_fresh(id, &key);
            }
        }
    }
}
