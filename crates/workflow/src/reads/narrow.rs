//! Cuts the state down to what a script can read, so that a pass of a loop is not sent every item.
//!
//! A list keeps only the items that are read, and the source is edited to find them in their new places. Where anything
//! is in doubt the value stays whole, so the script gives the same result or raises the same error.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexMap;
use ruff_python_ast::Operator;
use serde_json::Value;
use synapse_base::json::Object;

use super::access::{Access, Hop, Operand};
use super::script::Script;
use crate::State;

/// The hops that an access has yet to make.
type Rest<'s> = &'s [Hop];

/// What the sandbox is given.
pub(crate) struct Narrowed {
    pub(crate) code: String,
    pub(crate) state: Object,
}

impl Script {
    pub(crate) fn narrow(&self, state: &dyn State) -> Narrowed {
        if self.reads.any_key {
            let entries = state.entries().into_iter().map(|(key, value)| (key.to_owned(), value.clone()));
            return Narrowed { code: self.source.clone(), state: entries.collect() };
        }
        let mut by_key = BTreeMap::<&str, Vec<Rest<'_>>>::new();
        for access in &self.accesses {
            let Some(key) = access.key() else { continue };
            by_key.entry(key).or_default().extend(rest_after_first(&access.0));
        }
        let mut narrowing = Narrowing { script: self, state, edits: Vec::new() };
        let mut narrowed = Object::new();
        for (key, rests) in by_key {
            let Some(value) = state.get(key) else { continue };
            let value = if self.may_be_edited { narrowing.value(key, value, rests) } else { value.clone() };
            narrowed.insert(key.to_owned(), value);
        }
        Narrowed { code: edited(&self.source, narrowing.edits), state: narrowed }
    }
}

/// Returns `None` if the first hop only asks whether its key is there.
fn rest_after_first(hops: Rest<'_>) -> Option<Rest<'_>> {
    (!matches!(hops[0], Hop::Contains(_))).then(|| &hops[1..])
}

struct Edit {
    place: Range<usize>,
    replacement: String,
}

struct Narrowing<'s> {
    script: &'s Script,
    state: &'s dyn State,
    edits: Vec<Edit>,
}

