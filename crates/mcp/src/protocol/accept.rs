//! The `Accept` header. rmcp insists that a client accepts both JSON and event streams, but real clients often name
//! only one of them, or none.

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Accepts {
    OnlyJson,
    OnlyStreams,
    Both,
}

impl Accepts {
    /// Reads the header, and replaces it with what rmcp wants to see.
    pub(super) fn take_from(headers: &mut HeaderMap) -> Self {
        let accepts = if !is_accepted(headers, EVENT_STREAM) {
            Self::OnlyJson
        } else if is_accepted(headers, JSON) || is_accepted(headers, "*/*") {
            Self::Both
        } else {
            Self::OnlyStreams
        };
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        accepts
    }

    /// Turns a JSON reply into one event for a client that takes only streams. The opposite is never needed: a reply
    /// is a stream only if it reports progress, and a client that takes only JSON is sent none.
    pub(super) async fn adapt(self, response: Response) -> Response {
        let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|content_type| content_type == JSON);
        if self != Self::OnlyStreams || !is_json || !response.status().is_success() {
            return response;
        }
        let (mut head, body) = response.into_parts();
        let message = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
        head.headers.remove(header::CONTENT_LENGTH);
        let event = [b"event: message\ndata: ", &message[..], b"\n\n"].concat();
        Response::from_parts(head, Body::from(event))
    }
}

fn is_accepted(headers: &HeaderMap, media_type: &str) -> bool {
    let lists = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|range| range_accepts(range, media_type))
}

/// `range` is one item of the header, such as `application/json; q=0.9`. A weight of 0 refuses the type.
fn range_accepts(range: &str, media_type: &str) -> bool {
    let mut parts = range.split(';').map(str::trim);
    let names_it = parts.next().is_some_and(|name| name.eq_ignore_ascii_case(media_type));
    let refuses_it = parts.filter_map(|parameter| parameter.strip_prefix("q=")).any(|weight| weight.parse() == Ok(0.0));
    names_it && !refuses_it
}
