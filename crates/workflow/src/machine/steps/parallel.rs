//! The `parallel` step. Each branch gets a thread once the branches whose keys it reads are done.

use crate::format::Action;
use crate::format::steps::Branch;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::finish::Finish;
use crate::machine::state::{Children, Thread, ThreadId};

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Pending,
    Running,
    Done,
}

impl Burst<'_, '_> {
    pub(super) fn begin_parallel(&mut self, id: ThreadId, branches: &[Branch]) -> StepResult {
        self.run.wait_for_children(id, Children::Branches(vec![None; branches.len()]));
        self.run.wake(id);
        Ok(())
    }

    /// Starts the branches that can start now, or finishes the step if all are done.
    pub(super) fn resume_parallel(&mut self, id: ThreadId, mut threads: Vec<Option<ThreadId>>) -> StepResult {
        let Action::Parallel(branches) = &self.step(id).action else { unreachable!("only a parallel has branches") };
        let stages: Vec<_> = threads.iter().map(|thread| self.stage_of(*thread)).collect();
        if stages.iter().all(|stage| *stage == Stage::Done) {
            for branch in threads.into_iter().flatten() {
                self.hand_up_missed_in_lane(branch);
                self.run.remove_child(id, branch);
            }
            return self.finish(id, Finish::default());
        }
        let starting = branches_to_start(branches, &stages);
        self.run.check_room_for_threads(starting.len())?;
        // A branch that starts now may have waited for any branch that is done, so it takes over the longest time.
        let done = threads.iter().flatten().map(|branch| self.run.thread(*branch)).filter(|branch| branch.is_done());
        let busy_ms = done.map(|branch| branch.busy_ms).fold(self.run.thread(id).busy_ms, u64::max);
        for index in starting {
            threads[index] = Some(self.run.spawn(Thread::for_lane(id, index, &branches[index].steps[0], busy_ms)));
        }
        self.run.wait_for_children(id, Children::Branches(threads));
        Ok(())
    }

    fn stage_of(&self, branch: Option<ThreadId>) -> Stage {
        match branch {
            None => Stage::Pending,
            Some(id) if self.run.thread(id).is_done() => Stage::Done,
            Some(_) => Stage::Running,
        }
    }
}

/// Returns the positions of the branches to start. At least one branch is not done.
fn branches_to_start(branches: &[Branch], stages: &[Stage]) -> Vec<usize> {
    let pending: Vec<_> = (0..branches.len()).filter(|index| stages[*index] == Stage::Pending).collect();
    let has_its_keys = |index: &usize| branches[*index].after.iter().all(|writer| stages[*writer] == Stage::Done);
    let ready: Vec<_> =
        pending.iter().copied().filter(|index| has_its_keys(index) && !branches[*index].reads_any_key).collect();
    if !ready.is_empty() || stages.contains(&Stage::Running) {
        return ready;
    }
    // The branches that are left may read anything, or wait for each other. They run one at a time, as listed.
    vec![pending.iter().copied().find(has_its_keys).unwrap_or(pending[0])]
}
