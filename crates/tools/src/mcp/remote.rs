//! The HTTP side of a remote app. rmcp's own client does everything except calling a tool. There it would drop some
//! statuses, which say whether the call happened, and it cannot read a reply that holds half a character.

use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, io};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, HeaderName, HeaderValue};
use reqwest::{Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::{Sse, SseStream};
use synapse_base::json;
use synapse_base::limits::TOOL_REPLY_BYTES;

use crate::client::{media_type, read_body};

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub(super) struct Remote(pub(super) reqwest::Client);

/// A status other than 2xx, in answer to a call.
#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) body: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status.fmt(f)
    }
}

impl std::error::Error for Refusal {}

/// The app's token is among the headers, so `auth` is never set.
impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        if let ClientJsonRpcMessage::Request(request) = &message
            && matches!(request.request, ClientRequest::CallToolRequest(_))
        {
            return self.call_tool(&uri, &message, session, headers).await;
        }
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_sse_event_size = TOOL_REPLY_BYTES;
        limits.max_json_response_size = TOOL_REPLY_BYTES;
        self.0.post_message_with_response_limits(uri, message, session, auth, headers, limits).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.0.delete_session(uri, session, auth, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        let events =
            self.0.get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, TOOL_REPLY_BYTES);
        Ok(events.await?.map_ok(without_half_characters).boxed())
    }
}

impl Remote {
    async fn call_tool(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let mut request = self.0.post(uri).headers(headers.into_iter().collect());
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, session.as_ref());
        }
        let request = request.header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}")).json(message);
        let mut response = request.send().await?;
        let status = response.status();
        let media = media_type(&response);
        match status {
            StatusCode::NOT_FOUND if session.is_some() => return Err(StreamableHttpError::SessionExpired),
            StatusCode::ACCEPTED | StatusCode::NO_CONTENT => return Ok(StreamableHttpPostResponse::Accepted),
            _ if !status.is_success() => {
                let body = read_body(&mut response, TOOL_REPLY_BYTES).await.ok().flatten().unwrap_or_default();
                let body = media.text(&body).unwrap_or_default().into_owned();
                return Err(io::Error::other(Refusal { status, body }).into());
            }
            _ => {}
        }
        if media.name == EVENT_STREAM_MIME_TYPE {
            return Ok(StreamableHttpPostResponse::Sse(events_of(response), None));
        }
        let too_large = StreamableHttpError::ResponseBodyTooLarge { max_size: TOOL_REPLY_BYTES };
        let body = read_body(&mut response, TOOL_REPLY_BYTES).await?.ok_or(too_large)?;
        Ok(StreamableHttpPostResponse::Json(json::parse(body)?, None))
    }
}

fn events_of(response: Response) -> Events {
    let mut room = TOOL_REPLY_BYTES;
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        room = room.checked_sub(chunk.len()).ok_or_else(|| io::Error::other("the reply is past the limit"))?;
        Ok::<_, io::Error>(chunk)
    });
    SseStream::from_bytes_stream(chunks).map_ok(without_half_characters).boxed()
}

fn without_half_characters(event: Sse) -> Sse {
    let clean = |data: String| String::from_utf8_lossy(&json::without_half_characters(data.as_bytes())).into_owned();
    Sse { data: event.data.map(clean), ..event }
}
