//! Making, changing, listing and deleting schedules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::{Result, Timestamp, refuse};
use synapse_engine::schedules::{self, Missed, Schedule, Settings, Target, TargetType, Timing};

use super::chat_result::ChatOrRun;
use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};

const TIMES_SHOWN: usize = 3;
const SETTINGS_BYTES: usize = 16 * 1024;

#[derive(Deserialize, JsonSchema)]
struct Options {
    description: Option<String>,
    /// Each run's message.
    prompt: Option<String>,
    /// Each run's inputs.
    inputs: Option<Object>,
    /// Default true.
    enabled: Option<bool>,
    /// For times that passed while the server was down: run_immediately (once; the default) or skip.
    #[schemars(with = "Option<String>")]
    missed_run_policy: Option<Missed>,
    #[serde(flatten)]
    when: When,
    #[schemars(skip)]
    target_type: Option<TargetType>,
}

#[derive(Deserialize, JsonSchema)]
struct When {
    /// Minute, hour, day, month, weekday: "0 9 * * MON".
    cron_expression: Option<String>,
    /// For cron, such as Europe/Oslo. Default: the server's.
    timezone: Option<String>,
    /// Instead of cron: every so many of interval_unit.
    interval_value: Option<u32>,
    /// minutes, hours or days.
    interval_unit: Option<String>,
    #[schemars(skip)]
    schedule_type: Option<String>,
}

/// Fields of the format that say nothing which the others do not.
pub(super) const IMPLIED: &[&str] = &["target_type", "schedule_type"];

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

