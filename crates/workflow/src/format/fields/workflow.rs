//! The fields of a workflow.

use super::field::{ALL, Field, Shape, field, unadvertised};

pub const WORKFLOW: &[Field] = &[
    field("name", Shape::Text, ALL, "Unique in the workspace."),
    field("description", Shape::Text, ALL, "What it does and when to use it."),
    field("steps", Shape::Steps, ALL, "Links decide their order, not this list."),
    field("entry_step_id", Shape::Text, ALL, "Where a run starts. Default: the first step."),
    field(
        "state_schema",
        Shape::Object,
        ALL,
        "Inputs and typed keys: {\"amount\": {\"type\": \"float\", \"description\": \"In euros\", \"required\": \
         true}}. Types: str int float bool list dict. Also default, enum.",
    ),
    field("offer_to_mcp", Shape::Flag, ALL, "Also serve it as a tool named run_<name>. Default false."),
    field("result_key", Shape::Text, ALL, "The response's state key. Default: the last one written."),
    field("persistent_keys", Shape::Texts, ALL, "State keys that start as the last completed run left them."),
    field("strict_state_types", Shape::Flag, ALL, "Fail, not warn, on an output of the wrong type."),
    field("max_total_turns", Shape::Count, ALL, "Most top-level steps a run may take. Default 100."),
    field("timeout_minutes", Shape::Count, ALL, "Most time in calls. Default 30, for each item in a loop."),
    field("max_run_usd", Shape::Amount, ALL, "Most that a run may spend on models."),
    unadvertised("max_total_cost_usd", Shape::Amount, ALL),
    unadvertised("max_run_credits", Shape::Amount, ALL),
    unadvertised("avatar", Shape::Any, ALL),
    unadvertised("trigger", Shape::Any, ALL),
    unadvertised("created_at", Shape::Any, ALL),
    unadvertised("updated_at", Shape::Any, ALL),
];
