//! When a schedule fires.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::limits::SCHEDULE_INTERVAL;
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, Timestamp, refuse};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "schedule_type", rename_all = "snake_case")]
pub enum Timing {
    Cron { cron_expression: String, timezone: String },
    Interval { interval_value: u32, interval_unit: Unit },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Minutes,
    Hours,
    Days,
}

impl Timing {
    /// With no `timezone`, the server's is fixed now, so that moving the server does not move the schedule.
    pub fn cron(expression: &str, timezone: Option<&str>) -> Result<Self> {
        let zone = match timezone {
            Some(name) => zone(name)?,
            None => TimeZone::system(),
        };
        let name = match zone.iana_name() {
            Some(name) => name,
            None if timezone.is_none() && is_utc(&zone) => "UTC",
            None => {
                refuse!(InvalidArguments, "The server's time zone has no name. Give `timezone`, such as Europe/Oslo.")
            }
        };
        let timing = Self::Cron { cron_expression: expression.trim().into(), timezone: name.into() };
        // This refuses an expression that cannot be read, or whose time never comes.
        timing.after(Timestamp::now(), Timestamp::now())?;
        Ok(timing)
    }

    pub fn interval(interval_value: u32, unit: &str) -> Result<Self> {
        let interval_unit = match unit.trim().to_lowercase().trim_end_matches('s') {
            "minute" => Unit::Minutes,
            "hour" => Unit::Hours,
            "day" => Unit::Days,
            _ => refuse!(InvalidArguments, "`interval_unit` must be minutes, hours or days, not {}.", quote(unit)),
        };
        if !(1..=SCHEDULE_INTERVAL).contains(&interval_value) {
            refuse!(InvalidArguments, "`interval_value` must be from 1 to {SCHEDULE_INTERVAL}.");
        }
        Ok(Self::Interval { interval_value, interval_unit })
    }

    /// Returns the first time after `now`. An interval keeps in step with `last`, however late that fired.
    pub fn after(&self, last: Timestamp, now: Timestamp) -> Result<Timestamp> {
        match self {
            Self::Interval { interval_value, interval_unit } => {
                let minutes = match interval_unit {
                    Unit::Minutes => 1,
                    Unit::Hours => 60,
                    Unit::Days => 24 * 60,
                };
                let step = Duration::from_secs(60) * minutes * *interval_value;
                let steps_passed = last.time_until(now).div_duration_f64(step) as u32;
                Ok(last.plus(step * (steps_passed + 1)))
            }
            Self::Cron { cron_expression, timezone } => {
                let start = jiff::Timestamp::from_millisecond(now.max(last).0).map_err(Error::internal)?;
                match parse(cron_expression)?.find_next_occurrence(&start.to_zoned_datetime(zone(timezone)?), false) {
                    Ok(next) => Ok(Timestamp(next.timestamp().as_millisecond())),
                    Err(_) => {
                        refuse!(InvalidArguments, "{} never comes. Check its day and month.", quote(cron_expression))
                    }
                }
            }
        }
    }

    /// Writes `time` in the schedule's own time zone.
    pub fn local_time(&self, time: Timestamp) -> String {
        let local = || {
            let Self::Cron { timezone, .. } = self else { return None };
            let time = jiff::Timestamp::from_millisecond(time.0).ok()?;
            Some(time.display_with_offset(zone(timezone).ok()?.to_offset(time)).to_string())
        };
        local().unwrap_or_else(|| time.to_string())
    }
}

/// A machine with no zone set keeps UTC.
fn is_utc(zone: &TimeZone) -> bool {
    zone.is_unknown() || zone.to_fixed_offset().is_ok_and(|offset| offset.is_zero())
}

pub fn zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name.trim()).map_err(|_| {
        Error::new(Code::InvalidArguments, format!("{} is no time zone. Give a name such as Europe/Oslo.", quote(name)))
    })
}

fn parse(expression: &str) -> Result<Cron> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(expression).map_err(|why| {
        let help = "It has five fields: minute, hour, day, month, weekday. `0 9 * * MON` is Mondays at nine.";
        Error::new(Code::InvalidArguments, format!("`cron_expression` cannot be read ({why}). {help}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Timestamp {
        Timestamp(time.parse::<jiff::Timestamp>().unwrap().as_millisecond())
    }

    fn in_new_york(expression: &str, from: &str, count: usize) -> Vec<String> {
        let timing = Timing::cron(expression, Some("america/new_york")).unwrap();
        let times = std::iter::successors(Some(at(from)), |last| timing.after(*last, *last).ok());
        times.skip(1).take(count).map(|time| timing.local_time(time)[5..].replace(":00-", " -")).collect()
    }

    #[test]
    fn a_daily_job_fires_once_when_the_clocks_change() {
        assert_eq!(
            in_new_york("30 2 * * *", "2027-03-13T12:00:00.5Z", 2),
            ["03-14T03:00 -04:00", "03-15T02:30 -04:00"]
        );
        assert_eq!(in_new_york("30 1 * * *", "2027-11-06T12:00Z", 2), ["11-07T01:30 -04:00", "11-08T01:30 -05:00"]);
        assert_eq!(in_new_york("30 1,13 * * *", "2027-11-07T00:00Z", 2), ["11-07T01:30 -04:00", "11-07T13:30 -05:00"]);
    }

    #[test]
    fn a_frequent_job_fires_through_both_copies_of_a_repeated_hour() {
        let times = in_new_york("*/15 * * * *", "2027-11-07T04:59Z", 9);
        let on_the_hour: Vec<_> = times.iter().step_by(4).collect();
        assert_eq!(on_the_hour, ["11-07T01:00 -04:00", "11-07T01:00 -05:00", "11-07T02:00 -05:00"]);
    }

    #[test]
    fn an_interval_keeps_in_step_after_a_gap() {
        let timing = Timing::interval(2, "Hours").unwrap();
        assert_eq!(timing.after(at("2027-01-01T08:00Z"), at("2027-01-01T13:10Z")).unwrap(), at("2027-01-01T14:00Z"));
        assert_eq!(timing.after(at("2027-01-01T08:00Z"), at("2027-01-01T08:00Z")).unwrap(), at("2027-01-01T10:00Z"));
    }
}
