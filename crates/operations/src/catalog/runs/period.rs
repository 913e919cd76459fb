//! Reads `since` and `until` as people write them. A time without a zone is in UTC.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, ZonedDateTime};
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};

/// None of these can be taken for another day, as `3/4/2027` can. Commas are taken out first.
const DAY_FORMATS: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"];
/// These read a month that has been given its first day.
const MONTH_FORMATS: [&str; 3] = ["%d %Y-%m", "%d %B %Y", "%d %b %Y"];
const DAY_MILLISECONDS: i64 = 86_400_000;

/// A moment, a day or a month, from its first millisecond to its last.
type Stretch = RangeInclusive<Timestamp>;

/// Both ends are included, so `until` a day is until its end.
pub(super) struct Period {
    pub(super) since: Option<Timestamp>,
    pub(super) until: Option<Timestamp>,
}

impl Period {
    pub(super) fn read(since: Option<&str>, until: Option<&str>, now: Timestamp) -> Result<Self> {
        let since = read_argument("since", since, now)?.map(|stretch| *stretch.start());
        let until = read_argument("until", until, now)?.map(|stretch| *stretch.end());
        if let (Some(since), Some(until)) = (since, until)
            && since > until
        {
            refuse!(InvalidArguments, "`since` is after `until`, so no run could fit. Swap them, or leave one out.");
        }
        Ok(Self { since, until })
    }
}

fn read_argument(name: &str, text: Option<&str>, now: Timestamp) -> Result<Option<Stretch>> {
    let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
    let Some(stretch) = read_stretch(text, now) else {
        refuse!(
            InvalidArguments,
            "`{name}` is {}, which is no clear day or time. Write a day as 2027-03-31, a time as \
             2027-03-31T14:30:00+02:00, a time ago as 7d or 12h, or today or yesterday.",
            quote(text)
        );
    };
    Ok(Some(stretch))
}

fn read_stretch(text: &str, now: Timestamp) -> Option<Stretch> {
    if let Ok(moment) = text.parse().or_else(|_| text.parse().map(|zoned: ZonedDateTime| zoned.timestamp())) {
        return Some(moment_at(moment));
    }
    let now = jiff::Timestamp::from_millisecond(now.0).ok()?.to_zoned_datetime(TimeZone::UTC);
    let text = text.to_lowercase().replace(',', " ").split_whitespace().collect::<Vec<_>>().join(" ");
    match text.trim_end_matches(" utc") {
        "now" => Some(moment_at(now.timestamp())),
        "today" => Some(days(now.date(), now.date())),
        "yesterday" => now.date().yesterday().ok().map(|day| days(day, day)),
        // A zone that could not be read above must not be dropped.
        text if text.contains('[') => None,
        text => read_calendar(text).or_else(|| read_time_ago(text, &now)),
    }
}

fn read_calendar(text: &str) -> Option<Stretch> {
    if text.contains(':') {
        let time = in_utc(text.parse().ok()?);
        return Some(time..=time);
    }
    let read = |formats: &[&str], text: &str| {
        let mut readings = formats.iter().filter_map(|format| Date::strptime(format, text).ok());
        // A year of two digits could be the day or the month.
        readings.find(|day| text.contains(&format!("{:04}", day.year())))
    };
    if let Some(day) = read(&DAY_FORMATS, text) {
        return Some(days(day, day));
    }
    read(&MONTH_FORMATS, &format!("1 {text}")).map(|first| days(first, first.last_of_month()))
}

/// Reads `7d`, `2 hours ago`, `last 3 days` and `past week`.
fn read_time_ago(text: &str, now: &ZonedDateTime) -> Option<Stretch> {
    let span: Span = match text.strip_prefix("last ").or(text.strip_prefix("past ")) {
        Some(length) => length.parse().or_else(|_| format!("1 {length}").parse()).ok()?,
        None if text.contains([':', '+']) => return None,
        None => text.parse().ok()?,
    };
    Some(moment_at(now.checked_sub(span.abs()).ok()?.timestamp()))
}

fn moment_at(moment: jiff::Timestamp) -> Stretch {
    let time = Timestamp(moment.as_millisecond());
    time..=time
}

fn days(first: Date, last: Date) -> Stretch {
    in_utc(first.into())..=Timestamp(in_utc(last.into()).0 + DAY_MILLISECONDS - 1)
}

/// Unlike a conversion by the zone, this reaches the end of the year 9999, which programs write for "no end".
fn in_utc(time: DateTime) -> Timestamp {
    Timestamp(time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_millis() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Period> {
        let now: jiff::Timestamp = "2027-03-31T12:00:00Z".parse().unwrap();
        Period::read(Some(text), Some(text), Timestamp(now.as_millisecond()))
    }

    fn ends(text: &str) -> [String; 2] {
        let period = read(text).unwrap_or_else(|error| panic!("{error}"));
        [period.since, period.until].map(|end| end.unwrap().to_string())
    }

    #[test]
    fn a_day_or_a_month_lasts_to_its_end() {
        for text in ["2027-03-30", " 2027/3/30 ", "30.03.2027", "30 March 2027", "Mar 30, 2027", "Yesterday"] {
            assert_eq!(ends(text), ["2027-03-30T00:00:00.000Z", "2027-03-30T23:59:59.999Z"], "{text}");
        }
        for text in ["2027-02", "February 2027", "feb 2027"] {
            assert_eq!(ends(text), ["2027-02-01T00:00:00.000Z", "2027-02-28T23:59:59.999Z"], "{text}");
        }
        assert!(Period::read(Some("0001-01-01"), Some("9999-12-31"), Timestamp(0)).is_ok());
    }

    #[test]
    fn a_moment_has_a_zone_or_is_in_utc_or_is_a_time_ago() {
        for text in [
            "2027-03-24T12:00:00Z",
            "2027-03-24T14:00:00+02:00",
            "2027-03-24T13:00[Europe/Paris]",
            "2027-03-24T12:00:00",
            "2027-03-24 12:00 UTC",
            "7d",
            "168h",
            "1 week ago",
            "last 7 days",
            "past week",
        ] {
            assert_eq!(ends(text), ["2027-03-24T12:00:00.000Z"; 2], "{text}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in ["3/4/2027", "03/04/05", "2027-02-30", "2027-13", "14:30", "2027", "soon", "2027-03-24T13:00[Mars]"]
        {
            let message = read(text).err().unwrap_or_else(|| panic!("{text} was read")).message;
            assert!(message.starts_with(&format!("`since` is `{text}`")), "{message}");
        }
        assert!(Period::read(Some("2027-03-02"), Some("2027-03-01"), Timestamp(0)).is_err());
    }
}
