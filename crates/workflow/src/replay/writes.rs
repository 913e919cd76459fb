//! Finds the first write that one of two runs makes and the other does not.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};

use super::excerpt::around_first_difference;
use super::journal::{Request, Write};
use crate::machine::Place;

const SHOWN_ARGUMENTS: usize = 6;
const SHOWN_BYTES: usize = 200;

/// If both runs make a write at the step, each side has only the arguments that differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WriteDifference {
    pub step_id: String,
    pub recorded: Option<ShownWrite>,
    pub replayed: Option<ShownWrite>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShownWrite {
    pub tool: String,
    pub arguments: Object,
}

pub(super) struct MadeWrite {
    at: Place,
    digest: String,
    write: Write,
    pub(super) has_succeeded: bool,
}

impl MadeWrite {
    pub(super) fn of(Request { at, digest, write, .. }: Request) -> Option<Self> {
        Some(Self { at, digest, write: write?, has_succeeded: false })
    }

    fn shown(&self, other: Option<&Self>) -> ShownWrite {
        let mut arguments = Object::new();
        for (name, value) in &self.write.arguments {
            let shown = match other.and_then(|other| other.write.arguments.get(name)) {
                Some(other) if other == value => continue,
                Some(Value::String(other)) if let Value::String(text) = value => {
                    around_first_difference(text, other).into()
                }
                Some(_) | None => json::start_of::<SHOWN_BYTES>(value),
            };
            if arguments.len() < SHOWN_ARGUMENTS {
                arguments.insert(name.clone(), shown);
            }
        }
        ShownWrite { tool: self.write.tool.clone(), arguments }
    }
}

/// A run that `is_over` makes no more writes than it has.
#[derive(Clone, Copy)]
pub(super) struct Side<'w> {
    pub(super) writes: &'w [MadeWrite],
    pub(super) is_over: bool,
}

impl<'w> Side<'w> {
    /// A write that was sent again at its place counts once.
    fn distinct(self) -> impl Iterator<Item = &'w MadeWrite> {
        let mut seen = HashSet::new();
        self.writes
            .iter()
            .rev()
            .filter(move |write| seen.insert((&write.at, &write.digest)))
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
    }

    fn not_in(self, other: Self) -> Vec<&'w MadeWrite> {
        let mut unmatched: HashMap<&str, isize> = HashMap::new();
        for write in other.distinct() {
            *unmatched.entry(&write.digest).or_default() += 1;
        }
        let is_left_over = |write: &&'w MadeWrite| {
            let count = unmatched.entry(&write.digest).or_default();
            *count -= 1;
            *count < 0
        };
        self.distinct().filter(is_left_over).collect()
    }
}

pub(super) fn first_difference<'w>(recorded: Side<'w>, replayed: Side<'w>) -> Option<WriteDifference> {
    let missing = recorded.not_in(replayed);
    let missing_at: HashMap<_, _> = missing.iter().map(|write| (&write.at, *write)).collect();
    let with_its_counterpart = |new: &'w MadeWrite| (missing_at.get(&new.at).copied(), Some(new));
    let mut added = replayed.not_in(recorded).into_iter().map(with_its_counterpart);
    let dropped = || missing.iter().find(|old| replayed.is_over && old.has_succeeded).map(|old| (Some(*old), None));
    let (old, new) = added.find(|(old, _)| old.is_some() || recorded.is_over).or_else(dropped)?;
    Some(WriteDifference {
        step_id: new.or(old)?.at.step_id.clone(),
        recorded: old.map(|old| old.shown(new)),
        replayed: new.map(|new| new.shown(old)),
    })
}