impl When {
    /// What is not given stays as it is in `current`.
    fn read(&self, current: Option<&Timing>) -> Result<Timing> {
        let kept = json!(current);
        let text = |field, name: &str| given(field).or(kept[name].as_str());
        let says_interval = self.interval_value.is_some() || given(&self.interval_unit).is_some();
        let kind = match (given(&self.schedule_type), given(&self.cron_expression), says_interval) {
            (Some(kind), ..) => kind,
            (None, Some(_), true) => refuse!(InvalidArguments, "Give `cron_expression` or an interval, not both."),
            (None, Some(_), false) => "cron",
            (None, None, true) => "interval",
            (None, None, false) => kept["schedule_type"].as_str().unwrap_or_default(),
        };
        let value = self.interval_value.or(kept["interval_value"].as_u64().map(|value| value as u32));
        match (
            kind,
            text(&self.cron_expression, "cron_expression"),
            value.zip(text(&self.interval_unit, "interval_unit")),
        ) {
            ("cron", Some(expression), _) => Timing::cron(expression, text(&self.timezone, "timezone")),
            ("interval", _, Some((value, unit))) => Timing::interval(value, unit),
            _ => refuse!(
                InvalidArguments,
                "Say when it runs: `cron_expression`, or `interval_value` and `interval_unit`."
            ),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Create {
    name: String,
    /// The workflow or agent to run, by id or exact name.
    target_id: String,
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Update {
    /// Its id or exact name.
    schedule_id: String,
    name: Option<String>,
    target_id: Option<String>,
    #[serde(flatten)]
    options: Options,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Shown {
    id: String,
    name: String,
    target_id: String,
    enabled: bool,
    next_times: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(flatten)]
    more: Object,
}

impl Shown {
    fn new(schedule: &Schedule, warnings: Vec<String>) -> Self {
        let timing = &schedule.settings.0.timing;
        let times = std::iter::successors(schedule.next_run_at, |last| timing.after(*last, *last).ok());
        let next_times: Vec<_> = times.take(TIMES_SHOWN).map(|time| timing.spell(time)).collect();
        let firing = |firing: &schedules::Firing| {
            let mut shown = json!(firing);
            shown["due_at"] = timing.spell(firing.due_at).into();
            shown
        };
        let mut more = json!(schedule.settings.0).as_object().cloned().unwrap_or_default();
        more.insert("target_type".into(), json!(schedule.target_type));
        more.insert("created_at".into(), schedule.created_at.to_string().into());
        let last_run = schedule.firings.0.iter().find(|firing| matches!(firing.outcome, schedules::Outcome::RunId(_)));
        more.insert("last_run_at".into(), last_run.map(|firing| timing.spell(firing.due_at)).into());
        more.insert("next_run_at".into(), next_times.first().cloned().into());
        more.insert("created_by".into(), schedule.actor_name.as_str().into());
        more.insert("recent_firings".into(), schedule.firings.0.iter().map(firing).collect());
        let (id, name, target_id) = (schedule.id.clone(), schedule.name.clone(), schedule.target_id.clone());
        Self { id, name, target_id, enabled: schedule.next_run_at.is_some(), next_times, warnings, more }
    }
}

pub(super) async fn create(call: Call, Create { name, target_id, mut options }: Create) -> Result<Change<Shown>> {
    let (description, prompt, inputs, missed_run_policy) = Default::default();
    let settings = Settings { description, prompt, inputs, missed_run_policy, timing: options.when.read(None)? };
    options.enabled.get_or_insert(true);
    let target = Target::get(call.store(), call.workspace(), options.target_type, &target_id).await?;
    let schedule = Schedule::new(name, target.key(), settings, &call.caller.actor);
    change(call, schedule, target, options).await
}

pub(super) async fn update(call: Call, update: Update) -> Result<Change<Shown>> {
    let mut schedule = schedules::get(call.store(), call.workspace(), &update.schedule_id).await?;
    schedule.name = given(&update.name).map_or(schedule.name, String::from);
    let target = match (given(&update.target_id), update.options.target_type) {
        (Some(reference), kind) => Target::get(call.store(), call.workspace(), kind, reference).await?,
        (None, kind) => {
            Target::get(call.store(), call.workspace(), kind.or(Some(schedule.target_type)), &schedule.target_id)
                .await?
        }
    };
    // Whoever says what a run is asked to do has started it, and so cannot be its `other_approver`.
    let before = &schedule.settings.0;
    let asks_for_something_else = target.key().1 != schedule.target_id
        || update.options.prompt.as_ref().is_some_and(|prompt| *prompt != before.prompt)
        || update.options.inputs.as_ref().is_some_and(|inputs| *inputs != before.inputs);
    if asks_for_something_else {
        schedule.hand_to(&call.caller.actor);
    }
    change(call, schedule, target, update.options).await
}

async fn change(call: Call, mut schedule: Schedule, target: Target, options: Options) -> Result<Change<Shown>> {
    let (before, now) = (schedule.settings.0, Timestamp::now());
    let timing = options.when.read(Some(&before.timing))?;
    let is_on = options.enabled.unwrap_or(schedule.next_run_at.is_some());
    let next = schedule.next_run_at.filter(|_| timing == before.timing).map_or_else(|| timing.after(now, now), Ok)?;
    ((schedule.target_type, schedule.target_id), schedule.next_run_at) = (target.key(), is_on.then_some(next));
    schedule.settings.0 = Settings {
        description: options.description.unwrap_or(before.description),
        prompt: options.prompt.unwrap_or(before.prompt),
        inputs: options.inputs.unwrap_or(before.inputs),
        missed_run_policy: options.missed_run_policy.unwrap_or(before.missed_run_policy),
        timing,
    };
    if json::byte_size(&schedule.settings.0) > SETTINGS_BYTES {
        refuse!(
            LimitExceeded,
            "A schedule is limited to {} KiB. Put long texts in its workflow or agent.",
            SETTINGS_BYTES / 1024
        );
    }
    // Nothing may keep a schedule from being turned off.
    let mut warnings = Vec::new();
    if is_on {
        warnings = call.engine.schedule_warnings(&call.caller.workspace, &target, &schedule.settings.0).await?;
    }
    Ok(Change::new(move |tx| async move {
        schedule.save(&tx, call.workspace()).await?;
        Ok((Shown::new(&schedule, warnings), described(&schedule)))
    }))
}

fn described(schedule: &Schedule) -> Value {
    json!({"type": "schedule", "id": schedule.id, "name": schedule.name})
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    schedules: Vec<Shown>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(call: Call, request: PageRequest) -> Result<Listing> {
    let rows = request.rows(50);
    let found = schedules::list(call.store(), call.workspace(), request.cursor().unwrap_or_default(), rows).await?;
    let (schedules, next_cursor) =
        page(rows, found.iter().map(|schedule| (schedule.name.clone(), Shown::new(schedule, Vec::new()))));
    Ok(Listing { schedules, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    /// Its id or exact name.
    schedule_id: String,
}

pub(super) async fn get(call: Call, Named { schedule_id }: Named) -> Result<Shown> {
    Ok(Shown::new(&schedules::get(call.store(), call.workspace(), &schedule_id).await?, Vec::new()))
}

pub(super) async fn run(call: Call, Named { schedule_id }: Named) -> Result<ChatOrRun> {
    let schedule = schedules::get(call.store(), call.workspace(), &schedule_id).await?;
    Ok(call.engine.fire_now(&call.caller, schedule).await?.into())
}

impl Deletable for Named {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let workspace = call.workspace().clone();
        let schedule = schedules::get(call.store(), &workspace, &self.schedule_id).await?;
        let target = described(&schedule);
        let change = Change::new(move |tx| async move {
            schedules::delete(&tx, &workspace, &schedule.id).await.map(|()| ((), described(&schedule)))
        });
        Ok(Deletion { will_delete: target.clone(), note: "Runs that it has started go on.", identity: target, change })
    }
}
