//! Divides a queue's places among workspaces, so that a busy one cannot starve another.

use std::collections::HashMap;

use crate::WorkspaceId;

const JOBS_A_CLAIM: usize = 128;

pub(super) struct Shares {
    places: usize,
    busy: HashMap<WorkspaceId, Busy>,
    given: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Busy {
    jobs: usize,
    last_served: u64,
}

impl Shares {
    pub(super) fn new(places: usize) -> Self {
        Self { places, busy: HashMap::new(), given: 0 }
    }

    /// How many jobs to claim for each. A place goes to whoever has fewest, and a quarter is kept from any one alone.
    pub(super) fn divide(&mut self, due: &[WorkspaceId]) -> Vec<(WorkspaceId, u32)> {
        self.busy.retain(|workspace, busy| busy.jobs > 0 || due.contains(workspace));
        let free = self.places - self.busy.values().map(|busy| busy.jobs).sum::<usize>();
        let most = self.places - self.places / 4;
        let mut shares: Vec<_> = due.iter().map(|id| (self.busy.get(id).copied().unwrap_or_default(), id, 0)).collect();
        for _ in 0..free.min(JOBS_A_CLAIM) {
            let neediest = shares.iter_mut().filter(|(busy, ..)| busy.jobs < most).min_by_key(|(busy, ..)| *busy);
            let Some((busy, _, share)) = neediest else { break };
            (busy.jobs, *share) = (busy.jobs + 1, *share + 1);
        }
        shares.into_iter().filter(|(.., share)| *share > 0).map(|(_, id, share)| (id.clone(), share)).collect()
    }

    pub(super) fn begun(&mut self, workspace: &WorkspaceId) {
        self.given += 1;
        let busy = self.busy.entry(workspace.clone()).or_default();
        *busy = Busy { jobs: busy.jobs + 1, last_served: self.given };
    }

    pub(super) fn ended(&mut self, workspace: WorkspaceId) {
        self.busy.entry(workspace).and_modify(|busy| busy.jobs -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_workspace_leaves_room_for_another() {
        let (mut shares, both) = (Shares::new(8), [WorkspaceId::generate(), WorkspaceId::generate()]);
        assert_eq!(shares.divide(&both[..1]), [(both[0].clone(), 6)]);
        (0..6).for_each(|_| shares.begun(&both[0]));
        assert_eq!(shares.divide(&both[..1]), []);
        assert_eq!(shares.divide(&both), [(both[1].clone(), 2)]);
    }

    #[test]
    fn a_single_place_is_taken_in_turns() {
        let (mut shares, both) = (Shares::new(1), [WorkspaceId::generate(), WorkspaceId::generate()]);
        for expected in both.iter().cycle().take(5) {
            assert_eq!(shares.divide(&both), [(expected.clone(), 1)]);
            shares.begun(expected);
            assert_eq!(shares.divide(&both), []);
            shares.ended(expected.clone());
        }
    }
}
