//! When a schedule runs, as arguments.

use schemars::JsonSchema;
use serde::Deserialize;
use synapse_base::{Result, refuse};
use synapse_triggers::schedules::Timing;

/// What is not given stays as it is.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct TimingArguments {
    /// Minute, hour, day, month, weekday: "0 9 * * MON".
    pub cron_expression: Option<String>,
    /// For cron, such as Europe/Oslo. Default: the server's.
    pub timezone: Option<String>,
    /// Instead of cron: every so many of interval_unit.
    pub interval_value: Option<u32>,
    /// minutes, hours or days.
    pub interval_unit: Option<String>,
    /// `cron` or `interval`. It is not advertised, because the other arguments imply it.
    #[schemars(skip)]
    pub schedule_type: Option<String>,
}

impl TimingArguments {
    /// Makes the timing that these arguments ask for. What they leave out is taken from `current`.
    pub(super) fn applied_to(&self, current: Option<&Timing>) -> Result<Timing> {
        let kept = current.map(Self::spelling_out).unwrap_or_default();
        let cron_expression = given(&self.cron_expression).or(given(&kept.cron_expression));
        let timezone = given(&self.timezone).or(given(&kept.timezone));
        let interval_value = self.interval_value.or(kept.interval_value);
        let interval_unit = given(&self.interval_unit).or(given(&kept.interval_unit));
        let schedule_type = self.named_type()?.or(given(&kept.schedule_type));
        match (schedule_type, cron_expression, interval_value.zip(interval_unit)) {
            (Some("cron"), Some(expression), _) => Timing::cron(expression, timezone),
            (Some("interval"), _, Some((value, unit))) => Timing::interval(value, unit),
            _ => refuse!(
                InvalidArguments,
                "Say when it runs: `cron_expression`, or `interval_value` and `interval_unit`."
            ),
        }
    }

    /// The type of schedule that the arguments name or imply, if they do.
    fn named_type(&self) -> Result<Option<&str>> {
        if let Some(schedule_type) = given(&self.schedule_type) {
            return Ok(Some(schedule_type));
        }
        let has_cron = given(&self.cron_expression).is_some();
        let has_interval = self.interval_value.is_some() || given(&self.interval_unit).is_some();
        if has_cron && has_interval {
            refuse!(InvalidArguments, "Give `cron_expression` or an interval, not both.");
        }
        Ok(if has_cron { Some("cron") } else { has_interval.then_some("interval") })
    }

    /// The arguments that would make `timing`.
    fn spelling_out(timing: &Timing) -> Self {
        match timing.clone() {
            Timing::Cron { cron_expression, timezone } => Self {
                schedule_type: Some("cron".into()),
                cron_expression: Some(cron_expression),
                timezone: Some(timezone),
                ..Self::default()
            },
            Timing::Interval { interval_value, interval_unit } => Self {
                schedule_type: Some("interval".into()),
                interval_value: Some(interval_value),
                interval_unit: Some(interval_unit.to_string()),
                ..Self::default()
            },
        }
    }
}

/// Treats blank text as not given.
pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}
