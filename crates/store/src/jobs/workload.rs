//! What a node is doing in one queue, counted in jobs and in bytes, and how much more it has room for.

use std::collections::{HashMap, HashSet};

use synapse_base::ids::JobId;
use synapse_base::limits::MIB;

use super::Job;
use super::destination::{Limits, host_of};
use super::pace::{Host, Micros};
use crate::WorkspaceId;

/// The jobs of one queue that a node has claimed may weigh this much together.
const BYTES: usize = 64 * MIB;

/// How many jobs of a queue a node runs at once. No workspace gets the last quarter of the jobs or the bytes, and no
/// destination more than half, so that a site that hangs holds up only its own calls.
pub struct Capacity {
    pub jobs: usize,
    /// The most jobs of one workspace for this host, where they have no limit of their own.
    pub per_host: Box<dyn Fn(&str) -> usize + Send>,
}

impl Capacity {
    pub fn of(jobs: usize) -> Self {
        Self { jobs, per_host: Box::new(|_| usize::MAX) }
    }

    pub(super) fn total(&self) -> Load {
        Load { jobs: self.jobs, bytes: BYTES }
    }

    pub(super) fn for_a_workspace(&self) -> Load {
        Load { jobs: self.jobs - self.jobs / 4, bytes: BYTES - BYTES / 4 }
    }

    pub(super) fn for_destination(&self, destination: &str, limits: Limits) -> Load {
        if destination.is_empty() {
            return self.for_a_workspace();
        }
        let jobs = limits.at_once.map_or_else(|| (self.per_host)(host_of(destination)), |at_once| at_once as usize);
        Load { jobs: jobs.min(self.half().jobs), ..self.half() }
    }

    fn half(&self) -> Load {
        Load { jobs: self.jobs.div_ceil(2), bytes: BYTES / 2 }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Load {
    pub(super) jobs: usize,
    pub(super) bytes: usize,
}

impl Load {
    /// One more job may pass the limit in bytes, because a large one would otherwise never find room.
    pub(super) fn is_below(self, limit: Self) -> bool {
        self.jobs < limit.jobs && self.bytes < limit.bytes
    }

    pub(super) fn add_job(&mut self, bytes: usize) {
        self.jobs += 1;
        self.bytes += bytes;
    }

    fn remove_job(&mut self, bytes: usize) {
        self.jobs -= 1;
        self.bytes -= bytes;
    }
}

#[derive(Default)]
pub(super) struct WorkspaceLoad {
    pub(super) load: Load,
    /// The value of [`Workload::jobs_begun`] when its last job began.
    pub(super) last_served: u64,
    pub(super) destinations: HashMap<String, Load>,
    pub(super) hosts: HashMap<String, Host>,
    /// The destinations whose jobs were waiting in the store at the last look.
    pub(super) waiting: HashSet<String>,
}

impl WorkspaceLoad {
    pub(super) fn load_of(&self, destination: &str) -> Load {
        self.destinations.get(destination).copied().unwrap_or_default()
    }

    pub(super) fn host_mut(&mut self, destination: &str) -> &mut Host {
        self.hosts.entry(host_of(destination).into()).or_default()
    }
}

/// One attempt at a job.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Attempt {
    job_id: JobId,
    number: u32,
}

impl Attempt {
    fn of(job: &Job) -> Self {
        Self { job_id: job.id.clone(), number: job.attempt }
    }
}

pub(super) struct Workload {
    pub(super) capacity: Capacity,
    pub(super) total: Load,
    pub(super) workspaces: HashMap<WorkspaceId, WorkspaceLoad>,
    /// Until the store was looked at, any destination may have jobs that wait, and any host a pause.
    pub(super) has_looked: bool,
    jobs_begun: u64,
    running: HashSet<Attempt>,
    /// While a claim is under way, this gathers the attempts that end, because its result may still list them.
    ended_during_claim: Option<HashSet<Attempt>>,
}

impl Workload {
    pub(super) fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            total: Load::default(),
            workspaces: HashMap::new(),
            has_looked: false,
            jobs_begun: 0,
            running: HashSet::new(),
            ended_during_claim: None,
        }
    }

    /// Whether a new job may start without being weighed against others. That is so while the queue is less than half
    /// full, and nothing is ahead of it.
    pub(super) fn has_room_to_spare(&self, workspace: &WorkspaceId, destination: &str, now: Micros) -> bool {
        if !self.has_looked || !self.total.is_below(self.capacity.half()) {
            return false;
        }
        self.workspaces.get(workspace).is_none_or(|own| {
            own.load_of(destination).is_below(self.capacity.for_destination(destination, Limits::default()))
                && !own.waiting.contains(destination)
                && !own.hosts.get(destination).is_some_and(|host| host.is_slowed(now))
        })
    }

    pub(super) fn begin(&mut self, job: &Job, starts_at: Micros) {
        let bytes = job.bytes as usize;
        self.jobs_begun += 1;
        self.total.add_job(bytes);
        self.running.insert(Attempt::of(job));
        let own = self.workspace_mut(&job.workspace);
        own.load.add_job(bytes);
        own.destinations.entry(job.destination.clone()).or_default().add_job(bytes);
        own.host_mut(&job.destination).note_start(starts_at);
        self.workspace_mut(&job.workspace).last_served = self.jobs_begun;
    }

    pub(super) fn end(&mut self, job: &Job) {
        let bytes = job.bytes as usize;
        self.total.remove_job(bytes);
        let own = self.workspace_mut(&job.workspace);
        own.load.remove_job(bytes);
        if let Some(load) = own.destinations.get_mut(&job.destination) {
            load.remove_job(bytes);
        }
        let attempt = Attempt::of(job);
        self.running.remove(&attempt);
        if let Some(ended) = &mut self.ended_during_claim {
            ended.insert(attempt);
        }
    }

    pub(super) fn workspace_mut(&mut self, workspace: &WorkspaceId) -> &mut WorkspaceLoad {
        self.workspaces.entry(workspace.clone()).or_default()
    }

    pub(super) fn begin_claim(&mut self) {
        self.ended_during_claim = Some(HashSet::new());
    }

    /// Returns a test of whether a job that the claim returned is new to this node.
    pub(super) fn end_claim(&mut self) -> impl Fn(&Job) -> bool {
        let ended = self.ended_during_claim.take().unwrap_or_default();
        let running = &self.running;
        move |job| {
            let attempt = Attempt::of(job);
            !running.contains(&attempt) && !ended.contains(&attempt)
        }
    }
}
