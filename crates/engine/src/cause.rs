//! Why an event comes to a run. The commit that saves the event also saves what its cause needs.

use std::sync::Arc;

use serde::Serialize;
use synapse_accounts::credits::Charge;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Caller, audit};
use synapse_base::ids::{JobId, RunId};
use synapse_base::{Error, Result};
use synapse_store::Tx;
use synapse_store::jobs::Job;

use crate::repair::RepairRequest;

#[derive(Clone)]
pub(crate) enum Cause {
    /// The jobs end in the same commit, and their model calls are paid for. If a job is no longer this attempt's, its
    /// event is dropped and its charge stands.
    Jobs(Vec<EndedJob>),
    /// A job that is gone reports what it had spent.
    DroppedJob,
    Caller(Box<CallerAction>),
}

#[derive(Clone)]
pub(crate) struct EndedJob {
    pub(crate) job: Job,
    pub(crate) charge: Option<Charge>,
}

impl Cause {
    pub(crate) fn job(job: &Job, charge: Option<Charge>) -> Self {
        Self::Jobs(vec![EndedJob { job: job.clone(), charge }])
    }
}

/// What someone did to a run.
#[derive(Clone)]
pub(crate) struct CallerAction {
    pub(crate) caller: Caller,
    /// The audit log has the action under this name.
    name: &'static str,
    pub(crate) target: AuditTarget,
    /// An answer that is a yes has a digest, by which a repeat of it is recognised.
    pub(crate) yes_digest: Option<String>,
    /// The caller answers in the place of a model.
    pub(crate) is_a_models_reply: bool,
    /// A cancel has told the machine that the calls of these jobs have not left. Its commit must make sure of that.
    pub(crate) unbegun_jobs: Vec<JobId>,
    /// A retry that changes the run has this.
    pub(crate) repair: Option<Arc<RepairRequest>>,
}

#[derive(Clone, Serialize)]
#[serde(tag = "type", rename = "run")]
pub(crate) struct AuditTarget {
    id: RunId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) question_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approved: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) new_versions: Vec<String>,
    /// The log outlives the run, so it has only the keys. The run's history has their values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) corrected_keys: Vec<String>,
}

impl CallerAction {
    pub(crate) fn new(caller: &Caller, name: &'static str, run_id: &RunId) -> Box<Self> {
        let target = AuditTarget {
            id: run_id.clone(),
            name: None,
            question_id: None,
            approved: None,
            new_versions: Vec::new(),
            corrected_keys: Vec::new(),
        };
        Box::new(Self {
            caller: caller.clone(),
            name,
            target,
            yes_digest: None,
            is_a_models_reply: false,
            unbegun_jobs: Vec::new(),
            repair: None,
        })
    }

    /// An answer or a retry sets a run going, so it counts toward the plan's limit on starts.
    pub(crate) async fn count_as_a_start(&self, tx: &Tx) -> Result<()> {
        if let Some(meter) = Meter::of_starts(&self.caller.workspace, || self.caller.sender()) {
            meter.count(tx).await?;
        }
        Ok(())
    }

    pub(crate) async fn audit(&self, tx: &Tx, approved: Option<bool>) -> Result<()> {
        let target = serde_json::to_value(AuditTarget { approved, ..self.target.clone() }).map_err(Error::internal)?;
        audit::record(tx, &self.caller.workspace.id, &self.caller, self.name, target).await
    }
}