impl Narrowing<'_> {
    /// `value` is somewhere within the state key `key`.
    fn value(&mut self, key: &str, value: &Value, mut rests: Vec<Rest<'_>>) -> Value {
        rests.retain(|rest| !matches!(rest, [Hop::Named]));
        let narrowed = match value {
            _ if rests.is_empty() => Some(Value::Null),
            _ if rests.iter().any(|rest| matches!(rest, [] | [Hop::Loads])) => None,
            Value::Object(members) => self.object(key, members, &rests),
            Value::Array(items) => self.list(key, items, &rests),
            Value::String(text) => self.json_text(key, text, &rests),
            _ => None,
        };
        narrowed.unwrap_or_else(|| value.clone())
    }

    /// Like the two below, this returns `None` and edits nothing if the value must stay whole.
    fn object(&mut self, key: &str, members: &Object, rests: &[Rest<'_>]) -> Option<Value> {
        let mut by_name = IndexMap::<String, Vec<Rest<'_>>>::new();
        for rest in rests {
            match &rest[0] {
                Hop::Get(name) | Hop::Index { key: name, .. } | Hop::Contains(name) => {
                    let Value::String(name) = self.operand(name)? else { return None };
                    by_name.entry(name).or_default().extend(rest_after_first(rest));
                }
                Hop::Length { .. } => {}
                Hop::Slice { .. } | Hop::Loads | Hop::Named => return None,
            }
        }
        self.edit_lengths(rests, members.len());
        let mut narrowed = Object::new();
        for (name, rests) in by_name {
            if let Some(member) = members.get(&name) {
                narrowed.insert(name, self.value(key, member, rests));
            }
        }
        Some(narrowed.into())
    }

    fn list(&mut self, key: &str, items: &[Value], rests: &[Rest<'_>]) -> Option<Value> {
        let mut by_position = BTreeMap::<usize, Vec<Rest<'_>>>::new();
        let mut picks = Vec::new();
        for rest in rests {
            let (positions, then): (_, Rest<'_>) = match &rest[0] {
                Hop::Index { key, .. } => {
                    let position = position_in(items.len(), &self.operand(key)?)?;
                    (position..position + 1, &rest[1..])
                }
                Hop::Slice { start, stop, .. } => {
                    (slice_of(items.len(), &self.operand(start)?, &self.operand(stop)?)?, &[])
                }
                Hop::Length { .. } => continue,
                Hop::Get(_) | Hop::Contains(_) | Hop::Loads | Hop::Named => return None,
            };
            positions.clone().for_each(|position| by_position.entry(position).or_default().push(then));
            picks.push((&rest[0], positions));
        }
        self.edit_lengths(rests, items.len());
        let kept: Vec<_> = by_position.keys().copied().collect();
        for (hop, positions) in picks {
            let start = kept.partition_point(|position| *position < positions.start);
            match hop {
                Hop::Index { place, .. } => self.edit(place, &start.to_string(), ""),
                Hop::Slice { place, .. } => self.edit(place, &format!("{start}:{}", start + positions.len()), ""),
                _ => {}
            }
        }
        Some(by_position.into_iter().map(|(position, rests)| self.value(key, &items[position], rests)).collect())
    }

    fn json_text(&mut self, key: &str, text: &str, rests: &[Rest<'_>]) -> Option<Value> {
        let inside = rests.iter().map(|rest| matches!(rest[0], Hop::Loads).then(|| &rest[1..]));
        let inside = inside.collect::<Option<_>>()?;
        let parsed = self.state.json_in(key, text)?;
        Some(self.value(key, &parsed, inside).to_string().into())
    }

    fn edit_lengths(&mut self, rests: &[Rest<'_>], length: usize) {
        for rest in rests {
            if let Hop::Length { place } = &rest[0] {
                self.edit(place, &format!("({length}"), ")");
            }
        }
    }

    fn edit(&mut self, place: &Range<usize>, start: &str, end: &str) {
        // The lines stay as they were, because an error names its line.
        let line_ends = "\n".repeat(self.script.source[place.clone()].matches('\n').count());
        self.edits.push(Edit { place: place.clone(), replacement: [start, &line_ends, end].concat() });
    }

    /// Returns `None` if the value is not known before the script runs.
    fn operand(&self, operand: &Operand) -> Option<Value> {
        match operand {
            Operand::Constant(value) => Some(value.clone()),
            Operand::Read(access) => self.read(access),
            Operand::Arithmetic { op, left, right } => {
                let left = self.operand(left)?.as_i64()?;
                let right = self.operand(right)?.as_i64()?;
                let result = match op {
                    Operator::Add => left.checked_add(right),
                    Operator::Sub => left.checked_sub(right),
                    Operator::Mult => left.checked_mul(right),
                    Operator::FloorDiv if right > 0 => left.checked_div_euclid(right),
                    Operator::Mod if right > 0 => left.checked_rem_euclid(right),
                    _ => None,
                };
                result.map(Value::from)
            }
        }
    }

    fn read(&self, access: &Access) -> Option<Value> {
        let key = access.key()?;
        if self.script.unchanged_hops.get(key).is_some_and(|unchanged| access.0.len() > *unchanged) {
            return None;
        }
        self.follow(key, self.state.get(key)?, rest_after_first(&access.0)?)
    }

    /// Returns the text or the number that the hops lead to.
    fn follow(&self, key: &str, value: &Value, rest: Rest<'_>) -> Option<Value> {
        let Some((hop, rest)) = rest.split_first() else {
            return (value.is_string() || value.is_number()).then(|| value.clone());
        };
        match (hop, value) {
            (Hop::Get(name) | Hop::Index { key: name, .. }, Value::Object(members)) => {
                self.follow(key, members.get(self.operand(name)?.as_str()?)?, rest)
            }
            (Hop::Index { key: index, .. }, Value::Array(items)) => {
                self.follow(key, &items[position_in(items.len(), &self.operand(index)?)?], rest)
            }
            (Hop::Length { .. }, Value::Array(items)) => self.follow(key, &items.len().into(), rest),
            (Hop::Loads, Value::String(text)) => self.follow(key, &*self.state.json_in(key, text)?, rest),
            _ => None,
        }
    }
}

fn from_start(length: usize, index: &Value) -> Option<i64> {
    index.as_i64().map(|index| if index < 0 { index + length as i64 } else { index })
}

fn position_in(length: usize, index: &Value) -> Option<usize> {
    usize::try_from(from_start(length, index)?).ok().filter(|position| *position < length)
}

/// A bound that was left out is null.
fn slice_of(length: usize, start: &Value, stop: &Value) -> Option<Range<usize>> {
    let bound = |bound: &Value, if_absent| match bound {
        Value::Null => Some(if_absent),
        _ => Some(from_start(length, bound)?.clamp(0, length as i64) as usize),
    };
    Some(bound(start, 0)?..bound(stop, length)?)
}

/// An edit that lies within another is dropped, and so is one that is given twice.
fn edited(source: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| (edit.place.start, std::cmp::Reverse(edit.place.end)));
    let mut code = String::new();
    let mut copied_to = 0;
    for Edit { place, replacement } in edits {
        if place.start >= copied_to {
            code.extend([&source[copied_to..place.start], &replacement]);
            copied_to = place.end;
        }
    }
    code + &source[copied_to..]
}
