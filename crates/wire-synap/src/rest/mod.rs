//! The routes of the memory API. Each is another name for one operation.

mod errors;
mod unsupported;

use std::sync::Arc;

use axum::http::Method;
use axum::response::Response;
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_http::openapi::{Reply, RouteDescription, Section, names_in_path, schema_without, signature_of};
use synapse_http::{Request, Room, Route, Server, json_response, read_arguments, read_upload};
use synapse_operations::catalog::memory;
use synapse_operations::{OperationSpec, Operations, Transport};

use crate::operations;

struct Endpoint {
    method: Method,
    path: &'static str,
    operation: &'static OperationSpec,
}

/// The router and `openapi.json` are both made from this table.
fn endpoints() -> Vec<Endpoint> {
    let at = |method, path, operation: &'static OperationSpec| Endpoint { method, path, operation };
    vec![
        at(Method::GET, "/api/v1/auth/whoami", &operations::WHOAMI),
        at(Method::POST, "/api/v1/memories/create", &operations::CREATE_MEMORY),
        at(Method::POST, "/api/v1/memories/upload", &operations::UPLOAD_MEMORY),
        at(Method::POST, "/api/v1/memories/batch", &operations::CREATE_MEMORIES),
        at(Method::GET, "/api/v1/memories/status/{ingestion_id}", &operations::GET_INGESTION),
        at(Method::POST, "/api/v1/memories/forget", &operations::FORGET_MATCHING),
        at(Method::POST, "/v1/context/{level}/fetch", &operations::FETCH_CONTEXT),
        at(Method::POST, "/v1/conversations/messages", &operations::RECORD_MESSAGE),
        at(Method::POST, "/v1/conversations/messages/batch", &operations::RECORD_MESSAGES),
        at(Method::POST, "/v1/conversations/ingest", &operations::INGEST_CONVERSATION),
        at(Method::GET, "/v1/conversations/{conversation_id}/messages", &operations::LIST_MESSAGES),
        at(Method::GET, "/v1/conversations/{conversation_id}/context-for-prompt", &operations::GET_PROMPT_CONTEXT),
        at(Method::POST, "/v1/events/batch", &operations::REPORT_EVENTS),
        at(Method::POST, "/v1/data/delete", &operations::ERASE_DATA),
        at(Method::GET, "/v1/data/delete/{deletion_id}", &operations::GET_ERASURE),
        at(Method::GET, "/api/v1/memories/{memory_id}", &memory::GET_MEMORY),
        at(Method::PATCH, "/api/v1/memories/{memory_id}", &memory::UPDATE_MEMORY),
        at(Method::DELETE, "/api/v1/memories/{memory_id}", &memory::DELETE_MEMORY),
    ]
}

pub fn routes(server: &Arc<Server>) -> Vec<Route> {
    let mut routes = Vec::new();
    for Endpoint { method, path, operation } in endpoints() {
        let alias = Arc::new(Alias { server: server.clone(), operation });
        routes.push(Route::new(method, path, &alias, Alias::serve));
    }
    routes.extend(unsupported::routes());
    routes
}

/// Describes [`routes`] for `openapi.json`.
pub fn openapi_section(operations: &Operations) -> Section {
    let mut routes = Vec::new();
    for Endpoint { method, path, operation } in endpoints() {
        let signature = signature_of(operations, operation);
        let arguments = schema_without(&signature.input_schema, &names_in_path(path));
        let reply = Reply::Json(json!(signature.output_schema));
        routes.push(RouteDescription::new(method, path, operation.description, arguments, reply));
    }
    Section { tag: "Memory", error_name: "MemoryRefusal", error_schema: errors::error_schema(), routes }
}

struct Alias {
    server: Arc<Server>,
    operation: &'static OperationSpec,
}

impl Alias {
    async fn serve(self: Arc<Self>, request: Request) -> Result<Response> {
        match self.call(request).await {
            Ok(result) => Ok(json_response(&result)),
            Err(error) => Ok(errors::error_response(error)),
        }
    }

    /// The arguments come from the body, the query and the path. Where they share a name, the later one counts.
    async fn call(&self, request: Request) -> Result<Value> {
        let operations = &self.server.operations;
        let context = self.server.admit(&request.head, Transport::Api).await?;
        let query = request.query();
        let path = request.path_parameters();
        let mut arguments = if operations.takes_a_document(&context, Some(self.operation.name)) {
            read_upload(&request.head, request.body, Room::ForADocument).await?
        } else if matches!(request.head.method, Method::POST | Method::PATCH) {
            read_arguments(request.body, Room::Usual).await?
        } else {
            Object::new()
        };
        arguments.extend(query);
        path?.add_to(&mut arguments);
        operations.call_json(&context, self.operation.name, arguments).await
    }
}
