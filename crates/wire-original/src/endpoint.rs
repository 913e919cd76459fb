//! One route of this API: how it is served, and how it is described.

use std::sync::Arc;

use axum::http::Method;
use axum::response::Response;
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};
use synapse_base::json::{Object, kind};
use synapse_base::{Error, Result, refuse};
use synapse_http::openapi::{Field, Reply, RouteDescription, schema_of_fields, schema_without, signature_of};
use synapse_http::{Room, Route, Server, json_response, read_bytes, read_upload, with_status_of};
use synapse_operations::catalog::bundles::IMPORT_BUNDLE;
use synapse_operations::{OperationSpec, Operations, Transport};

use crate::request::Request;

type Handler = Box<dyn Fn(Request) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

pub(crate) struct Endpoint {
    method: Method,
    path: &'static str,
    handler: Handler,
    /// If this is set, the body may be a form, and may hold a document for this operation.
    uploads_to: Option<&'static OperationSpec>,
    takes_a_bundle: bool,
    summary: &'static str,
    fields: &'static [Field],
    /// If this is set, it describes the route in place of `summary` and `fields`.
    alias: Option<Alias>,
    is_a_stream: bool,
}

/// The route takes the arguments of an operation, except for those that its path gives.
struct Alias {
    operation: &'static OperationSpec,
    in_path: &'static [&'static str],
}

pub(crate) fn endpoint<F>(method: Method, path: &'static str, handle: fn(Request) -> F) -> Endpoint
where
    F: Future<Output = Result<Response>> + Send + 'static,
{
    let handler: Handler = Box::new(move |request| Box::pin(handle(request)));
    Endpoint {
        method,
        path,
        handler,
        uploads_to: None,
        takes_a_bundle: false,
        summary: "",
        fields: &[],
        alias: None,
        is_a_stream: false,
    }
}

/// Describing the route.
impl Endpoint {
    pub(crate) fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub(crate) fn fields(self, fields: &'static [Field]) -> Self {
        Self { fields, ..self }
    }

    pub(crate) fn alias_of(self, operation: &'static OperationSpec, in_path: &'static [&'static str]) -> Self {
        Self { alias: Some(Alias { operation, in_path }), ..self }
    }

    pub(crate) fn streaming(self) -> Self {
        Self { is_a_stream: true, ..self }
    }

    pub(crate) fn description(&self, operations: &Operations) -> RouteDescription {
        let (summary, arguments) = match &self.alias {
            Some(Alias { operation, in_path }) => {
                (operation.description, schema_without(&signature_of(operations, operation).input_schema, in_path))
            }
            None => (self.summary, schema_of_fields(self.fields)),
        };
        let reply =
            if self.is_a_stream { Reply::EventStream } else { Reply::Json(json!({"type": ["object", "array"]})) };
        RouteDescription::new(self.method.clone(), self.path, summary, arguments, reply)
    }
}

/// Serving the route.
impl Endpoint {
    pub(crate) fn uploading_to(self, operation: &'static OperationSpec) -> Self {
        Self { uploads_to: Some(operation), ..self }
    }

    pub(crate) fn taking_a_bundle(self) -> Self {
        Self { takes_a_bundle: true, ..self }
    }

    pub(crate) fn into_route(self, server: &Arc<Server>) -> Route {
        let method = self.method.clone();
        let path = self.path;
        Route::new(method, path, &Arc::new(ServedEndpoint { endpoint: self, server: server.clone() }), serve)
    }
}

struct ServedEndpoint {
    endpoint: Endpoint,
    server: Arc<Server>,
}

async fn serve(served: Arc<ServedEndpoint>, request: synapse_http::Request) -> Result<Response> {
    let outcome = admit_and_handle(&served.server, &served.endpoint, request).await;
    Ok(outcome.unwrap_or_else(|error| error_response(&error)))
}

async fn admit_and_handle(server: &Server, endpoint: &Endpoint, request: synapse_http::Request) -> Result<Response> {
    let context = server.admit(&request.head, Transport::Api).await?;
    let path = request.path_parameters()?;
    let fields = match endpoint.uploads_to {
        Some(operation) => {
            let room = Room::for_a_document_if(server.operations.allows(&context, operation));
            read_upload(&request.head, request.body, room).await?
        }
        None => {
            let takes_a_bundle = endpoint.takes_a_bundle && server.operations.allows(&context, &IMPORT_BUNDLE);
            read_fields(request, Room::for_a_bundle_if(takes_a_bundle)).await?
        }
    };
    (endpoint.handler)(Request { operations: server.operations.clone(), context, path, fields }).await
}

/// Returns the fields of the body, or those of the query if there is no body.
async fn read_fields(request: synapse_http::Request, room: Room) -> Result<Object> {
    let query = request.query();
    let body = read_bytes(request.body, room).await?;
    if body.is_empty() {
        return Ok(query);
    }
    match room.parse(&body)? {
        Value::Object(fields) => Ok(fields),
        other => refuse!(InvalidArguments, "The body must be a JSON object, but is {}.", kind(&other)),
    }
}

#[derive(Serialize)]
struct ErrorBody<'a> {
    detail: &'a str,
    code: &'static str,
}

fn error_response(error: &Error) -> Response {
    with_status_of(error, json_response(&ErrorBody { detail: &error.message, code: error.code.name() }))
}
