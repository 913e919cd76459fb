//! The `wait` step, which waits for a time or for an event.

use std::time::Duration;

use synapse_base::Timestamp;
use synapse_base::words::{name_fault, quote};

use super::Action;
use crate::format::reader::Reader;
use crate::reads::Reads;
use crate::template::Template;

#[derive(Debug, Clone)]
pub enum Sleep {
    For(Duration),
    Until(Template),
}

#[derive(Debug, Clone)]
pub struct EventWait {
    pub(crate) name: String,
    /// Without a key, the step waits for an event that has none.
    pub(crate) key: Option<Template>,
    pub(crate) deadline: Option<Duration>,
}

pub(super) fn read_action(reader: &mut Reader<'_, '_>) -> Action {
    if ["wait_seconds", "wait_until", "event"].into_iter().filter(|field| reader.has(field)).count() != 1 {
        reader.fault(
            "a wait step takes either `wait_seconds` or `wait_until` or `event`. To give up on an event, set \
             `deadline_seconds`.",
        );
    }
    if reader.has("event") { Action::WaitForEvent(EventWait::read(reader)) } else { Action::Wait(Sleep::read(reader)) }
}

impl EventWait {
    fn read(reader: &mut Reader<'_, '_>) -> Self {
        let name = reader.text("event").unwrap_or_default().trim();
        if let Some(fault) = name_fault(name) {
            reader.fault(format!("`event` {fault}."));
        } else if Template::parse(name, &mut Reads::default()).0.has_references() {
            reader.fault("`event` is a fixed name. Put what differs from run to run in `event_key`.");
        }
        match reader.text("event_key") {
            None => reader.warn("it has no `event_key`, so only an event that is sent without a key wakes it."),
            Some(key) if key.trim().is_empty() => {
                reader.fault("`event_key` is empty. Say what the event is about, such as {{ state.order_id }}.");
            }
            Some(_) => {}
        }
        Self { name: name.into(), key: reader.template("event_key"), deadline: reader.deadline() }
    }
}

impl Sleep {
    fn read(reader: &mut Reader<'_, '_>) -> Self {
        for field in ["event_key", "deadline_seconds", "on_deadline_step_id"] {
            if reader.has(field) {
                reader.warn(format!("`{field}` does nothing here; it is for a step that waits for an `event`."));
            }
        }
        let Some(template) = reader.template("wait_until") else {
            return Self::For(reader.seconds("wait_seconds").unwrap_or_default());
        };
        if !template.has_references()
            && let Some(Err(why)) = reader.text("wait_until").map(read_time)
        {
            reader.fault(why);
        }
        Self::Until(template)
    }
}

/// A time without an offset is refused, because the author's zone need not be the server's.
pub(crate) fn read_time(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    if let Ok(time) = text.parse::<jiff::Timestamp>() {
        return Ok(Timestamp(time.as_millisecond()));
    }
    if let Ok(zoned) = text.parse::<jiff::ZonedDateTime>() {
        return Ok(Timestamp(zoned.timestamp().as_millisecond()));
    }
    Err(format!(
        "`wait_until` is {}, but must be a time with its offset or zone, such as 2027-03-01T09:00+01:00 or \
         2027-03-01T09:00[Europe/Oslo].",
        quote(text)
    ))
}
