//! A schedule as its callers see it. The times at which it is due are text in its own time zone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::ids::{RunId, ScheduleId};
use synapse_base::json::Object;
use synapse_triggers::schedules::{Firing, Outcome, Schedule};

use crate::pipeline::Time;

pub use synapse_triggers::schedules::{Missed as MissedRunPolicy, Overlap, TargetType, Timing as ScheduleTiming};

const NEXT_TIMES_SHOWN: usize = 3;

/// Names a schedule.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleRef {
    pub schedule_id: String,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ScheduleResult {
    pub id: ScheduleId,
    pub name: String,
    /// The id of the workflow or the agent that it runs.
    pub target_id: String,
    /// Only a schedule that is read has this, for the console.
    #[serde(skip)]
    pub target_name: String,
    pub enabled: bool,
    pub next_times: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub description: String,
    pub prompt: String,
    pub inputs: Object,
    /// run_immediately or skip.
    #[schemars(with = "String")]
    pub missed_run_policy: MissedRunPolicy,
    /// skip or allow.
    #[schemars(with = "String")]
    pub overlap: Overlap,
    #[serde(flatten)]
    pub timing: ScheduleTiming,
    /// orchestration or agent.
    #[schemars(with = "String")]
    pub target_type: TargetType,
    pub created_at: Time,
    pub last_run_at: Option<String>,
    pub next_run_at: Option<String>,
    pub created_by: String,
    /// The newest is first.
    pub recent_firings: Vec<FiringResult>,
}

/// One time at which a schedule was due. It has either a `run_id` or `skipped`.
#[derive(Clone, Serialize, JsonSchema)]
pub struct FiringResult {
    pub due_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// Why no run was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

impl FiringResult {
    fn new(firing: &Firing, timing: &ScheduleTiming) -> Self {
        let due_at = timing.local_time(firing.due_at);
        match &firing.outcome {
            Outcome::RunId(run_id) => Self { due_at, run_id: Some(run_id.clone()), skipped: None },
            Outcome::Skipped(reason) => Self { due_at, run_id: None, skipped: Some(reason.clone()) },
        }
    }
}

impl From<Schedule> for ScheduleResult {
    fn from(schedule: Schedule) -> Self {
        let settings = schedule.settings.0;
        let timing = &settings.timing;
        let upcoming = std::iter::successors(schedule.next_run_at, |last| timing.after(*last, *last).ok());
        let next_times: Vec<_> = upcoming.take(NEXT_TIMES_SHOWN).map(|time| timing.local_time(time)).collect();
        let recent_firings: Vec<_> =
            schedule.firings.0.iter().map(|firing| FiringResult::new(firing, timing)).collect();
        let last_run = recent_firings.iter().find(|firing| firing.run_id.is_some());
        Self {
            id: schedule.id,
            name: schedule.name,
            target_id: schedule.target_id,
            target_name: String::new(),
            enabled: schedule.next_run_at.is_some(),
            next_run_at: next_times.first().cloned(),
            next_times,
            warnings: Vec::new(),
            timing: settings.timing,
            description: settings.description,
            prompt: settings.prompt,
            inputs: settings.inputs,
            missed_run_policy: settings.missed_run_policy,
            overlap: settings.overlap,
            target_type: schedule.target_type,
            created_at: Time(schedule.created_at),
            last_run_at: last_run.map(|firing| firing.due_at.clone()),
            created_by: schedule.actor_name,
            recent_firings,
        }
    }
}
