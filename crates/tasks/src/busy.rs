//! A server's answer that it did nothing, because it has too much to do.

use std::time::{Duration, SystemTime};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Busy {
    pub retry_after: Option<Duration>,
}

impl Busy {
    /// A 503 that names no time may come from a server that broke down halfway.
    pub fn of(status: u16, retry_after: Option<Duration>) -> Option<Self> {
        (status == 429 || (status == 503 && retry_after.is_some())).then_some(Self { retry_after })
    }
}

/// Reads a `Retry-After` header, which is a number of seconds or an HTTP date.
pub fn read_retry_after(header: &[u8]) -> Option<Duration> {
    let value = str::from_utf8(header).ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}
