//! A print step leaves a tag that it cannot fill in as written, for a person to see. No tool is sent that text.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::quote;

use super::ROOT;
use super::thread::ThreadId;
use super::turn::{StepResult, Turn};
use crate::template::{Missing, Template};

const UNFILLED_TAGS: &str = "_/unfilled";

impl Turn<'_, '_> {
    pub(super) fn print(&mut self, id: ThreadId, template: &Template) -> StepResult<String> {
        let text = template.render(&self.view(id), Missing::AsWritten)?;
        if !text.contains('{') {
            return Ok(text);
        }
        let mut tags = template.tags_left_as_written(&self.view(id));
        tags.retain(|tag| self.unfilled_tags().all(|known| known != tag));
        if !tags.is_empty() {
            tags.extend(self.unfilled_tags().map(String::from));
            self.run.slots.put(ROOT, UNFILLED_TAGS, tags);
        }
        Ok(text)
    }

    fn unfilled_tags(&self) -> impl Iterator<Item = &str> {
        let tags = self.run.slots.get(ROOT, UNFILLED_TAGS).and_then(Value::as_array);
        tags.into_iter().flatten().filter_map(Value::as_str)
    }

    pub(super) fn check_is_filled_in(&self, arguments: &Object) -> StepResult {
        match self.unfilled_tags().find(|tag| arguments.values().any(|value| holds(value, tag))) {
            Some(tag) => Err(format!(
                "An argument holds {}, which a print step could not fill in, so nothing was sent. Mend that step.",
                quote(tag)
            )),
            None => Ok(()),
        }
    }
}

fn holds(value: &Value, tag: &str) -> bool {
    json::any_scalar(value, &|scalar| scalar.as_str().is_some_and(|text| text.contains(tag)))
}
