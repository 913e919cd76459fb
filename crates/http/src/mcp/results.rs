//! What the operations answer, in MCP's shapes.

use rmcp::ErrorData;
use rmcp::model::{
    self, CallToolResponse, CallToolResult, ContentBlock, CreateTaskResult, DetailedTask, InputRequests,
    InputRequiredResult, TaskPayload, TaskStatus, Tool, ToolAnnotations,
};
use serde_json::{Value, json};
use synapse_base::{Code, Error, Result};
use synapse_operations::mcp::{Form, Forms, McpTask, McpTaskState, ToolOutcome, result_text};
use synapse_operations::{Effect, Signature};

pub(super) fn protocol_error(error: Error) -> ErrorData {
    let kind = if error.code.http_status() < 500 { ErrorData::invalid_params } else { ErrorData::internal_error };
    kind(error.message, Some(json!({"code": error.code.name()})))
}

pub(super) fn of_call(tool: &str, result: Result<ToolOutcome>) -> Result<CallToolResponse, ErrorData> {
    Ok(match result {
        Ok(ToolOutcome::Result(value)) => tool_result(tool, Ok(value)).into(),
        Ok(ToolOutcome::Forms { forms, state }) => {
            InputRequiredResult::new(Some(input_requests(forms)?), Some(state)).into()
        }
        Ok(ToolOutcome::Task(new)) => CreateTaskResult::new(task(new)?.task).into(),
        // The client is at fault, and not its model.
        Err(error) if error.code == Code::BadRequest => return Err(protocol_error(error)),
        Err(error) => tool_result(tool, Err(error)).into(),
    })
}

pub(super) fn task(
    McpTask { id, tool, created_at, updated_at, message, poll_after, state }: McpTask,
) -> Result<DetailedTask, ErrorData> {
    let payload = match state {
        McpTaskState::Working => TaskPayload::Working,
        McpTaskState::Asking(forms) => TaskPayload::InputRequired { input_requests: input_requests(forms)? },
        McpTaskState::Done(value) => {
            TaskPayload::Completed { result: model::object(json!(tool_result(&tool, Ok(value)))) }
        }
        McpTaskState::Cancelled => TaskPayload::Cancelled,
    };
    let task = model::Task::new(id, TaskStatus::Working, created_at.to_string(), updated_at.to_string());
    Ok(DetailedTask::new(
        task.with_status_message(message).with_poll_interval_ms(poll_after.as_millis() as u64),
        payload,
    ))
}

fn input_requests(forms: Forms) -> Result<InputRequests, ErrorData> {
    let request = |(key, Form { message, schema })| {
        let params = json!({"mode": "form", "message": message, "requestedSchema": schema});
        // Through text, in case the form holds an integer past 64 bits.
        Ok((key, serde_json::from_str(&json!({"method": "elicitation/create", "params": params}).to_string())?))
    };
    forms
        .into_iter()
        .map(request)
        .collect::<serde_json::Result<_>>()
        .map_err(|cause| protocol_error(Error::new(Code::Internal, cause.to_string())))
}

pub(super) fn tool(signature: Signature) -> Tool {
    let annotations = ToolAnnotations::new()
        .read_only(signature.effect == Effect::Reads)
        .destructive(matches!(signature.effect, Effect::Replaces | Effect::Deletes));
    let mut tool =
        Tool::new(signature.name, signature.description, signature.input_schema).with_annotations(annotations);
    tool.output_schema = signature.output_schema;
    tool
}

/// The same content twice, because some clients show their model only the text and others only the structure.
fn tool_result(tool: &str, result: Result<Value>) -> CallToolResult {
    let (mut result, structure) = match result {
        Ok(mut value) => (CallToolResult::success(vec![ContentBlock::text(result_text(tool, &mut value))]), value),
        Err(error) => {
            let error = Error { message: synapse_base::words::shorten(&error.message, 16_000), ..error };
            (CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())]), error.to_json())
        }
    };
    result.structured_content = Some(structure);
    result
}
