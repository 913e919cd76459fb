//! The REST API of the original Synapse, so that programs which were written for it work.
//!
//! Each route calls operations, and gives their results in the original's shapes. It decides nothing, and no other crate
//! knows these shapes. `table` lists the routes.

mod agents;
mod chats;
mod endpoint;
mod events;
mod import;
mod knowledge;
mod request;
mod runs;
mod schedules;
mod table;
mod whole_run;
mod workflows;

use std::sync::Arc;

use synapse_http::openapi::{Section, error_code_schema, object_schema, text_schema};
use synapse_http::{Route, Server};
use synapse_operations::Operations;

pub fn routes(server: &Arc<Server>) -> Vec<Route> {
    table::endpoints().into_iter().map(|endpoint| endpoint.into_route(server)).collect()
}

/// Describes [`routes`] for `openapi.json`.
pub fn openapi_section(operations: &Operations) -> Section {
    Section {
        tag: "REST",
        error_name: "RestRefusal",
        error_schema: object_schema(&[("detail", text_schema()), ("code", error_code_schema())]),
        routes: table::endpoints().iter().map(|endpoint| endpoint.description(operations)).collect(),
    }
}
