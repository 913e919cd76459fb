//! When something was said, and the days that a query names.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, ToSpan};
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_search::terms::fold;

/// An instant, and its day by the speaker's own calendar.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Moment {
    pub at: Timestamp,
    pub day: Date,
}

impl Moment {
    pub fn now() -> Self {
        let now = jiff::Timestamp::now();
        Self { at: Timestamp(now.as_millisecond()), day: TimeZone::UTC.to_datetime(now).date() }
    }

    /// Reads ISO 8601, with or without a time and an offset. A time with no offset is in UTC.
    pub fn parse(field: &str, text: &str) -> Result<Self> {
        let read = || {
            let pieces = Pieces::parse(text.trim()).ok()?;
            let local = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
            let at = pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(local).ok()?;
            Some(Self { at: Timestamp(at.as_millisecond()), day: local.date() })
        };
        match read() {
            Some(moment) => Ok(moment),
            None => refuse!(
                InvalidArguments,
                "`{field}` must be a time such as 2026-05-08T14:30:00+02:00, not {}.",
                quote(text)
            ),
        }
    }
}

/// The days that a query names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Window {
    Days {
        first: Date,
        last: Date,
    },
    /// A month, or a day of it, in any year.
    Yearly {
        month: i8,
        day: Option<i8>,
    },
}

const MONTHS: [&str; 12] = [
    "january jan enero januar",
    "february feb febrero februar",
    "march marzo marz",
    "april apr abril",
    "may mayo mai",
    "june jun junio juni",
    "july jul julio juli",
    "august aug agosto",
    "september sep sept septiembre",
    "october oct octubre oktober",
    "november nov noviembre",
    "december dec diciembre dezember",
];

impl Window {
    pub(crate) fn named_in(query: &str, today: Date) -> Option<Self> {
        let folded = fold(query);
        let words: Vec<_> = folded
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .filter(|word| !word.is_empty() && !["of", "de"].contains(word))
            .collect();
        if let Some(day) = words.iter().filter(|word| word.len() == 10).find_map(|word| word.parse::<Date>().ok()) {
            return Some(Self::Days { first: day, last: day });
        }
        Self::by_calendar(&words).or_else(|| Self::relative(&folded, today))
    }

    fn by_calendar(words: &[&str]) -> Option<Self> {
        let year = words.iter().find_map(|word| word.parse::<i16>().ok().filter(|year| (1990..2100).contains(year)));
        let month_and_day = words.iter().enumerate().find_map(|(at, word)| {
            let month = MONTHS.iter().position(|names| names.split(' ').any(|name| name == *word))? as i8 + 1;
            let before = at.checked_sub(1).map(|at| words[at]);
            let after = words.get(at + 1).copied();
            let as_day = |word: &str| {
                word.trim_end_matches(char::is_alphabetic).parse().ok().filter(|day| (1..=31).contains(day))
            };
            let day = before.and_then(as_day).or(after.and_then(as_day));
            // "May", "March" and "Jan" are other things too.
            let is_a_date = day.is_some()
                || year.is_some()
                || matches!(before, Some("in" | "during" | "since" | "last" | "en" | "im"));
            is_a_date.then_some((month, day))
        });
        let Some(year) = year else {
            return month_and_day.map(|(month, day)| Self::Yearly { month, day });
        };
        let (month, day) = month_and_day.unzip();
        let day = day.flatten();
        let first = Date::new(year, month.unwrap_or(1), day.unwrap_or(1)).ok()?;
        let last = if day.is_some() {
            first
        } else if month.is_some() {
            first.last_of_month()
        } else {
            first.last_of_year()
        };
        Some(Self::Days { first, last })
    }

    fn relative(folded: &str, today: Date) -> Option<Self> {
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| folded.contains(phrase));
        let ago = |span: Span| today.saturating_sub(span);
        let monday = ago(i32::from(today.weekday().to_monday_zero_offset()).days());
        let (first, last) = if has(&["yesterday", " ayer", "gestern", "昨天", "昨日"]) {
            (ago(1.day()), ago(1.day()))
        } else if has(&["last week", "semana pasada", "letzte woche", "上周", "先週"]) {
            (monday.saturating_sub(7.days()), monday.saturating_sub(1.day()))
        } else if has(&["last month", "mes pasado", "letzten monat", "上个月", "先月"]) {
            (ago(1.month()).first_of_month(), ago(1.month()).last_of_month())
        } else {
            return None;
        };
        Some(Self::Days { first, last })
    }

    /// Returns 1 inside the window. People tell of things some days after they happen, and less often before.
    pub(crate) fn nearness(self, day: Date) -> f32 {
        let (first, last) = match self {
            Self::Days { first, last } => (first, last),
            Self::Yearly { month, day: named } => match Date::new(day.year(), month, named.unwrap_or(1)) {
                Ok(first) => (first, if named.is_some() { first } else { first.last_of_month() }),
                Err(_) => return 0.0,
            },
        };
        let days = |from: Date, to: Date| from.duration_until(to).as_hours() as f32 / 24.0;
        let days_early = days(day, first);
        let days_late = days(last, day);
        if days_early > 0.0 {
            0.5 * (-days_early / 3.0).exp()
        } else if days_late > 0.0 {
            0.7 * (-(days_late - 1.0) / 7.0).exp()
        } else {
            1.0
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_day_is_the_speakers_own() {
        for (text, day, utc) in [
            ("2023-05-08T00:30+09:00", date(2023, 5, 8), "2023-05-07T15:30:00.000Z"),
            ("2023-05-08 13:56:00.123456", date(2023, 5, 8), "2023-05-08T13:56:00.123Z"),
            ("2023-05-08", date(2023, 5, 8), "2023-05-08T00:00:00.000Z"),
        ] {
            let moment = Moment::parse("at", text).unwrap();
            assert_eq!((moment.day, moment.at.to_string().as_str()), (day, utc));
        }
        assert!(Moment::parse("at", "05/08/2023").unwrap_err().message.contains("`at` must be a time such as"));
    }

    #[test]
    fn a_query_names_days_in_many_ways() {
        let days = |first, last| Some(Window::Days { first, last });
        let (today, may_8) = (date(2026, 3, 4), date(2023, 5, 8));
        for (query, window) in [
            ("on 8th of May, 2023", days(may_8, may_8)),
            ("May 8 2023?", days(may_8, may_8)),
            ("el 8 de mayo de 2023", days(may_8, may_8)),
            ("notes of 2023-05-08", days(may_8, may_8)),
            ("in Feb 2024", days(date(2024, 2, 1), date(2024, 2, 29))),
            ("What did I plan in June?", Some(Window::Yearly { month: 6, day: None })),
            ("last week", days(date(2026, 2, 23), date(2026, 3, 1))),
            ("May I ask Jan?", None),
        ] {
            assert_eq!(Window::named_in(query, today), window, "{query}");
        }
    }
}
