//! Makes jobs of the work that a transition asks for. Where the node has room, the commit that saves a job also
//! starts it, with what is known of its run, so that nothing has to be read back.

use std::sync::Arc;

use synapse_accounts::Workspace;
use synapse_base::{Result, Timestamp, json};
use synapse_store::Tx;
use synapse_store::jobs::{NewJob, PARKED};

use crate::calls::CallingRun;
use crate::engine::Engine;
use crate::live::LiveRun;
use crate::places::Admission;
use crate::queues::Work;
use crate::{destinations, worker};

/// A job holds a call up to this size, because that costs less than to load its run.
const COPIED_CALL_BYTES: usize = 4_096;

pub(crate) struct Dispatch {
    engine: Arc<Engine>,
    run: CallingRun,
    jobs: Vec<(NewJob, Work)>,
}

impl Dispatch {
    pub(crate) fn new(engine: &Engine, live: &LiveRun) -> Self {
        let run = CallingRun { kind: live.kind, pins: live.pins.clone(), restored_at: live.restored_at };
        Self { engine: engine.shared(), run, jobs: Vec::new() }
    }

    pub(crate) fn add(&mut self, workspace: &Workspace, live: &LiveRun, work: Work) {
        let mut payload = json::to_text(&work);
        let bytes = payload.len();
        if let Work::Call(ticket, call) = &work
            && bytes > COPIED_CALL_BYTES
            && call.can_be_rebuilt()
        {
            payload = json::to_text(&Work::NamedCall(*ticket));
        }
        let mut job = NewJob::new(&workspace.id, &live.id, payload);
        job.bytes = bytes;
        if let Work::Call(_, call) = &work {
            job.destination = destinations::of_call(&self.engine, workspace, live, call);
        }
        self.jobs.push((job, work));
    }

    pub(crate) fn mark_as_restored(&mut self, restored_at: Timestamp) {
        self.run.restored_at = Some(restored_at);
    }

    pub(crate) async fn save(self, tx: &Tx, admission: Admission) -> Result<()> {
        for (mut job, work) in self.jobs {
            if admission == Admission::InLine {
                job.due_at = PARKED;
            }
            let engine = self.engine.clone();
            let run = self.run.clone();
            let perform = move |job| worker::perform_new(engine, job, work, run);
            self.engine.worker.enqueue(tx, job, Box::new(perform)).await?;
        }
        Ok(())
    }
}
