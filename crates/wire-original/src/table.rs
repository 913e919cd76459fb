//! Every route of this API. The router and `openapi.json` are both made from this table.

use axum::http::Method;
use synapse_http::openapi::Field;
use synapse_operations::catalog::knowledge::{
    ADD_DOCUMENT, CREATE_KNOWLEDGE_BASE, LIST_DOCUMENTS, SEARCH_PASSAGES, UPDATE_KNOWLEDGE_BASE,
};
use synapse_operations::catalog::schedules::{CREATE_SCHEDULE, RUN_SCHEDULE, UPDATE_SCHEDULE};

use crate::endpoint::{Endpoint, endpoint};
use crate::{agents, chats, import, knowledge, runs, schedules, workflows};

const TEXT: &[&str] = &["string"];

const CHAT_FIELDS: &[Field] = &[
    Field::required("message", TEXT),
    Field::optional("agent", TEXT),
    Field::optional("session_id", TEXT),
    Field::optional("user_id", TEXT),
    Field::optional("customer_id", TEXT),
];
const APPROVAL_FIELDS: &[Field] =
    &[Field::required("approve", &["boolean"]), Field::optional("reason", TEXT), Field::optional("approval_id", TEXT)];
const RUN_FIELDS: &[Field] = &[Field::optional("message", TEXT), Field::optional("initial_state", &["object"])];
const RESUME_FIELDS: &[Field] =
    &[Field::required("response", &["object", "string"]), Field::optional("question_id", TEXT)];
const IMPORT_FIELDS: &[Field] = &[
    Field::required("bundle", &["object"]),
    Field::optional("selected_orchestration_ids", &["array"]),
    Field::optional("selected_agent_ids", &["array"]),
    Field::optional("selected_mcp_server_names", &["array"]),
    Field::optional("selected_custom_tool_names", &["array"]),
];

pub(crate) fn endpoints() -> Vec<Endpoint> {
    let groups = [for_chats(), for_definitions(), for_runs(), for_schedules(), for_knowledge(), for_imports()];
    groups.into_iter().flatten().collect()
}

fn for_chats() -> Vec<Endpoint> {
    vec![
        endpoint(Method::POST, "/api/v1/chat", chats::send)
            .summary("Send an agent a message, and wait until its turn ends or pauses.")
            .fields(CHAT_FIELDS),
        endpoint(Method::POST, "/api/v1/chat/stream", chats::send_and_stream)
            .summary("Send an agent a message, and follow its turn.")
            .fields(CHAT_FIELDS)
            .streaming(),
        endpoint(Method::POST, "/api/v1/chat/{id}/approve", chats::approve_and_stream)
            .summary("Decide on a held call, and follow the turn.")
            .fields(APPROVAL_FIELDS)
            .streaming(),
        endpoint(Method::POST, "/api/v1/chat/{id}/cancel", chats::cancel).summary("Stop the turn that a chat is in."),
    ]
}

fn for_definitions() -> Vec<Endpoint> {
    vec![
        endpoint(Method::GET, "/api/v1/agents", agents::list).summary("List the agents."),
        endpoint(Method::GET, "/api/v1/agents/{id}", agents::get).summary("Read an agent, in short."),
        endpoint(Method::GET, "/api/v1/orchestrations", workflows::list).summary("List the workflows."),
        endpoint(Method::GET, "/api/v1/orchestrations/{id}", workflows::get).summary("Read a workflow."),
    ]
}

