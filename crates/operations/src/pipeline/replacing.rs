//! Asking a person before their form replaces something.
//!
//! A program that gives a name in use means to replace that thing, but a person may not know that it is there. So an
//! operation notes what it replaces, and its commit is rolled back unless the person has agreed to lose each such
//! thing. This happens in the transaction of the change, under the workspace's lock, so nothing can come in between.

use std::collections::HashSet;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use synapse_base::words::quote;
use synapse_base::{Result, json, refuse};

/// A thing that is there already, and would be replaced.
#[derive(Clone, Serialize)]
pub struct Existing {
    /// What a form sends to say that this thing may be replaced.
    pub key: String,
    /// What would be lost, for a person to read.
    pub loss: String,
}

impl Existing {
    /// The key for a form that shows a thing and edits it. `shown` is the thing as it is listed, so the key stops
    /// matching when someone else changes the thing.
    pub fn key_of(kind: &str, shown: &impl Serialize) -> String {
        format!("{kind}:{}", json::fingerprint(json!(shown)))
    }

    pub fn key_by_name(kind: &str, name: &str) -> String {
        Self::key_of(kind, &name)
    }

    /// `contents` says what goes with it, such as "its instructions".
    pub(crate) fn named(kind: &str, name: &str, contents: &str) -> Self {
        Self { key: Self::key_by_name(kind, name), loss: format!("The {kind} {}, with {contents}", quote(name)) }
    }

    pub(crate) fn app(name: &str) -> Self {
        Self::named("app", name, "its address, its secrets and its tools")
    }

    pub(crate) fn tool(name: &str) -> Self {
        Self::named("tool", name, "all of its settings")
    }

    pub(crate) fn skill(name: &str) -> Self {
        Self::named("skill", name, "its instructions")
    }
}

/// Goes along with one call, and collects what that call would replace.
pub(crate) struct ReplaceGuard {
    /// The keys of what may be replaced. A dry run has none, because it only wants to know.
    agreed: Option<HashSet<String>>,
    /// What the current try at the change replaces.
    noted: Mutex<Vec<Existing>>,
    /// What a change that was otherwise valid would have replaced without agreement.
    to_ask_about: Mutex<Vec<Existing>>,
}

impl ReplaceGuard {
    pub(crate) fn allowing(agreed: HashSet<String>) -> Self {
        Self { agreed: Some(agreed), ..Self::for_a_dry_run() }
    }

    pub(crate) fn for_a_dry_run() -> Self {
        Self { agreed: None, noted: Mutex::default(), to_ask_about: Mutex::default() }
    }

    pub(crate) fn note(&self, replaced: Existing) {
        self.noted.lock().push(replaced);
    }

    pub(super) fn clear_notes(&self) {
        self.noted.lock().clear();
    }

    /// Refuses unless the person has agreed to all that was noted.
    pub(crate) fn check(&self) -> Result<()> {
        let noted = std::mem::take(&mut *self.noted.lock());
        let Some(agreed) = &self.agreed else {
            *self.to_ask_about.lock() = noted;
            return Ok(());
        };
        if noted.iter().any(|thing| !agreed.contains(&thing.key)) {
            *self.to_ask_about.lock() = noted;
            refuse!(NameTaken, "This would replace something that is there already, so nothing was done.");
        }
        Ok(())
    }

    pub(crate) fn things_to_ask_about(&self) -> Vec<Existing> {
        self.to_ask_about.lock().clone()
    }
}
