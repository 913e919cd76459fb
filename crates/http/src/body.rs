//! A request's body, within its limits.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use synapse_base::json::{self, Object};
use synapse_base::limits::{DOCUMENT_BYTES, DOCUMENT_REQUEST_BYTES, JSON_DEPTH, MIB, REQUEST_BYTES};
use synapse_base::{Code, Error, Result, refuse};

/// Many clients read no reply until they have sent everything, so this much of an oversized body is read and dropped.
const DRAINED_BYTES: usize = 128 * MIB;

#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    Usual,
    /// A document besides.
    ForADocument,
}

impl Room {
    pub fn for_a_document_if(is_taken: bool) -> Self {
        if is_taken { Self::ForADocument } else { Self::Usual }
    }
}

pub(crate) fn too_large() -> Error {
    let (usual, document) = (REQUEST_BYTES / MIB, DOCUMENT_BYTES / MIB);
    Error::new(
        Code::LimitExceeded,
        format!("The request is past the limit of {usual} MiB, or {document} MiB for a document. Send less at once."),
    )
}

pub async fn read_bytes(body: Body, room: Room) -> Result<Bytes> {
    let most = if room == Room::Usual { REQUEST_BYTES } else { DOCUMENT_REQUEST_BYTES };
    let (mut chunks, mut bytes, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while let Some(chunk) = chunks.next().await.filter(|_| length <= DRAINED_BYTES) {
        let chunk = chunk.map_err(|cause| Error::new(Code::BadRequest, format!("The body broke off: {cause}.")))?;
        length += chunk.len();
        if length <= most {
            bytes.extend_from_slice(&chunk);
        }
    }
    if length > most { Err(too_large()) } else { Ok(bytes.into()) }
}

/// Where a request holds its document: among the arguments, which in MCP are below `params`.
#[derive(Deserialize)]
struct Carrier<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    content_base64: Option<&'a RawValue>,
    #[serde(alias = "params")]
    arguments: Option<Box<Carrier<'a>>>,
}

impl Carrier<'_> {
    fn document_bytes(&self) -> usize {
        let texts =
            self.text.iter().chain(&self.content_base64).map(|raw| raw.get()).filter(|raw| raw.starts_with('"'));
        texts.map(str::len).sum::<usize>() + self.arguments.as_ref().map_or(0, |below| below.document_bytes())
    }
}

/// Only a document's text may take it past the usual limit: any other JSON takes many times its size in memory.
pub fn parse_json(bytes: &[u8]) -> Result<Value> {
    let document_bytes = || serde_json::from_slice(bytes).map_or(0, |carrier: Carrier<'_>| carrier.document_bytes());
    if bytes.len() > REQUEST_BYTES && bytes.len() - document_bytes() > REQUEST_BYTES {
        return Err(too_large());
    }
    let too_deep = || {
        Error::new(
            Code::LimitExceeded,
            format!("The JSON nests deeper than the limit of {JSON_DEPTH} levels. Flatten it."),
        )
    };
    match json::parse(bytes) {
        Ok(value) if json::deeper_than(&value, JSON_DEPTH) => Err(too_deep()),
        Ok(value) => Ok(value),
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
        Err(error) => refuse!(BadRequest, "The body is not JSON: {error}."),
    }
}

pub(crate) async fn read_arguments(body: Body, room: Room) -> Result<Object> {
    match parse_json(&read_bytes(body, room).await?)? {
        Value::Object(arguments) => Ok(arguments),
        _ => refuse!(BadRequest, "The body must be a JSON object of arguments; send {{}} for none."),
    }
}

/// A document's arguments, from JSON or a form. A form's `file` gives `name` and `content_base64`.
pub async fn read_upload(head: &Parts, body: Body, room: Room) -> Result<Object> {
    let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    if let Ok(boundary) = multer::parse_boundary(kind) {
        return read_parts(read_bytes(body, room).await?, boundary).await;
    }
    if !kind.starts_with("application/x-www-form-urlencoded") {
        return read_arguments(body, room).await;
    }
    let bytes = read_bytes(body, Room::Usual).await?;
    // `curl -d` calls JSON a form.
    if let Ok(Value::Object(arguments)) = parse_json(&bytes) {
        return Ok(arguments);
    }
    Ok(url::form_urlencoded::parse(&bytes).map(|(name, value)| (name.into(), value.into())).collect())
}

async fn read_parts(bytes: Bytes, boundary: String) -> Result<Object> {
    let unreadable = |cause: multer::Error| Error::new(Code::BadRequest, format!("The form cannot be read: {cause}."));
    let (mut rest, mut arguments) = (bytes.len(), Object::new());
    let mut parts = multer::Multipart::new(futures::stream::iter([Ok::<_, Infallible>(bytes)]), boundary);
    while let Some(part) = parts.next_field().await.map_err(unreadable)? {
        let name = part.name().unwrap_or_default().to_owned();
        if name != "file" {
            arguments.insert(name, part.text().await.map_err(unreadable)?.into());
            continue;
        }
        if let Some(file_name) = part.file_name() {
            arguments.entry("name").or_insert(file_name.into());
        }
        let file = part.bytes().await.map_err(unreadable)?;
        rest -= file.len();
        if arguments.insert("content_base64".into(), STANDARD.encode(file).into()).is_some() {
            refuse!(BadRequest, "A request takes one `file`, so nothing was added. Send each by itself.");
        }
    }
    if rest > REQUEST_BYTES { Err(too_large()) } else { Ok(arguments) }
}
