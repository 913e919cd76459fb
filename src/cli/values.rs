//! Reads the values of options. Clap prints each error after the option's name.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser, ValueParser};
use serde::de::DeserializeOwned;
use tracing::Level;

pub(super) type Parsed<T> = Result<T, &'static str>;

const SECONDS_A_DAY: f64 = 86_400.0;

/// One limit of a billing plan. `None` means that there is no limit.
#[derive(Clone, Copy)]
pub struct Limit(pub Option<u32>);

/// Takes one of `names`, which the help lists, and reads it as the variant that has this name in JSON.
pub(super) fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(names: &[&'static str]) -> ValueParser {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value::<T>(name.into())).into()
}

pub(super) fn limit(text: &str) -> Parsed<Limit> {
    if text == "none" {
        return Ok(Limit(None));
    }
    match text.parse() {
        Ok(count) => Ok(Limit(Some(count))),
        Err(_) => Err("it must be a whole number, or `none`"),
    }
}

pub(super) fn seconds(text: &str) -> Parsed<Duration> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(duration)) if !duration.is_zero() => Ok(duration),
        _ => Err("it must be a number of seconds above 0"),
    }
}

pub(super) fn seconds_up_to_an_hour(text: &str) -> Parsed<Duration> {
    match seconds(text) {
        Ok(duration) if (1..=3_600).contains(&duration.as_secs()) => Ok(duration),
        _ => Err("it must be 1 to 3600 seconds"),
    }
}

pub(super) fn days(text: &str) -> Parsed<Duration> {
    match text.parse::<f64>() {
        Ok(days) if days > 0.0 && days <= 36_500.0 => Ok(Duration::from_secs_f64(days * SECONDS_A_DAY)),
        _ => Err("it must be a number of days above 0, up to 36500; leave it out to keep every run"),
    }
}

/// This also takes Python's names for the levels, WARNING and CRITICAL.
pub(super) fn log_level(text: &str) -> Parsed<Level> {
    let name = text.to_lowercase().replace("warning", "warn").replace("critical", "error");
    name.parse().map_err(|_| "it must be DEBUG, INFO, WARNING or ERROR")
}

pub(super) fn key_and_value(text: &str) -> Parsed<(String, String)> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
