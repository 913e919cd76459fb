//! Divides a queue's places among workspaces, so that a busy one cannot starve another.

use std::collections::HashMap;

use crate::WorkspaceId;

const JOBS_PER_CLAIM: usize = 128;

pub(super) struct Shares {
    places: usize,
    loads: HashMap<WorkspaceId, Load>,
    /// How many jobs have begun so far. It serves as the clock for [`Load::last_served`].
    jobs_begun: u64,
}

/// The least load is served first: the one with the fewest jobs and, among equals, the one served longest ago.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    jobs: usize,
    last_served: u64,
}

/// How many jobs to claim for one workspace.
#[derive(Debug, PartialEq)]
pub(super) struct Share {
    pub(super) workspace: WorkspaceId,
    pub(super) jobs: u32,
}

/// A workspace with due jobs, while the free places are being divided.
struct Candidate<'a> {
    workspace: &'a WorkspaceId,
    /// This includes the places that it has just been given.
    load: Load,
    given: u32,
}

impl Shares {
    pub(super) fn new(places: usize) -> Self {
        Self { places, loads: HashMap::new(), jobs_begun: 0 }
    }

    /// Gives each free place to the workspace that has fewest. No workspace gets the last quarter of all places.
    pub(super) fn divide(&mut self, due: &[WorkspaceId]) -> Vec<Share> {
        self.loads.retain(|workspace, load| load.jobs > 0 || due.contains(workspace));
        let taken: usize = self.loads.values().map(|load| load.jobs).sum();
        let free = self.places - taken;
        let most_for_one = self.places - self.places / 4;

        let load_of = |workspace| self.loads.get(workspace).copied().unwrap_or_default();
        let mut candidates: Vec<_> =
            due.iter().map(|workspace| Candidate { workspace, load: load_of(workspace), given: 0 }).collect();
        for _ in 0..free.min(JOBS_PER_CLAIM) {
            let with_room = candidates.iter_mut().filter(|candidate| candidate.load.jobs < most_for_one);
            let Some(least_loaded) = with_room.min_by_key(|candidate| candidate.load) else { break };
            least_loaded.load.jobs += 1;
            least_loaded.given += 1;
        }
        let served = candidates.into_iter().filter(|candidate| candidate.given > 0);
        served.map(|candidate| Share { workspace: candidate.workspace.clone(), jobs: candidate.given }).collect()
    }

    pub(super) fn begun(&mut self, workspace: &WorkspaceId) {
        self.jobs_begun += 1;
        let load = self.loads.entry(workspace.clone()).or_default();
        load.jobs += 1;
        load.last_served = self.jobs_begun;
    }

    pub(super) fn ended(&mut self, workspace: WorkspaceId) {
        self.loads.entry(workspace).and_modify(|load| load.jobs -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_workspace_leaves_room_for_another() {
        let mut shares = Shares::new(8);
        let both = [WorkspaceId::generate(), WorkspaceId::generate()];
        assert_eq!(shares.divide(&both[..1]), [Share { workspace: both[0].clone(), jobs: 6 }]);
        (0..6).for_each(|_| shares.begun(&both[0]));
        assert_eq!(shares.divide(&both[..1]), []);
        assert_eq!(shares.divide(&both), [Share { workspace: both[1].clone(), jobs: 2 }]);
    }

    #[test]
    fn a_single_place_alternates_between_workspaces() {
        let mut shares = Shares::new(1);
        let both = [WorkspaceId::generate(), WorkspaceId::generate()];
        for expected in both.iter().cycle().take(5) {
            assert_eq!(shares.divide(&both), [Share { workspace: expected.clone(), jobs: 1 }]);
            shares.begun(expected);
            assert_eq!(shares.divide(&both), []);
            shares.ended(expected.clone());
        }
    }
}
