//! Tools as the list shows them. It has no room to spell out every argument and result, as the plain API's listing does.
//!
//! A call is still read by the whole schema. What is left out here, a model finds with `get_guide`.

use std::sync::Arc;

use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_operations::pipeline::Signature;

/// The fields of a step that a simple workflow needs.
const BASIC_STEP_FIELDS: &[&str] = &[
    "id",
    "type",
    "name",
    "next_step_id",
    "output_key",
    "input_keys",
    "prompt_template",
    "model",
    "human_prompt",
    "approval",
    "if_condition",
    "if_true_step_id",
    "if_false_step_id",
    "forced_tool",
    "tool_arguments",
    "transform_code",
    "print_content",
];
const OTHER_STEP_FIELDS: &str = "For all other fields and types, read get_guide's topic steps.";

/// Arguments that are listed with their type alone, because few calls need them or another tool explains them.
const UNEXPLAINED: &[(&str, &[&str])] = &[
    ("create_orchestration", &["strict_state_types", "max_total_turns", "timeout_minutes", "max_run_usd"]),
    ("create_http_tool", &["name", "parse_xml", "styles", "max_concurrency"]),
    ("import_openapi", &["headers", "base_url"]),
    ("create_webhook", &["dedupe_by", "event_types", "keep_address"]),
    ("create_schedule", &["missed_run_policy", "overlap"]),
    ("answer_model", &["question_id", "wait_seconds"]),
    ("retry_run", &["wait_seconds"]),
    ("replay_runs", &["since"]),
    ("list_runs", &["until"]),
    ("chat_with_agent", &["customer_id"]),
    ("list_recent_memories", &["user_id", "customer_id"]),
    ("forget_memories", &["customer_id"]),
    (
        "create_agent",
        &[
            "max_turns",
            "type",
            "delegate_agent_ids",
            "team",
            "orchestration_id",
            "reasoning_effort",
            "max_output_tokens",
        ],
    ),
    (
        "update_schedule",
        &[
            "prompt",
            "inputs",
            "enabled",
            "missed_run_policy",
            "cron_expression",
            "timezone",
            "interval_value",
            "interval_unit",
        ],
    ),
];

pub(super) fn in_brief(mut signature: Signature) -> Signature {
    if let Some((_, unexplained)) = UNEXPLAINED.iter().find(|(tool, _)| *tool == signature.name) {
        let arguments = &mut Arc::make_mut(&mut signature.input_schema)["properties"];
        for name in *unexplained {
            if let Some(Value::Object(argument)) = arguments.get_mut(name) {
                argument.shift_remove("description");
            }
        }
    }
    if signature.name == "create_orchestration" {
        keep_basic_fields(&mut Arc::make_mut(&mut signature.input_schema)["properties"]["steps"]["items"]);
    }
    let mut result = Object::new();
    result.insert("type".into(), "object".into());
    result.insert("properties".into(), main_fields_of(&signature.name));
    signature.output_schema = Some(result.into());
    signature
}

fn keep_basic_fields(step: &mut Value) {
    if let Value::Object(fields) = &mut step["properties"] {
        fields.retain(|name, _| BASIC_STEP_FIELDS.contains(&name.as_str()));
    }
    step["description"] = OTHER_STEP_FIELDS.into();
    step["additionalProperties"] = true.into();
}

/// The fields that clients build on, for the few tools whose results they do. None is required and `error` is among
/// them, because a refusal must match the schema too.
fn main_fields_of(tool: &str) -> Value {
    let text = || json!({"type": "string"});
    let object = || json!({"type": "object", "properties": {}});
    let objects = || json!({"type": "array", "items": object()});
    let run = || {
        json!({
            "run_id": text(),
            "status": text(),
            "response": text(),
            "error": object(),
            "next": text(),
            "queue_position": {"type": "integer"},
            "human_input_required": object(),
            "questions": objects(),
        })
    };
    match tool {
        "run_orchestration" => run(),
        "get_run" => {
            let mut fields = run();
            fields["steps"] = objects();
            fields["next_cursor"] = text();
            fields["state"] = object();
            fields
        }
        "chat_with_agent" => json!({
            "status": text(),
            "response": text(),
            "session_id": text(),
            "run_id": text(),
            "citations": objects(),
            "next": text(),
            "pending_call": object(),
            "error": object(),
        }),
        "log_exchange" | "recall_context" | "list_recent_memories" | "check_memory_status" => json!({
            "result": text(),
            "ingestion_id": text(),
            "status": text(),
            "memories": {"type": "array", "items": {}},
            "error": object(),
        }),
        _ => json!({}),
    }
}

#[cfg(test)]
mod tests {
    use synapse_operations::{catalog, signatures};

    use super::*;

    #[test]
    fn each_field_of_a_brief_result_is_in_the_whole_result_with_the_same_type() {
        for entry in signatures(&catalog::all(&synapse_wire_synap::OPERATIONS)) {
            let tool = &entry.signature.name;
            let whole = &entry.signature.output_schema.as_ref().unwrap()["properties"];
            for (name, brief) in main_fields_of(tool).as_object().unwrap() {
                assert!(name == "error" || whole[name]["type"] == brief["type"], "{name} of {tool}");
            }
        }
    }

    #[test]
    fn each_argument_that_is_named_here_exists() {
        let all = signatures(&catalog::all(&synapse_wire_synap::OPERATIONS));
        let arguments_of =
            |tool| &all.iter().find(|entry| entry.signature.name == tool).unwrap().signature.input_schema["properties"];
        for (tool, unexplained) in UNEXPLAINED {
            for name in *unexplained {
                assert!(arguments_of(*tool)[name].is_object(), "{name} of {tool}");
            }
        }
        for name in BASIC_STEP_FIELDS {
            assert!(arguments_of("create_orchestration")["steps"]["items"]["properties"][name].is_object(), "{name}");
        }
    }
}
