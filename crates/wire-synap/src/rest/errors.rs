//! Errors in the one shape that both the adapter and the SDK can read.

use axum::response::Response;
use serde::Serialize;
use serde_json::Value;
use synapse_base::{Code, Error};
use synapse_http::openapi::{error_code_schema, object_schema, text_schema};
use synapse_http::{json_response, with_status_of};

/// The adapter prints `message` and then `detail.fix`. The SDK prints `detail`.
#[derive(Serialize)]
struct ErrorBody<'a> {
    error: &'static str,
    /// The first sentence of the error's message, which gives the cause.
    message: &'a str,
    detail: Detail<'a>,
}

#[derive(Serialize)]
struct Detail<'a> {
    code: &'static str,
    message: &'a str,
    /// The rest of the error's message, which gives the next step.
    fix: &'a str,
}

pub(super) fn error_schema() -> Value {
    let detail = object_schema(&[("code", error_code_schema()), ("message", text_schema()), ("fix", text_schema())]);
    object_schema(&[("error", error_code_schema()), ("message", text_schema()), ("detail", detail)])
}

pub(super) fn error_response(mut error: Error) -> Response {
    let code = error.code.name();
    // The adapter shows a message only if the status is 400.
    if matches!(error.code, Code::InvalidArguments | Code::UnreadableDocument) {
        error.code = Code::BadRequest;
    }
    let message = error.message.as_str();
    let (cause, fix) = match message.find(". ") {
        Some(full_stop) => (&message[..=full_stop], &message[full_stop + 2..]),
        None => (message, ""),
    };
    let body = ErrorBody { error: code, message: cause, detail: Detail { code, message, fix } };
    with_status_of(&error, json_response(&body))
}
