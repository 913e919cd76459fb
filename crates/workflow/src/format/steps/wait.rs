//! The `wait` step.

use std::time::Duration;

use synapse_base::Timestamp;
use synapse_base::words::quote;

use crate::format::reader::Reader;
use crate::template::Template;

#[derive(Debug, Clone)]
pub enum Sleep {
    For(Duration),
    Until(Template),
}

impl Sleep {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        if reader.has("wait_seconds") == reader.has("wait_until") {
            reader.fault("a wait step takes either `wait_seconds` or `wait_until`.");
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
