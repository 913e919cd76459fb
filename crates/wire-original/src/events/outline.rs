//! What events say about a step that its history does not record. It is read from the workflow's document.

use serde::Deserialize;
use serde_json::Value;
use synapse_base::json::items;
use synapse_base::{Code, Result};
use synapse_operations::catalog::runs::RunSummary;
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow};

use crate::request::Request;

const DEFAULT_LOOP_COUNT: u64 = 3;
const DEFAULT_MERGE_STRATEGY: &str = "list";

/// The steps of the run's own workflow. Those of its child workflows are not known here.
#[derive(Default)]
pub(super) struct Outline(Vec<StepSettings>);

impl Outline {
    pub(super) async fn read(request: &Request, run: &RunSummary) -> Result<Self> {
        let arguments = GetWorkflow::at(&run.orchestration_id, Some(run.orchestration_version));
        match request.operations.call(&request.context, &GET_ORCHESTRATION, arguments).await {
            Ok(workflow) => {
                let steps = workflow.steps().iter().filter_map(|step| StepSettings::deserialize(step).ok());
                Ok(Self(steps.collect()))
            }
            // The workflow has been deleted, or the run is a turn of a chat.
            Err(error) if error.code == Code::NotFound => Ok(Self::default()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn step(&self, id: &str) -> Option<&StepSettings> {
        self.0.iter().find(|step| step.id == id)
    }
}

/// A field that only some types of step use may hold anything in the others, so it stays JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StepSettings {
    id: String,
    name: Option<String>,
    #[serde(rename = "type")]
    pub(super) step_type: String,
    pub(super) if_condition: Value,
    pub(super) switch_expression: Value,
    route_map: Value,
    parallel_branches: Value,
    input_keys: Value,
    merge_strategy: Value,
    loop_count: Value,
    loop_over: Value,
    loop_while_condition: Value,
}

impl StepSettings {
    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }

    pub(super) fn branch_count(&self) -> usize {
        items(&self.parallel_branches).count()
    }

    pub(super) fn input_count(&self) -> usize {
        items(&self.input_keys).count()
    }

    pub(super) fn merge_strategy(&self) -> &str {
        self.merge_strategy.as_str().unwrap_or(DEFAULT_MERGE_STRATEGY)
    }

    /// The step that an evaluator goes to after `decision`.
    pub(super) fn route_for(&self, decision: &str) -> &Value {
        &self.route_map[decision]
    }

    /// How many passes a loop makes, if that is known before it runs.
    pub(super) fn pass_count(&self) -> Option<u64> {
        let is_counted = self.loop_over.is_null() && self.loop_while_condition.is_null();
        is_counted.then(|| self.loop_count.as_u64().unwrap_or(DEFAULT_LOOP_COUNT))
    }
}
