//! A compiled workflow, and what callers can ask about it.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use synapse_base::files::File;
use synapse_base::json::Object;
use synapse_base::money::{Credits, Usd};
use synapse_base::words::{quote, suggest};

use super::form::{CORRECTIONS, TIMED_OUT};
use super::state_schema::{Entry, StateSchema};
use super::steps::{Action, Step};
use crate::keys::{HUMAN_RESPONSE, LAST_ERROR, MESSAGE_KEYS};

/// The tool that runs a workflow has these arguments of its own, so they are not inputs.
const RESERVED_ARGUMENTS: [&str; 3] = ["message", "wait_seconds", "idempotency_key"];
const MOST_INPUTS_SPELL_CHECKED: usize = 20;

#[derive(Debug, Clone)]
pub struct Program {
    pub name: String,
    pub description: String,
    pub offer_to_mcp: bool,
    pub state_schema: StateSchema,
    /// These keys start as the last completed run left them.
    pub persistent_keys: Vec<String>,
    pub max_usd: Option<Usd>,
    pub max_credits: Option<Credits>,
    pub(crate) steps: IndexMap<String, Step>,
    pub(crate) entry: String,
    pub(crate) result_key: Option<String>,
    pub(crate) strict_state_types: bool,
    /// The `max_total_turns` of the document: how many top-level steps a run may take.
    pub(crate) max_steps_taken: u32,
    pub(crate) timeout_minutes: Option<u32>,
    /// The program's one step is a turn of a chat.
    pub(crate) is_chat: bool,
    /// An error route can lead back over a write, so a run keeps a list of the writes that it has sent.
    pub(crate) may_rewind: bool,
    /// The names of the fields of all its forms, whether a person or a model fills them in.
    pub(super) form_fields: BTreeSet<String>,
    /// The stored files that it names, such as the default of an input.
    pub files: Vec<File>,
    pub(super) layout: Layout,
}

/// How the steps are placed in loops and parallels. Each map has a step's id as its key.
#[derive(Debug, Clone, Default)]
pub(super) struct Layout {
    /// The loops and parallels whose lists name the step.
    pub(super) listed_in: HashMap<String, Vec<String>>,
    /// The loops and parallels that run the step directly, by their lists or by a link.
    pub(super) containers: HashMap<String, Vec<String>>,
    /// Where the list of a loop or branch goes on after the step.
    pub(super) next_listed: HashMap<String, BTreeSet<String>>,
    /// The targets of the step's links that are outside its loop or branch.
    pub(super) exits: HashMap<String, BTreeSet<String>>,
}

impl Program {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.values()
    }

    pub fn step(&self, id: &str) -> Option<&Step> {
        self.steps.get(id)
    }

    /// The keys that a caller is meant to supply: those that are described and that no step writes.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.state_schema.entries().filter(|(key, entry)| {
            let is_declared = entry.required || !entry.description.is_empty();
            is_declared && !RESERVED_ARGUMENTS.contains(key) && self.writers_of(key).next().is_none()
        })
    }

    /// The required inputs that `step` does not pass when it runs this program as its child.
    pub fn inputs_missing_from(&self, step: &Step) -> Vec<&str> {
        let mut given: Vec<_> = step.input_keys.iter().map(String::as_str).collect();
        if let Action::Workflow(child) = &step.action {
            given.extend(child.inputs.names());
        }
        let needed = self.state_schema.entries().filter(|(_, entry)| entry.required && entry.default.is_none());
        needed.map(|(key, _)| key).filter(|key| !given.contains(key)).collect()
    }

    /// Says why another workflow or an agent cannot run this one, if that is so.
    pub fn why_it_cannot_be_a_child(&self) -> Option<&'static str> {
        (!self.persistent_keys.is_empty()).then_some(
            "It has `persistent_keys`, so it can only be a run of its own. Move those keys to the workflow that runs \
             it, and pass their values as `inputs`.",
        )
    }

    /// The steps whose `output_key` is `key`.
    pub(crate) fn writers_of(&self, key: &str) -> impl Iterator<Item = &Step> {
        self.steps().filter(move |step| step.writes(key))
    }

    /// Every key that a caller, a step or the machine can give a value.
    pub(crate) fn written_keys(&self) -> BTreeSet<&str> {
        let mut written: BTreeSet<_> = self.state_schema.entries().map(|(key, _)| key).collect();
        written.extend(self.persistent_keys.iter().map(String::as_str));
        written.extend(MESSAGE_KEYS);
        written.extend([HUMAN_RESPONSE, LAST_ERROR]);
        for step in self.steps() {
            written.extend(step.output_key.as_deref());
            if let Some(looping) = step.as_loop() {
                written.extend([looping.item_key.as_str(), looping.index_key.as_str()]);
                written.extend(looping.errors_key());
            }
        }
        written
    }

    /// A loop stores its results under a number for each key: the position of the first step that writes it.
    pub(crate) fn number_of_key(&self, key: &str) -> Option<u32> {
        self.steps().position(|step| step.writes(key)).map(|position| position as u32)
    }

    pub(crate) fn key_with_number(&self, number: u32) -> Option<&str> {
        self.steps.get_index(number as usize)?.1.output_key.as_deref()
    }

    /// Whether some step reads `key`, or reads the state in a way that may reach any key.
    pub(crate) fn may_read(&self, key: &str) -> bool {
        self.steps().any(|step| step.reads.any_key || step.reads.names(key))
    }

    /// Whether `object` is a form that was filled in without `field`. An answer is copied to many places, such as a
    /// loop's list, so it is known by its keys.
    pub(crate) fn is_left_out(&self, object: &Object, field: &str) -> bool {
        let fits_a_form = |key: &String| self.form_fields.contains(key) || key == CORRECTIONS || key == TIMED_OUT;
        self.form_fields.contains(field) && !object.contains_key(field) && object.keys().all(fits_a_form)
    }

    /// Refuses an input that nothing reads and that looks like a declared one, whose default would be used silently.
    pub(crate) fn check_spelling(&self, inputs: &Object) -> Result<(), String> {
        let undeclared = inputs.keys().filter(|key| self.state_schema.get(key).is_none());
        for key in undeclared.take(MOST_INPUTS_SPELL_CHECKED) {
            if self.may_read(key) {
                continue;
            }
            let left_out = self.inputs().map(|(key, _)| key).filter(|key| !inputs.contains_key(*key));
            let hint = suggest(key, left_out);
            if !hint.is_empty() {
                return Err(format!("The workflow has no input {}.{hint} Nothing was started.", quote(key)));
            }
        }
        Ok(())
    }
}
