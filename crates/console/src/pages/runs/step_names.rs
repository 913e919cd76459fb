//! A run's messages name a step by its id, which a program needs. A person knows the step by its name.

use std::collections::HashMap;

use maud::Markup;
use serde_json::Value;
use synapse_operations::catalog::runs::{RunResult, StepResult};
use synapse_operations::catalog::workflows::WorkflowDefinition;

use crate::{steps, ui};

/// In a message, a step follows these words. Anything else in backticks may be a key that is spelt like a step's id.
const BEFORE_A_STEP: [&str; 4] = ["Step ", "Loop ", " failed at ", " goes on at "];

/// An id has no name here if it has several, as it can in a child workflow or after a repair.
#[derive(Default)]
pub(crate) struct StepNames(HashMap<String, Option<String>>);

impl StepNames {
    pub(super) fn of<'r>(
        run: &RunResult,
        workflow: Option<&WorkflowDefinition>,
        records: impl Iterator<Item = &'r StepResult>,
    ) -> Self {
        let mut names = Self::default();
        for step in workflow.iter().flat_map(|workflow| workflow.steps()).filter_map(Value::as_object) {
            names.add(steps::id(step), steps::name(step));
        }
        for record in records.filter(|record| !record.is_a_repair()) {
            names.add(&record.step_id, &record.step_name);
        }
        if let Some(error) = &run.error {
            names.add(&error.step_id, &error.step_name);
        }
        names
    }

    fn add(&mut self, id: &str, name: &str) {
        let known = self.0.entry(id.into()).or_insert_with(|| Some(name.into()));
        known.take_if(|known| known != name);
    }

    /// Returns `None` for a step that goes by its id.
    pub(super) fn get(&self, id: &str) -> Option<&str> {
        self.0.get(id)?.as_deref().filter(|name| *name != id)
    }

    pub(super) fn message(&self, message: &str) -> Markup {
        ui::reworded_message(message, |before, quoted| {
            let is_a_step = BEFORE_A_STEP.iter().any(|words| before.ends_with(words));
            self.get(quoted).filter(|_| is_a_step).map(String::from)
        })
    }
}
