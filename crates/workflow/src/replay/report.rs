//! Compares a replay that is done with the run that it has played.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::words::quote;

use super::excerpt::around_first_difference;
use super::paths::{self, Path, PathDifference};
use super::player::Replay;
use super::writes::{self, WriteDifference};
use crate::machine::{Failure, Record, Status};

/// What is stored of the recorded run, beside its journal.
pub struct Original {
    pub status: Status,
    pub history: Vec<Record>,
    pub under_way: Vec<Record>,
    pub response: Option<String>,
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub differences: Differences,
    /// Why the replay did not get as far as the recorded run.
    pub gap: Option<Gap>,
}

/// A list of runs is sorted in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Different,
    /// Nothing has differed so far, and nothing that was recorded fits what comes next.
    Incomplete,
    Same,
}

/// The first difference of each kind.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Differences {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathDifference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<WriteDifference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<ResponseDifference>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResponseDifference {
    pub recorded: String,
    pub replayed: String,
}

/// Why a replay could not go on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    /// There is none if the reason is about the whole run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_id: Option<String>,
    pub reason: String,
}

impl Report {
    pub fn incomplete(reason: &str) -> Self {
        Self { gap: Some(Gap { step_id: None, reason: reason.into() }), ..Self::default() }
    }

    /// The workflow would not have started the run, for this reason.
    pub fn of_refused_start(original: &Original, reason: &str) -> Self {
        let recorded = ending(original.status, original.response.clone(), original.failure.as_ref());
        let response = ResponseDifference::between(&recorded, &format!("It would not start. {reason}"));
        Self { differences: Differences { response, ..Differences::default() }, gap: None }
    }

    pub fn verdict(&self) -> Verdict {
        if self.differences != Differences::default() {
            Verdict::Different
        } else if self.gap.is_some() {
            Verdict::Incomplete
        } else {
            Verdict::Same
        }
    }
}

impl Replay<'_> {
    pub fn report(mut self, original: Original) -> Report {
        let status = self.run.status();
        if self.gap.is_none() && original.status.is_over() && self.run.is_waiting() {
            self.gap = Report::incomplete("The recorded run was stopped before it got this far.").gap;
        }
        let is_over = status.is_over() && self.gap.is_none();

        let mut recorded_path = Path::default();
        recorded_path.extend(original.history);
        recorded_path.add_under_way(original.under_way);
        self.path.add_under_way(self.under_way);
        let path = paths::first_difference(
            paths::Side { path: &recorded_path, is_completed: original.status == Status::Completed },
            paths::Side { path: &self.path, is_completed: status == Status::Completed },
        );
        let writes = writes::first_difference(
            writes::Side { writes: &self.recording.writes, is_over: original.status.is_over() },
            writes::Side { writes: &self.writes, is_over },
        );
        let mut response = None;
        if is_over && original.status != Status::Queued {
            let recorded = ending(original.status, original.response, original.failure.as_ref());
            let replayed = ending(status, self.run.response(self.programs), self.run.failure());
            response = ResponseDifference::between(&recorded, &replayed);
        }
        Report { differences: Differences { path, writes, response }, gap: self.gap }
    }
}

fn ending(status: Status, response: Option<String>, failure: Option<&Failure>) -> String {
    match (response, failure) {
        (Some(response), _) => response,
        (None, Some(failure)) => format!("It failed at {}. {}", quote(&failure.step_id), failure.message),
        (None, None) => format!("It is {}.", status.name()),
    }
}

impl ResponseDifference {
    fn between(recorded: &str, replayed: &str) -> Option<Self> {
        (recorded != replayed).then(|| Self {
            recorded: around_first_difference(recorded, replayed),
            replayed: around_first_difference(replayed, recorded),
        })
    }
}
