//! The plain API: every operation as JSON over HTTP. Results are never cut here.

use std::sync::Arc;

use axum::http::Method;
use axum::response::Response;
use serde::Serialize;
use synapse_base::Result;
use synapse_operations::{Signature, Transport};

use crate::admission::Server;
use crate::body::{Room, read_arguments};
use crate::responses::json_response;
use crate::routing::{Request, Route};

pub const OPERATIONS_PATH: &str = "/api/v1/operations";

pub(crate) fn routes(server: &Arc<Server>) -> Vec<Route> {
    vec![
        Route::new(Method::GET, OPERATIONS_PATH, server, list),
        Route::new(Method::POST, "/api/v1/operations/{name}", server, call),
    ]
}

#[derive(Serialize)]
struct OperationList {
    operations: Vec<Signature>,
}

async fn list(server: Arc<Server>, request: Request) -> Result<Response> {
    let context = server.admit(&request.head, Transport::Api).await?;
    let operations = server.operations.list(&context).await?;
    Ok(json_response(&OperationList { operations }))
}

async fn call(server: Arc<Server>, request: Request) -> Result<Response> {
    let path = request.path_parameters()?;
    let name = path.get("name");
    let context = server.admit(&request.head, Transport::Api).await?;
    let room = if server.operations.takes_a_bundle(&context, name) {
        Room::ForABundle
    } else {
        Room::for_a_document_if(server.operations.takes_a_document(&context, Some(name)))
    };
    let arguments = read_arguments(request.body, room).await?;
    let result = server.operations.call_json(&context, name, arguments).await?;
    Ok(json_response(&result))
}
