//! Divides a node's room among the jobs that wait, so that a busy workspace or destination cannot starve another.

use std::collections::HashMap;

use super::backlog::{Backlog, Head};
use super::destination::host_of;
use super::pace::{Micros, Pace};
use super::workload::{Load, Workload};
use crate::WorkspaceId;

const JOBS_PER_CLAIM: usize = 128;
/// Jobs are taken to weigh as much as their head, and at least this.
const SMALL_JOB_BYTES: usize = 4_096;

/// How much to claim of what waits behind one head.
pub(super) struct Share {
    pub(super) head: Head,
    pub(super) jobs: usize,
    pub(super) bytes: usize,
    pub(super) pace: Pace,
}

#[derive(Default)]
pub(super) struct Division {
    pub(super) shares: Vec<Share>,
    /// A job could start now, if this node had room for it.
    pub(super) lacks_room: bool,
    /// When a pause or a pace lets the next job be claimed.
    pub(super) next_turn: Option<Micros>,
}

/// A workspace, while the room is being divided.
struct Contender {
    id: WorkspaceId,
    load: Load,
    last_served: u64,
}

/// A head, while the room is being divided. The loads include what has just been given out.
struct Candidate {
    share: Share,
    /// Its place in the list of workspaces.
    workspace: usize,
    load: Load,
    limit: Load,
    most_jobs: usize,
}

impl Workload {
    /// Gives room for one job at a time to the workspace that has fewest, and there to the destination that has fewest.
    /// Among equals, the workspace that was served longest ago comes first.
    pub(super) fn divide(&mut self, backlog: Backlog, now: Micros) -> Division {
        self.note_backlog(&backlog, now);
        let next_starts: HashMap<_, _> =
            backlog.throttles.into_iter().map(|row| ((row.workspace, row.destination), row.not_before)).collect();
        let mut division = Division::default();
        let mut workspaces: Vec<Contender> = Vec::new();
        let mut candidates = Vec::new();
        for head in backlog.due {
            let own = &self.workspaces[&head.workspace];
            let host = own.hosts.get(host_of(&head.destination));
            let sharing = || own.waiting.iter().filter(|other| host_of(other) == host_of(&head.destination)).count();
            let slowed = host.filter(|host| host.is_slowed(now));
            let mut pace = slowed.map(|host| host.pace(sharing(), now)).unwrap_or_default();
            if let Some(per_second) = head.limits().per_second {
                let next_start = next_starts.get(&(head.workspace.clone(), head.destination.clone()));
                pace = pace.and(Pace::new(next_start.copied().unwrap_or_default(), per_second, now));
            }
            let turn = pace.claim_at().max(host.map_or(0, |host| host.paused_until));
            if turn > now {
                division.next_turn = Some(division.next_turn.map_or(turn, |next| next.min(turn)));
                continue;
            }
            if workspaces.last().is_none_or(|last| last.id != head.workspace) {
                workspaces.push(Contender { id: head.workspace.clone(), load: own.load, last_served: own.last_served });
            }
            candidates.push(Candidate {
                workspace: workspaces.len() - 1,
                load: own.load_of(&head.destination),
                limit: self.capacity.for_destination(&head.destination, head.limits()),
                most_jobs: pace.claimable(now),
                share: Share { head, jobs: 0, bytes: 0, pace },
            });
        }

        let mut total = self.total;
        for _ in 0..JOBS_PER_CLAIM {
            let with_room = candidates.iter_mut().filter(|candidate| {
                total.is_below(self.capacity.total())
                    && workspaces[candidate.workspace].load.is_below(self.capacity.for_a_workspace())
                    && candidate.load.is_below(candidate.limit)
                    && candidate.share.jobs < candidate.most_jobs
            });
            let rank = |candidate: &&mut Candidate| {
                let Contender { load, last_served, .. } = &workspaces[candidate.workspace];
                (load.jobs, *last_served, candidate.load.jobs)
            };
            let Some(next) = with_room.min_by_key(rank) else { break };
            let bytes = SMALL_JOB_BYTES.max(next.share.head.bytes as usize);
            next.share.jobs += 1;
            next.share.bytes += bytes;
            for load in [&mut total, &mut workspaces[next.workspace].load, &mut next.load] {
                load.add_job(bytes);
            }
        }
        division.lacks_room = candidates.iter().any(|candidate| candidate.share.jobs == 0);
        division.shares =
            candidates.into_iter().map(|candidate| candidate.share).filter(|share| share.jobs > 0).collect();
        division
    }

