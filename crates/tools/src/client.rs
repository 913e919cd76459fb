//! Sends a tool's request past the guard, and reads the reply within the limits.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Request, Response};
use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::{MIB, TOOL_REPLY_BYTES};
use synapse_base::media::MediaType;
use synapse_base::words::{sentence, shorten};
use synapse_files::Room;
use synapse_tasks::{Busy, read_retry_after};

use crate::dialer::Dialer;
use crate::echoes::Echoes;
use crate::error::CallError::{self, Failed, Unknown};
use crate::guard::PrivateHosts;

const QUOTED_REPLY_CHARS: usize = 500;

pub(crate) enum Reply {
    /// JSON is parsed, and other text stays text.
    Read(Value),
    /// The reply is not text, or is too long to be a value. The string is the name of its type.
    Bytes(String, Bytes),
}

pub(crate) struct Client {
    pub(crate) private_hosts: PrivateHosts,
    dialer: Dialer,
}

impl Client {
    pub(crate) fn new(private_hosts: PrivateHosts) -> Self {
        Self { dialer: Dialer::new(private_hosts.clone()), private_hosts }
    }

    pub(crate) fn http(&self) -> Result<&reqwest::Client, String> {
        self.dialer.fresh().map_err(|error| cause(&error))
    }

    /// Only a connection of HTTP/1.1 can become a WebSocket.
    pub(crate) fn http1(&self) -> Result<&reqwest::Client, String> {
        self.dialer.reused().map_err(|error| cause(&error))
    }

    /// Returns the reply's head and its body, whatever the status.
    pub(crate) async fn exchange(&self, request: Request, time: Duration) -> Result<(Response, Reply), CallError> {
        let only_reads = request.method().is_safe();
        self.exchange_as(request, only_reads, time, TOOL_REPLY_BYTES).await
    }

    /// A request that `only_reads` is sent once more if its connection breaks.
    pub(crate) async fn exchange_as(
        &self,
        mut request: Request,
        only_reads: bool,
        time: Duration,
        most_bytes: usize,
    ) -> Result<(Response, Reply), CallError> {
        self.private_hosts.check_literal(request.url()).map_err(Failed)?;
        *request.timeout_mut() = Some(time);
        let broken = |error| why_it_broke(error, time);
        let mut response = self.dialer.send(request, only_reads).await.map_err(broken)?;
        let Some(bytes) = read_body(&mut response, most_bytes).await.map_err(broken)? else {
            let status = response.status();
            let limit = most_bytes / MIB;
            return Err(Unknown(format!("The reply ({status}) is past the limit of {limit} MiB. Ask for less.")));
        };
        let reply = Reply::of(media_type(&response), bytes);
        Ok((response, reply))
    }
}

/// The error for a request that had `time`, and got no whole reply.
pub(crate) fn why_it_broke(error: reqwest::Error, time: Duration) -> CallError {
    let error = error.without_url();
    if error.is_builder() || error.is_connect() {
        let why = format!("It could not connect: {}", cause(&error));
        if is_out_of_files(&error) { CallError::OutOfFiles(why) } else { Failed(why) }
    } else if error.is_timeout() {
        Unknown(format!("No whole reply came within {} s.", time.as_secs()))
    } else {
        Unknown(format!("The connection broke: {}", cause(&error)))
    }
}

/// The error for a reply whose status is not 2xx. It quotes the reply's start, with the secrets taken out.
pub(crate) fn refusal(response: &Response, reply: Reply, echoes: &Echoes) -> CallError {
    let said = echoes.hidden_in_error(&json::plain(&echoes.hidden_in(reply.into_value())));
    let error = CallError::of_status(response.status(), &shorten(&said, QUOTED_REPLY_CHARS));
    match Busy::of(response.status().as_u16(), retry_after(response)) {
        Some(busy) => CallError::Busy(error.into_message(), busy),
        None => error,
    }
}

impl Reply {
    fn of(media: MediaType, bytes: Bytes) -> Self {
        let text = if bytes.len() <= TOOL_REPLY_BYTES { media.text(&bytes) } else { None };
        let Some(text) = text else { return Self::Bytes(media.name, bytes) };
        let is_json = |value: &Value| media.is_json() || value.is_object() || value.is_array();
        Self::Read(json::parse(text.as_bytes()).ok().filter(is_json).unwrap_or_else(|| text.into()))
    }

    /// Bytes are named, and not passed on.
    pub(crate) fn into_value(self) -> Value {
        match self {
            Self::Read(value) => value,
            Self::Bytes(kind, bytes) => {
                let kind = if kind.is_empty() { "no stated type".into() } else { shorten(&kind, 100) };
                format!("[{} bytes of {kind}, not shown]", bytes.len()).into()
            }
        }
    }
}

/// Returns `None` if the body has more than `limit` bytes. A large one waits until the node has room for it.
pub(crate) async fn read_body(response: &mut Response, limit: usize) -> reqwest::Result<Option<Bytes>> {
    let stated = response.content_length().map(|bytes| bytes as usize);
    if stated > Some(limit) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    let mut room = None;
    while let Some(chunk) = response.chunk().await? {
        let length = bytes.len() + chunk.len();
        if length > limit {
            return Ok(None);
        }
        if room.is_none() && stated.unwrap_or(length) > TOOL_REPLY_BYTES {
            room = Some(Room::to_receive(stated.unwrap_or(limit)).await);
            bytes.reserve_exact(stated.unwrap_or_default());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(match room {
        Some(mut room) => room.hold(bytes),
        None => bytes.into(),
    }))
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    read_retry_after(response.headers().get(RETRY_AFTER)?.as_bytes())
}

pub(crate) fn media_type(response: &Response) -> MediaType {
    MediaType::of(response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default())
}

/// A lookup, or the loading of certificates, reports something else when it gets no file. So this also tries to get one.
fn is_out_of_files(error: &(dyn Error + 'static)) -> bool {
    /// These are ENFILE and EMFILE on every Unix.
    const NO_MORE_FILES: [i32; 2] = [23, 24];
    let mut codes = causes(error).filter_map(|cause| cause.downcast_ref::<std::io::Error>()?.raw_os_error());
    codes.any(|code| NO_MORE_FILES.contains(&code)) || std::io::pipe().is_err()
}

/// The error and all that caused it, the outermost first.
pub(crate) fn causes<'e>(error: &'e (dyn Error + 'static)) -> impl Iterator<Item = &'e (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The innermost error, which says what happened and holds no URL.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    sentence(&causes(error).last().unwrap_or(error).to_string())
}
