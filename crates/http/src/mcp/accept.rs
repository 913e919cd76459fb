//! rmcp insists that a client accepts both JSON and event streams. Real clients often name one, or none.

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Accepts {
    Json,
    Stream,
    Both,
}

impl Accepts {
    /// Reads the header, and replaces it with what rmcp wants to see.
    pub(crate) fn take_from(headers: &mut HeaderMap) -> Self {
        let ranges = || {
            headers
                .get_all(header::ACCEPT)
                .iter()
                .filter_map(|value| value.to_str().ok())
                .flat_map(|list| list.split(','))
        };
        let names = |wanted: &str| {
            ranges().any(|range| {
                let mut parts = range.split(';').map(str::trim);
                let is_refused = |part: &str| part.strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
                parts.next().is_some_and(|name| name.eq_ignore_ascii_case(wanted)) && !parts.any(is_refused)
            })
        };
        let accepts = match (names("application/json") || names("*/*"), names("text/event-stream")) {
            (true, true) => Self::Both,
            (false, true) => Self::Stream,
            (_, false) => Self::Json,
        };
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        accepts
    }

    /// A JSON reply becomes one event for a client that takes only streams. The other way round never arises: a
    /// reply is a stream only if it has progress, which a client that takes only JSON is not sent.
    pub(crate) async fn adapt(self, response: Response) -> Response {
        let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
        if self != Self::Stream || !is_json || !response.status().is_success() {
            return response;
        }
        let (mut head, body) = response.into_parts();
        let message = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        head.headers.remove(header::CONTENT_LENGTH);
        Response::from_parts(head, Body::from([b"event: message\ndata: ", &message[..], b"\n\n"].concat()))
    }
}
