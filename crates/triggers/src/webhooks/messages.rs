//! What a sender sends, and what it is answered.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use serde_json::Value;

pub struct Request {
    pub head: Parts,
    /// The body as it arrived.
    pub sent: Bytes,
    /// The body without its `Content-Encoding`.
    pub body: Bytes,
}

impl Request {
    /// Returns `None` for an empty header too.
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let value = str::from_utf8(self.head.headers.get(name)?.as_bytes()).ok()?;
        Some(value).filter(|value| !value.is_empty())
    }

    pub(super) fn has_header(&self, name: &str) -> bool {
        self.header(name).is_some()
    }

    pub(super) fn query(&self, name: &str) -> Option<String> {
        let mut parameters = url::form_urlencoded::parse(self.head.uri.query()?.as_bytes());
        parameters.find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.into())
    }
}

/// It may hold text that the sender chose, so it tells a browser never to take it for a page.
pub struct Reply(pub Response<String>);

impl Reply {
    pub(super) fn empty() -> Self {
        Self(Response::default())
    }

    pub(super) fn text(text: impl Into<String>) -> Self {
        Self::of_type("text/plain; charset=utf-8", text.into())
    }

    pub(super) fn json(value: &Value) -> Self {
        Self::of_type("application/json", value.to_string())
    }

    pub(super) fn of_type(content_type: &'static str, body: String) -> Self {
        let mut response = Response::new(body);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        Self(response)
    }

    pub(super) fn with_status(mut self, status: StatusCode) -> Self {
        *self.0.status_mut() = status;
        self
    }

    /// `value` is our own text, or came in a header.
    pub(super) fn with_header(mut self, name: &'static str, value: &str) -> Self {
        let value = HeaderValue::try_from(value).expect("the text is fit for a header");
        self.0.headers_mut().insert(HeaderName::from_static(name), value);
        self
    }
}

#[cfg(test)]
impl Request {
    pub(super) fn post(headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Self {
        let request =
            headers.iter().fold(http::Request::post("/"), |request, (name, value)| request.header(*name, *value));
        let body = Bytes::copy_from_slice(body.as_ref());
        Self { head: request.body(()).unwrap().into_parts().0, sent: body.clone(), body }
    }
}
