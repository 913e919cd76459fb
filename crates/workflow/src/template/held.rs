//! Lends the state's JSON to the engine. Only the texts and numbers that a template reaches are copied.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};
use serde_json::{Number, Value as Json};
use synapse_base::numbers;

use super::meter::Meter;
use crate::text::text_of;
use crate::work::BUILT_ITEM;

/// A float keeps any number of this many digits.
const DIGITS_OF_A_FLOAT: usize = 15;

/// A value somewhere in the state. When the meter has run out it seems to hold nothing, so the engine soon returns.
#[derive(Debug)]
pub(super) struct Held {
    place: Place,
    /// The work of finding the value again from its root.
    reach: usize,
    meter: Arc<Meter>,
}

#[derive(Debug)]
enum Place {
    Root(Arc<Json>),
    Item(Arc<Held>, usize),
    Member(Arc<Held>, String),
}

impl Held {
    pub(super) fn root(json: Arc<Json>, meter: &Arc<Meter>) -> Arc<Self> {
        Arc::new(Self { place: Place::Root(json), reach: BUILT_ITEM, meter: meter.clone() })
    }

    pub(super) fn of(value: &Value) -> Option<Arc<Self>> {
        value.downcast_object()
    }

    pub(super) fn json(&self) -> &Json {
        match &self.place {
            Place::Root(json) => json,
            Place::Item(list, index) => &list.json()[index],
            Place::Member(object, name) => &object.json()[name],
        }
    }

    /// A number also names an object's member, since JSON's keys are all text.
    pub(super) fn child(self: &Arc<Self>, name: &Value) -> Option<Arc<Self>> {
        let reach = self.reach + name.as_str().map_or(0, str::len) + 8;
        self.meter.spend(reach).ok()?;
        let place = match self.json() {
            Json::Object(members) if name.as_str().is_some() || name.is_integer() => {
                let name = name.to_string();
                members.contains_key(&name).then(|| Place::Member(self.clone(), name))?
            }
            Json::Array(items) => {
                let index = isize::try_from(name.as_i64()?).ok()?;
                let index = if index < 0 { items.len() } else { 0 }.checked_add_signed(index)?;
                (index < items.len()).then(|| Place::Item(self.clone(), index))?
            }
            _ => return None,
        };
        Some(Arc::new(Self { place, reach, meter: self.meter.clone() }))
    }

    /// A list or an object stays held, and so does a number whose digits the engine would lose, such as 19.90.
    pub(super) fn into_value(self: Arc<Self>) -> Value {
        let copy = match self.json() {
            Json::Null => Some(Value::from(())),
            Json::Bool(truth) => Some(Value::from(*truth)),
            Json::String(text) => Some(self.if_paid(text.len(), || text.as_str().into())),
            Json::Number(number) if self.meter.spend(number.as_str().len()).is_err() => Some(Value::UNDEFINED),
            Json::Number(number) => exactly(number),
            Json::Array(_) | Json::Object(_) => None,
        };
        copy.unwrap_or_else(|| Value::from_dyn_object(self))
    }

    pub(super) fn items(self: Arc<Self>) -> impl Iterator<Item = Value> {
        (0..).map_while(move |index: usize| Some(self.child(&index.into())?.into_value()))
    }

    fn if_paid<T: Default>(&self, units: usize, make: impl FnOnce() -> T) -> T {
        self.meter.spend(units).map(|()| make()).unwrap_or_default()
    }
}

fn exactly(number: &Number) -> Option<Value> {
    let written = number.as_str();
    if numbers::is_integer(number) {
        return written.parse::<i64>().map(Value::from).or_else(|_| written.parse::<i128>().map(Value::from)).ok();
    }
    if written.ends_with('0') && !written.ends_with(".0") && !written.contains(['e', 'E']) {
        return None;
    }
    let is_short = written.len() <= DIGITS_OF_A_FLOAT && !written.contains(['e', 'E']);
    (is_short || numbers::survives_as_float(number)).then(|| numbers::nearest_float(number).into())
}

/// Makes a long number the nearest float, with which the engine can calculate.
pub(super) fn for_calculation(value: Value) -> Value {
    match value.downcast_object_ref::<Held>().map(|held| (held, held.json())) {
        Some((held, Json::Number(number))) => {
            held.if_paid(number.as_str().len(), || numbers::nearest_float(number).into())
        }
        _ => value,
    }
}

impl Object for Held {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match self.json() {
            Json::Object(_) => ObjectRepr::Map,
            Json::Array(_) => ObjectRepr::Seq,
            _ => ObjectRepr::Plain,
        }
    }

    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        Some(for_calculation(self.child(name)?.into_value()))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        match self.json() {
            Json::Number(number) => numbers::compare(number, &0.into()).is_ne(),
            _ => self.enumerator_len() != Some(0),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.json() {
            Json::Object(members) => {
                let keys = members.keys().take_while(|key| self.meter.spend(BUILT_ITEM + key.len()).is_ok());
                Enumerator::Values(keys.map(|key| key.as_str().into()).collect())
            }
            Json::Array(items) => Enumerator::RevIter(Box::new(Items { list: self.clone(), left: 0..items.len() })),
            _ => Enumerator::NonEnumerable,
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        match self.json() {
            Json::Object(members) => Some(members.len()),
            Json::Array(items) => Some(items.len()),
            _ => None,
        }
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.if_paid(self.reach, || text_of(self.json()));
        out.write_str(self.if_paid(text.len(), || &*text))
    }
}

/// Goes through a list from either end, and skips to a slice's start without reading what is before it.
struct Items {
    list: Arc<Held>,
    left: Range<usize>,
}

impl Iterator for Items {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.list.get_value(&self.left.next()?.into())
    }

    fn nth(&mut self, skipped: usize) -> Option<Value> {
        self.list.get_value(&self.left.nth(skipped)?.into())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl DoubleEndedIterator for Items {
    fn next_back(&mut self) -> Option<Value> {
        self.list.get_value(&self.left.next_back()?.into())
    }
}
