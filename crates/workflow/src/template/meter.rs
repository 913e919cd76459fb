//! Counts the work of filling in one template, and stops it when that is too much.

use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::Value;
use minijinja::value::ValueKind;
use synapse_base::limits::{JSON_DEPTH, MIB, RUN_STATE_BYTES};

use super::Why;
use super::held::Held;
use crate::work::{BUILT_ITEM, COMPARED_ITEM};

pub(super) const TOO_MUCH_WORK: &str = "it takes more work than a step's templates may; use a transform step";

/// The engine wants values that can be sent between threads, and those of the state hold the meter.
#[derive(Debug)]
pub(super) struct Meter {
    spent: AtomicUsize,
    limit: usize,
}

/// What was found in going through a value.
#[derive(Default)]
pub(super) struct Weight {
    pub(super) units: usize,
    /// The value is missing, or something in it is.
    pub(super) has_gaps: bool,
}

impl Meter {
    pub(super) fn up_to(limit: usize) -> Self {
        Self { spent: AtomicUsize::new(0), limit }
    }

    pub(super) fn spent(&self) -> usize {
        self.spent.load(Ordering::Relaxed).min(self.limit)
    }

    pub(super) fn left(&self) -> usize {
        self.limit - self.spent()
    }

    /// Where the amount is known, this is called before the work is done. Once it has failed it always does.
    pub(super) fn spend(&self, units: usize) -> Result<(), Why> {
        let spent = self.spent.load(Ordering::Relaxed).saturating_add(units);
        self.spent.store(spent, Ordering::Relaxed);
        if spent > self.limit { Err(TOO_MUCH_WORK.into()) } else { Ok(()) }
    }

    pub(super) fn spend_on_each(&self, count: usize, units: usize) -> Result<(), Why> {
        self.spend(count.saturating_mul(units))
    }

    /// Pays for going through all of `values` once. A list that holds another many times is small in memory, but not
    /// here. What the state holds pays for itself as it is read.
    pub(super) fn weigh<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Result<Weight, Why> {
        let mut weight = Weight::default();
        for value in values {
            self.add_weight(value, JSON_DEPTH, &mut weight)?;
        }
        Ok(weight)
    }

    fn add_weight(&self, value: &Value, levels_left: usize, weight: &mut Weight) -> Result<(), Why> {
        let units = COMPARED_ITEM + value.as_str().map_or(0, str::len);
        self.spend(units)?;
        weight.units += units;
        weight.has_gaps |= value.is_undefined();
        let Some(made) = value.as_object().filter(|_| Held::of(value).is_none()) else { return Ok(()) };
        let levels_left =
            levels_left.checked_sub(1).ok_or_else(|| format!("a value nests deeper than {JSON_DEPTH} levels"))?;
        for (name, member) in made.try_iter_pairs().into_iter().flatten() {
            self.add_weight(&name, levels_left, weight)?;
            self.add_weight(&member, levels_left, weight)?;
        }
        Ok(())
    }

    /// Pays for a value that the engine has made. A list that it only promises, as for `range`, is made here.
    pub(super) fn keep(&self, value: Value) -> Result<Value, Why> {
        if let Some(text) = value.as_str() {
            self.spend(check_length(text.len())?)?;
        } else if value.kind() == ValueKind::Iterable {
            return self.items(&value).map(Value::from);
        }
        Ok(value)
    }

    /// A list's items, an object's keys or a text's characters. Null has none.
    pub(super) fn items(&self, value: &Value) -> Result<Vec<Value>, Why> {
        if let Some(list) = Held::of(value).filter(|_| value.kind() == ValueKind::Seq) {
            let items = list.items().collect();
            return self.spend(0).map(|()| items);
        }
        let items = value.try_iter().map_err(|_| format!("{} is no list", super::engine::kind(value)))?;
        items.map(|item| self.spend(BUILT_ITEM).map(|()| item)).collect()
    }
}

/// Returns `bytes` if a text may be that long.
pub(super) fn check_length(bytes: usize) -> Result<usize, Why> {
    if bytes > RUN_STATE_BYTES {
        return Err(format!("the text is past the limit of {} MiB", RUN_STATE_BYTES / MIB));
    }
    Ok(bytes)
}
