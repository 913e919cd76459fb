//! A report as a person reads it, in a terminal or on a page.

use std::fmt;

use synapse_base::json;
use synapse_base::words::quote;

use super::report::{Differences, Gap};
use super::writes::ShownWrite;

pub struct SideBySide {
    pub subject: String,
    pub recorded: String,
    pub replayed: String,
}

impl Differences {
    pub fn side_by_side(&self) -> Vec<SideBySide> {
        let mut rows = Vec::new();
        if let Some(path) = &self.path {
            let mut subject =
                path.after.as_ref().map_or("The path".into(), |after| format!("The path after {}", quote(after)));
            for (container, number) in &path.within {
                subject += &format!(", in number {number} of {}", quote(container));
            }
            let steps = |steps: &[String]| if steps.is_empty() { "no more steps".into() } else { steps.join(" → ") };
            rows.push(SideBySide { subject, recorded: steps(&path.recorded), replayed: steps(&path.replayed) });
        }
        if let Some(writes) = &self.writes {
            let call = |write: &Option<ShownWrite>| match write {
                Some(write) => format!("{} {}", write.tool, json::to_text(&write.arguments)),
                None => "not sent".into(),
            };
            let subject = format!("The write at {}", quote(&writes.step_id));
            rows.push(SideBySide { subject, recorded: call(&writes.recorded), replayed: call(&writes.replayed) });
        }
        if let Some(response) = self.response.clone() {
            rows.push(SideBySide {
                subject: "The response".into(),
                recorded: response.recorded,
                replayed: response.replayed,
            });
        }
        rows
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.step_id {
            Some(step_id) => write!(formatter, "The replay stopped at {}. {}", quote(step_id), self.reason),
            None => formatter.write_str(&self.reason),
        }
    }
}
