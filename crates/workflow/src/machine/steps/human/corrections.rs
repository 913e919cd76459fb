//! An approver's corrections to a draft. The run goes on with the text that they approved.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::{list, quote};

use super::answers::is_a_no;
use crate::State;
use crate::format::Step;
use crate::format::form::CORRECTIONS;
use crate::format::steps::Human;
use crate::machine::burst::Burst;
use crate::machine::state::{Key, ThreadId};

const NOTHING_TO_CORRECT: &str = "\
Nothing here can be corrected: only a text in `editable_keys` can. For a number, give the step a field in \
`human_fields`";

/// A form that has a field of that name keeps it for itself.
fn takes_corrections(human: &Human) -> bool {
    human.approval && !human.has_field(CORRECTIONS)
}

impl Burst<'_, '_> {
    pub(super) fn editable_keys(&self, id: ThreadId, human: &Human) -> Vec<String> {
        if !takes_corrections(human) {
            return Vec::new();
        }
        self.step(id).input_keys.iter().filter(|key| self.is_editable(id, human, key)).cloned().collect()
    }

    fn is_editable(&self, id: ThreadId, human: &Human, key: &String) -> bool {
        let program = self.program(id);
        let is_offered = if human.editable_keys.is_empty() {
            program.writers_of(key).any(Step::is_a_draft)
        } else {
            human.editable_keys.contains(key)
        };
        is_offered
            && self.view(id).get(key).is_some_and(Value::is_string)
            && !self.may_be_shown_in_another_branch(id, key)
            && !program.uses_an_earlier_copy(key, self.step(id))
    }

    /// One approver must not change a text that another is looking at.
    fn may_be_shown_in_another_branch(&self, id: ThreadId, key: &String) -> bool {
        let own_id = &self.step(id).id;
        let shows_it = |other: &Step| other.id != *own_id && other.is_human() && other.input_keys.contains(key);
        self.run.up_to_frame(id).any(|above| self.run.is_branch(above)) && self.program(id).steps().any(shows_it)
    }

    /// Takes the corrections out of `given`, and drops those that change nothing. A no has no corrections.
    pub(super) fn take_corrections(&self, id: ThreadId, human: &Human, given: &mut Object) -> Result<Object, String> {
        if !takes_corrections(human) {
            return Ok(Object::new());
        }
        let Some(written) = given.shift_remove(CORRECTIONS) else { return Ok(Object::new()) };
        let editable = self.editable_keys(id, human);
        if editable.is_empty() {
            return Err(NOTHING_TO_CORRECT.into());
        }
        if written.is_null() {
            return Ok(Object::new());
        }
        let Value::Object(mut corrections) = written else {
            return Err(format!("`{CORRECTIONS}` must be an object, but is {}", json::kind(&written)));
        };
        if is_a_no(given) {
            return Ok(Object::new());
        }
        let state = self.view(id);
        corrections.retain(|key, text| state.get(key).is_none_or(|old| normalised(old) != normalised(text)));
        for (key, text) in &corrections {
            self.check_correction(id, &editable, key, text)?;
        }
        Ok(corrections)
    }

    fn check_correction(&self, id: ThreadId, editable: &[String], key: &String, text: &Value) -> Result<(), String> {
        if !editable.contains(key) {
            return Err(format!("{} cannot be corrected. These take a text: {}", quote(key), list(editable)));
        }
        if text.as_str().is_none_or(|text| text.trim().is_empty()) {
            return Err(format!("{} takes a text that is not empty. To send nothing, refuse", quote(key)));
        }
        if let Some(entry) = self.program(id).state_schema.get(key)
            && !entry.options.is_empty()
        {
            entry.accept(text.clone()).map_err(|problem| format!("{} {problem}", quote(key)))?;
        }
        Ok(())
    }

    pub(crate) fn apply_correction(&mut self, id: ThreadId, key: &str, text: &Value) {
        self.run.slots.put(self.run.owner_for_writing(id, key), Key::State(key), text.clone());
        self.run.mark_fresh(id, key);
        for body in self.run.loop_bodies_in_scope(id) {
            self.correct_gathered(body, key, text);
        }
    }
}

/// A browser's form changes line ends, which is no correction.
fn normalised(text: &Value) -> Option<String> {
    Some(text.as_str()?.trim().replace("\r\n", "\n"))
}