    /// Notes what waits and which hosts are paused, and forgets what is idle.
    fn note_backlog(&mut self, backlog: &Backlog, now: Micros) {
        self.has_looked = true;
        for own in self.workspaces.values_mut() {
            own.waiting.clear();
            own.destinations.retain(|_, load| load.jobs > 0);
            own.hosts.retain(|_, host| host.is_worth_keeping(now));
        }
        for head in &backlog.due {
            self.workspace_mut(&head.workspace).waiting.insert(head.destination.clone());
        }
        for pause in backlog.throttles.iter().filter(|row| host_of(&row.destination) == row.destination) {
            let host = self.workspace_mut(&pause.workspace).host_mut(&pause.destination);
            host.paused_until = host.paused_until.max(pause.not_before);
        }
        self.workspaces.retain(|_, own| own.load.jobs > 0 || !own.waiting.is_empty() || !own.hosts.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use synapse_base::Timestamp;
    use synapse_base::limits::MIB;

    use super::*;
    use crate::jobs::{Capacity, Job, NewJob};

    fn head(workspace: &WorkspaceId, destination: &str, bytes: usize) -> Head {
        Head {
            workspace: workspace.clone(),
            destination: destination.into(),
            limits: None,
            due_at: Timestamp(0),
            bytes: bytes as u32,
            hides_overdue: false,
        }
    }

    /// Begins what is given out, and returns those jobs.
    fn serve(workload: &mut Workload, heads: &[&Head]) -> Vec<Job> {
        let due = heads.iter().copied().cloned().collect();
        let mut jobs = Vec::new();
        for Share { head, jobs: count, .. } in
            workload.divide(Backlog { due, throttles: Vec::new(), time_to_next: None }, 0).shares
        {
            for _ in 0..count {
                let job = NewJob::new(&head.workspace, "", String::new()).as_claimed(1);
                jobs.push(Job { destination: head.destination.clone(), bytes: head.bytes, ..job });
            }
        }
        jobs.iter().for_each(|job| workload.begin(job, 0));
        jobs
    }

    #[test]
    fn one_workspace_leaves_room_for_another() {
        let mut workload = Workload::new(Capacity::of(8));
        let [busy, other] = [(); 2].map(|()| head(&WorkspaceId::generate(), "", 0));
        assert_eq!(serve(&mut workload, &[&busy]).len(), 6);
        assert_eq!(serve(&mut workload, &[&busy]).len(), 0);
        let served: Vec<_> = serve(&mut workload, &[&busy, &other]).into_iter().map(|job| job.workspace).collect();
        assert_eq!(served, [other.workspace.clone(), other.workspace]);
    }

    #[test]
    fn room_for_a_single_job_alternates_between_workspaces() {
        let mut workload = Workload::new(Capacity::of(1));
        let both = [(); 2].map(|()| head(&WorkspaceId::generate(), "", 0));
        for expected in both.iter().cycle().take(5) {
            let [job] = serve(&mut workload, &[&both[0], &both[1]]).try_into().unwrap();
            assert_eq!(job.workspace, expected.workspace);
            assert_eq!(serve(&mut workload, &[&both[0], &both[1]]).len(), 0);
            workload.end(&job);
        }
    }

    #[test]
    fn large_jobs_for_one_host_leave_room_for_the_other_hosts_of_their_workspace() {
        let mut workload = Workload::new(Capacity::of(1_000));
        let workspace = WorkspaceId::generate();
        let hung = head(&workspace, "hung.test", MIB);
        assert_eq!(serve(&mut workload, &[&hung]).len(), 32);
        let served = serve(&mut workload, &[&hung, &head(&workspace, "quick.test", MIB)]);
        assert_eq!(served.len(), 16);
        assert!(served.iter().all(|job| job.destination == "quick.test"));
    }
}
