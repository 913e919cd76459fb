//! Counts the work of one condition, and stops it when that is too much.

use std::cell::Cell;

use super::Raised;
use super::object::Py;
use crate::work::BUILT_ITEM;

pub(super) struct Meter {
    spent: Cell<usize>,
    limit: usize,
}

impl Meter {
    pub(super) fn up_to(limit: usize) -> Self {
        Self { spent: Cell::new(0), limit }
    }

    pub(super) fn spent(&self) -> usize {
        self.spent.get().min(self.limit)
    }

    /// Where the amount is known, this is called before the work is done.
    pub(super) fn spend(&self, units: usize) -> Result<(), Raised> {
        self.spent.update(|spent| spent.saturating_add(units));
        if self.spent.get() > self.limit {
            return Err("TimeoutError: it takes more work than a condition may; use a transform step".into());
        }
        Ok(())
    }

    pub(super) fn spend_on_items(&self, count: usize) -> Result<(), Raised> {
        self.spend(count.saturating_mul(BUILT_ITEM))
    }

    /// Pays for going through a text or a container once.
    pub(super) fn spend_on(&self, value: &Py<'_>) -> Result<(), Raised> {
        match value {
            Py::Str(text) => self.spend(text.len()),
            other => self.spend_on_items(other.len().unwrap_or_default()),
        }
    }
}
