//! Results and errors as HTTP responses.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use synapse_base::{Code, Error};

pub fn json_response(body: &impl Serialize) -> Response {
    Json(body).into_response()
}

/// Writes an error in Synapse's own shape. The API of another product has its own, and uses [`with_status_of`].
pub fn error_response(error: &Error) -> Response {
    with_status_of(error, json_response(&error.to_json()))
}

/// Gives `body` the status of `error`, and the header that tells a client what to do about it.
pub fn with_status_of(error: &Error, body: impl IntoResponse) -> Response {
    let mut response = body.into_response();
    set_status(&mut response, error);
    response
}

fn set_status(response: &mut Response, error: &Error) {
    let status = StatusCode::from_u16(error.code.http_status());
    *response.status_mut() = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let headers = response.headers_mut();
    if error.code == Code::Unauthorized {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"synapse\""));
    } else if error.code == Code::Unavailable {
        headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    } else if let Some(seconds) = error.retry_after {
        headers.insert(header::RETRY_AFTER, seconds.into());
    }
}
