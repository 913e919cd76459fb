//! The routes that read workflows, which the original calls orchestrations.

use axum::response::Response;
use serde_json::Value;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_http::json_response;
use synapse_operations::PageRequest;
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow, LIST_ORCHESTRATIONS};

use crate::request::Request;

pub(crate) async fn list(request: Request) -> Result<Response> {
    let all = request.operations.call_for_all(&request.context, &LIST_ORCHESTRATIONS, PageRequest::default()).await?;
    Ok(json_response(&all))
}

/// Gives the live version, because this API's clients read a workflow in order to run it.
pub(crate) async fn get(request: Request) -> Result<Response> {
    let arguments = GetWorkflow::live(request.id());
    let mut workflow = request.operations.call(&request.context, &GET_ORCHESTRATION, arguments).await?;
    if let Some(Value::Array(steps)) = workflow.other_fields.get_mut("steps") {
        for step in steps.iter_mut().filter_map(Value::as_object_mut) {
            add_expected_fields(step);
        }
    }
    Ok(json_response(&workflow))
}

/// A step is shown as its author wrote it. Clients expect each to have a `label` and an `agent_id` too, even if empty.
fn add_expected_fields(step: &mut Object) {
    let text_of = |field: &str| step.get(field).and_then(Value::as_str).unwrap_or_default().to_owned();
    let label = text_of("name");
    let agent_id = text_of("agent_id");
    step.insert("label".into(), label.into());
    step.insert("agent_id".into(), agent_id.into());
}
