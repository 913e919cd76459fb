//! A print step leaves a tag that it cannot fill in as written, for a person to see. No tool is sent that text.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::quote;

use crate::machine::burst::{Burst, StepResult};
use crate::machine::state::{Key, ROOT};

impl Burst<'_, '_> {
    fn unfilled_tags(&self) -> impl Iterator<Item = &str> {
        self.run.slots.get(ROOT, Key::UnfilledTags).into_iter().flat_map(json::items).filter_map(Value::as_str)
    }

    pub(crate) fn note_unfilled_tags(&mut self, mut tags: Vec<String>) {
        tags.retain(|tag| self.unfilled_tags().all(|known| known != tag));
        if !tags.is_empty() {
            tags.extend(self.unfilled_tags().map(String::from));
            self.run.slots.put(ROOT, Key::UnfilledTags, tags);
        }
    }

    pub(crate) fn check_is_filled_in(&self, arguments: &Object) -> StepResult {
        match self.unfilled_tags().find(|tag| arguments.values().any(|value| contains(value, tag))) {
            Some(tag) => Err(format!(
                "An argument holds {}, which a print step could not fill in, so nothing was sent. Fix that step.",
                quote(tag)
            )),
            None => Ok(()),
        }
    }
}

fn contains(value: &Value, tag: &str) -> bool {
    json::any_scalar(value, &|scalar| scalar.as_str().is_some_and(|text| text.contains(tag)))
}
