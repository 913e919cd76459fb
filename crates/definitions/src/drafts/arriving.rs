//! The definitions that are saved together with a draft.

use std::collections::BTreeSet;

use serde_json::Value;

/// Holds their ids and names. A reference to one of them must not be taken for a stored definition of the same name.
#[derive(Default)]
pub struct Arriving(BTreeSet<String>);

impl Arriving {
    pub fn add(&mut self, reference: String) {
        self.0.insert(reference);
    }

    /// Returns the reference in `field`, unless it is to one of those that arrive.
    pub(super) fn stored_reference<'f>(&self, field: &'f Value) -> Option<&'f str> {
        field.as_str().filter(|reference| !self.0.contains(*reference))
    }
}
