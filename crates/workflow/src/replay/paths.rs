//! Finds where the paths of two runs first part.
//!
//! Work that goes on side by side may end in any order. So each pass and each branch is compared by itself.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::words::shorten;

use crate::machine::Record;

const SHOWN_STEPS: usize = 4;
const ERROR_CHARS: usize = 160;

/// The first steps that each run took from where they parted. A list is empty if its run ended there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PathDifference {
    /// The last step that both took.
    pub after: Option<String>,
    /// The loops and parallels that this is in, as in a run's history.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<(String, u32)>,
    pub recorded: Vec<String>,
    pub replayed: Vec<String>,
}

#[derive(Default)]
pub(super) struct Path {
    /// The steps of the run's own workflow, by the loops and parallels that they are in.
    lanes: IndexMap<Vec<(String, u32)>, Vec<Visit>>,
    /// The history does not say which pass a child workflow belongs to, so its steps are only counted.
    in_children: IndexMap<String, (usize, String)>,
    length: usize,
}

struct Visit {
    step_id: String,
    position: usize,
    ending: Ending,
}

#[derive(PartialEq)]
enum Ending {
    Finished,
    Failed(String),
    UnderWay,
}

impl Path {
    pub(super) fn extend(&mut self, records: impl IntoIterator<Item = Record>) {
        for mut record in records.into_iter().filter(Record::is_of_a_step) {
            let ending = record.error.take().map_or(Ending::Finished, Ending::Failed);
            self.add(record, ending);
        }
    }

    pub(super) fn add_under_way(&mut self, records: Vec<Record>) {
        for record in records.into_iter().filter(Record::is_of_a_step) {
            self.add(record, Ending::UnderWay);
        }
    }

    fn add(&mut self, Record { step_id, within, workflow, .. }: Record, ending: Ending) {
        self.length += 1;
        if let Some(child) = workflow {
            if !matches!(ending, Ending::Failed(_)) {
                self.in_children.entry(step_id).or_insert((0, child)).0 += 1;
            }
            return;
        }
        let lane = self.lanes.entry(within).or_default();
        // A step that was tried again counts by its last attempt.
        lane.pop_if(|last| last.step_id == step_id && matches!(last.ending, Ending::Failed(_)));
        lane.push(Visit { step_id, position: self.length, ending });
    }
}

/// One of the two runs.
#[derive(Clone, Copy)]
pub(super) struct Side<'p> {
    pub(super) path: &'p Path,
    /// If a run has stopped on its way, it is no difference that the other has gone further.
    pub(super) is_completed: bool,
}

pub(super) fn first_difference(recorded: Side<'_>, replayed: Side<'_>) -> Option<PathDifference> {
    let only_recorded = recorded.path.lanes.keys().filter(|within| !replayed.path.lanes.contains_key(*within));
    let differences =
        replayed.path.lanes.keys().chain(only_recorded).filter_map(|within| in_lane(recorded, replayed, within));
    let first = differences.min_by_key(|(position, _)| *position);
    first.map(|(_, difference)| difference).or_else(|| in_children(recorded, replayed))
}

/// Also returns how far into its run the difference is.
fn in_lane<'p>(recorded: Side<'p>, replayed: Side<'p>, within: &Vec<(String, u32)>) -> Option<(usize, PathDifference)> {
    let visits = |side: Side<'p>| side.path.lanes.get(within).map_or(&[][..], Vec::as_slice);
    let (old, new) = (visits(recorded), visits(replayed));
    let common = old.iter().zip(new).take_while(|(old, new)| old.is_like(new)).count();
    let position = match (old.get(common), new.get(common)) {
        (Some(old), Some(new)) => old.position.min(new.position),
        (Some(old), None) if replayed.is_completed => old.position,
        (None, Some(new)) if recorded.is_completed => new.position,
        (Some(_) | None, _) => return None,
    };
    let shown = |visits: &[Visit]| visits[common..].iter().take(SHOWN_STEPS).map(Visit::describe).collect();
    let after = old[..common].last().map(|visit| visit.step_id.clone());
    Some((position, PathDifference { after, within: within.clone(), recorded: shown(old), replayed: shown(new) }))
}

fn in_children(recorded: Side<'_>, replayed: Side<'_>) -> Option<PathDifference> {
    let more_often = |side: Side<'_>, other: Side<'_>| -> Vec<String> {
        let times_in_other = |step_id| other.path.in_children.get(step_id).map_or(0, |(times, _)| *times);
        let steps =
            side.path.in_children.iter().filter(|(id, (times, _))| other.is_completed && *times > times_in_other(*id));
        steps.take(SHOWN_STEPS).map(|(step_id, (_, child))| format!("{step_id} of {child}")).collect()
    };
    let (recorded, replayed) = (more_often(recorded, replayed), more_often(replayed, recorded));
    (!recorded.is_empty() || !replayed.is_empty()).then(|| PathDifference {
        after: None,
        within: Vec::new(),
        recorded,
        replayed,
    })
}

impl Visit {
    fn is_like(&self, other: &Self) -> bool {
        let one_failed = matches!(
            (&self.ending, &other.ending),
            (Ending::Finished, Ending::Failed(_)) | (Ending::Failed(_), Ending::Finished)
        );
        self.step_id == other.step_id && !one_failed
    }

    fn describe(&self) -> String {
        match &self.ending {
            Ending::Failed(error) => format!("{} (failed: {})", self.step_id, shorten(error, ERROR_CHARS)),
            Ending::Finished | Ending::UnderWay => self.step_id.clone(),
        }
    }
}