fn for_runs() -> Vec<Endpoint> {
    vec![
        endpoint(Method::POST, "/api/v1/orchestrations/{id}/run", runs::start_and_wait)
            .summary("Start a run, and wait until it ends or pauses.")
            .fields(RUN_FIELDS),
        endpoint(Method::POST, "/api/v1/orchestrations/{id}/run/stream", runs::start_and_stream)
            .summary("Start a run, and follow it.")
            .fields(RUN_FIELDS)
            .streaming(),
        endpoint(Method::GET, "/api/v1/orchestrations/runs", runs::list).summary("List the newest runs."),
        endpoint(Method::GET, "/api/v1/orchestrations/runs/{id}", runs::get)
            .summary("Read a run, with its state and history."),
        endpoint(Method::GET, "/api/v1/orchestrations/runs/{id}/events", runs::events_so_far)
            .summary("A run's events so far."),
        endpoint(Method::GET, "/api/v1/orchestrations/runs/{id}/events/stream", runs::stream_events)
            .summary("Follow a run from its start.")
            .streaming(),
        endpoint(Method::POST, "/api/v1/orchestrations/runs/{id}/resume", runs::resume_and_wait)
            .summary("Answer a run, and wait until it ends or pauses.")
            .fields(RESUME_FIELDS),
        endpoint(Method::POST, "/api/v1/orchestrations/runs/{id}/resume/stream", runs::resume_and_stream)
            .summary("Answer a run, and follow it.")
            .fields(RESUME_FIELDS)
            .streaming(),
        endpoint(Method::POST, "/api/v1/orchestrations/runs/{id}/cancel", runs::cancel).summary("Stop a run."),
    ]
}

fn for_schedules() -> Vec<Endpoint> {
    const ALL: &str = "/api/v1/schedules";
    const ONE: &str = "/api/v1/schedules/{id}";
    vec![
        endpoint(Method::GET, ALL, schedules::list).summary("List the schedules."),
        endpoint(Method::POST, ALL, schedules::create).alias_of(&CREATE_SCHEDULE, &[]),
        endpoint(Method::GET, ONE, schedules::get).summary("Read a schedule."),
        endpoint(Method::PUT, ONE, schedules::update).alias_of(&UPDATE_SCHEDULE, &["schedule_id"]),
        endpoint(Method::PATCH, ONE, schedules::update).alias_of(&UPDATE_SCHEDULE, &["schedule_id"]),
        endpoint(Method::DELETE, ONE, schedules::delete).summary("Delete a schedule, at once."),
        endpoint(Method::POST, "/api/v1/schedules/{id}/run", schedules::run).alias_of(&RUN_SCHEDULE, &["schedule_id"]),
    ]
}

fn for_knowledge() -> Vec<Endpoint> {
    const BASES: &str = "/api/v1/knowledge/bases";
    const BASE: &str = "/api/v1/knowledge/bases/{id}";
    const DOCUMENTS: &str = "/api/v1/knowledge/bases/{id}/documents";
    const DOCUMENT: &str = "/api/v1/knowledge/bases/{id}/documents/{document}";
    vec![
        endpoint(Method::POST, "/api/v1/knowledge/search", knowledge::search).alias_of(&SEARCH_PASSAGES, &[]),
        endpoint(Method::GET, BASES, knowledge::list_bases).summary("List the knowledge bases."),
        endpoint(Method::POST, BASES, knowledge::create_base).alias_of(&CREATE_KNOWLEDGE_BASE, &[]),
        endpoint(Method::GET, BASE, knowledge::get_base).summary("Read a base."),
        endpoint(Method::PUT, BASE, knowledge::update_base).alias_of(&UPDATE_KNOWLEDGE_BASE, &["kb"]),
        endpoint(Method::PATCH, BASE, knowledge::update_base).alias_of(&UPDATE_KNOWLEDGE_BASE, &["kb"]),
        endpoint(Method::DELETE, BASE, knowledge::delete_base).summary("Delete a base and its documents, at once."),
        endpoint(Method::GET, DOCUMENTS, knowledge::list_documents).alias_of(&LIST_DOCUMENTS, &["kb"]),
        endpoint(Method::POST, DOCUMENTS, knowledge::add_document)
            .alias_of(&ADD_DOCUMENT, &["kb"])
            .uploading_to(&ADD_DOCUMENT),
        endpoint(Method::GET, DOCUMENT, knowledge::get_document).summary("Read a document's status and metadata."),
        endpoint(Method::DELETE, DOCUMENT, knowledge::delete_document).summary("Delete a document, at once."),
    ]
}

fn for_imports() -> Vec<Endpoint> {
    vec![
        endpoint(Method::POST, "/api/import", import::import)
            .summary("Import what is selected of a bundle.")
            .fields(IMPORT_FIELDS)
            .taking_a_bundle(),
    ]
}
