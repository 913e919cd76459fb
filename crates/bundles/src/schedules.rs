//! The schedules of a portable bundle. Whether one is on belongs to the install, so a bundle does not say.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_accounts::Caller;
use synapse_base::ids::{AgentId, ScheduleId, WorkflowId};
use synapse_base::json::{self, Object};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Error, Result, refuse};
use synapse_store::{Db, Tx, WorkspaceId};
use synapse_triggers::schedules::{self, Missed, Overlap, Schedule, Settings, TargetType, Timing};

use crate::import::IfExisting;
use crate::portable::is_empty;

/// Writes the schedules that start one of these workflows and agents.
pub(crate) async fn write_those_of(
    db: &Db,
    workspace: &WorkspaceId,
    workflows: &IndexMap<WorkflowId, Object>,
    agents: &IndexMap<AgentId, Object>,
) -> Result<Vec<Object>> {
    let mut found = Vec::new();
    for id in workflows.keys() {
        found.extend(schedules::of_target(db, workspace, TargetType::Orchestration, id).await?);
    }
    for id in agents.keys() {
        found.extend(schedules::of_target(db, workspace, TargetType::Agent, id).await?);
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    let mut all = Vec::new();
    for schedule in found {
        let (field, target) = match schedule.target_type {
            TargetType::Orchestration => ("workflow", workflows.get(schedule.target_id.as_str())),
            TargetType::Agent => ("agent", agents.get(schedule.target_id.as_str())),
        };
        let Some(target) = target else { continue };
        let mut written = Object::from_iter([("name".into(), schedule.name.into())]);
        written.insert(field.into(), target["name"].clone());
        if let Value::Object(settings) = json!(schedule.settings.0) {
            written.extend(settings.into_iter().filter(|(name, value)| name != "schedule_type" && !is_empty(value)));
        }
        all.push(written);
    }
    Ok(all)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    name: String,
    workflow: Option<String>,
    agent: Option<String>,
    description: String,
    prompt: String,
    inputs: Object,
    missed_run_policy: Missed,
    overlap: Overlap,
    cron_expression: Option<String>,
    timezone: Option<String>,
    interval_value: Option<u32>,
    interval_unit: Option<String>,
}

impl Written {
    fn read(mut fields: Object) -> Result<Self> {
        fields.retain(|_, value| !is_empty(value));
        if fields.contains_key("enabled") {
            refuse!(InvalidBundle => EnableSchedule, "`enabled` is not imported, so leave it out.");
        }
        // serde does not say which field it could not read, so each is tried alone first.
        for (name, value) in &fields {
            if let Err(why) = Self::deserialize(json!({name: value})) {
                refuse!(InvalidBundle, "{} cannot be read: {why}.", quote(name));
            }
        }
        Self::deserialize(fields).map_err(|why| Error::new(Code::InvalidBundle, format!("{why}.")))
    }

    fn timing(&self) -> Result<Timing> {
        match (&self.cron_expression, self.interval_value, &self.interval_unit) {
            (Some(expression), None, None) => Timing::cron(expression, self.timezone.as_deref()),
            (None, Some(value), Some(unit)) => Timing::interval(value, unit),
            _ => refuse!(InvalidBundle, "give either `cron_expression`, or `interval_value` and `interval_unit`."),
        }
    }
}

pub(crate) struct ArrivingSchedule {
    pub(crate) name: String,
    pub(crate) target_type: TargetType,
    /// The id or the name of what it starts.
    pub(crate) target: String,
    pub(crate) settings: Settings,
}

pub struct SavedSchedule {
    pub id: ScheduleId,
    pub name: String,
    pub is_on: bool,
}

impl ArrivingSchedule {
    pub(crate) fn read(fields: Object) -> Result<Self> {
        let written = Written::read(fields)?;
        let timing = written.timing()?;
        let Written { name, description, prompt, inputs, missed_run_policy, overlap, .. } = written;
        if let Some(fault) = name_fault(&name) {
            refuse!(InvalidBundle, "`name` {fault}.");
        }
        let (target_type, target) = match (written.workflow, written.agent) {
            (Some(workflow), None) => (TargetType::Orchestration, workflow),
            (None, Some(agent)) => (TargetType::Agent, agent),
            _ => refuse!(InvalidBundle, "say what it runs, with either `workflow` or `agent`."),
        };
        let settings = Settings { description, prompt, inputs, missed_run_policy, overlap, timing };
        settings.check_size()?;
        Ok(Self { name, target_type, target, settings })
    }

    /// A new schedule is off. One that is there already stays on or off, so that a deploy stops nothing.
    pub(crate) async fn save(self, tx: &Tx, caller: &Caller, if_existing: IfExisting) -> Result<Option<SavedSchedule>> {
        let workspace = &caller.workspace.id;
        let target = self.target_type.get(tx, workspace, &self.target).await?;
        let schedule = match schedules::find(tx, workspace, &self.name).await? {
            Some(_) if if_existing != IfExisting::Replace => return Ok(None),
            Some(stored)
                if stored.target_id == target.id()
                    && json::to_text(&stored.settings.0) == json::to_text(&self.settings) =>
            {
                return Ok(Some(stored.into()));
            }
            Some(mut stored) => {
                stored.change(&target, self.settings, &caller.actor)?;
                stored
            }
            None => Schedule::new(self.name, &target, self.settings, &caller.actor),
        };
        schedule.save(tx, workspace).await?;
        Ok(Some(schedule.into()))
    }
}

impl From<Schedule> for SavedSchedule {
    fn from(schedule: Schedule) -> Self {
        Self { id: schedule.id, name: schedule.name, is_on: schedule.next_run_at.is_some() }
    }
}
