//! Sending the browser on after a form.

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};

/// Returns `address` if it is a path of this server, and otherwise the home page.
pub(crate) fn local_path(address: Option<&str>) -> &str {
    match address {
        Some(path) if is_local(path) => path,
        _ => "/",
    }
}

fn is_local(path: &str) -> bool {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    is_plain && path.starts_with('/') && !path.starts_with("//")
}

/// The script cannot see where a redirect leads, so it gets the path in a header of its own.
pub(crate) fn go_to(head: &Parts, path: &str) -> Response {
    if head.headers.contains_key("x-script") {
        (StatusCode::NO_CONTENT, [("x-then", path)]).into_response()
    } else {
        Redirect::to(path).into_response()
    }
}
