//! Reading the arguments of a request that may carry a document, as JSON or as a form.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::REQUEST_BYTES;
use synapse_base::{Code, Error, Result, refuse};

use crate::admission::header_text;
use crate::body::{Room, parse_json, read_arguments, read_bytes, too_large};
use crate::routing::form_fields;

/// The `file` of a multipart form becomes the arguments `name` and `content_base64`.
pub async fn read_upload(head: &Parts, body: Body, room: Room) -> Result<Object> {
    let content_type = header_text(head, header::CONTENT_TYPE).unwrap_or_default();
    if let Ok(boundary) = multer::parse_boundary(content_type) {
        let bytes = read_bytes(body, room).await?;
        return read_multipart(bytes, boundary).await;
    }
    if !content_type.starts_with("application/x-www-form-urlencoded") {
        return read_arguments(body, room).await;
    }
    let bytes = read_bytes(body, Room::Usual).await?;
    // `curl -d` labels its body as a form, even when that is JSON.
    if let Ok(Value::Object(arguments)) = parse_json(&bytes) {
        return Ok(arguments);
    }
    Ok(form_fields(&bytes))
}

async fn read_multipart(body: Bytes, boundary: String) -> Result<Object> {
    let mut bytes_besides_the_file = body.len();
    let mut form = multer::Multipart::new(futures::stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut arguments = Object::new();
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        let name = field.name().unwrap_or_default().to_owned();
        if name != "file" {
            let text = field.text().await.map_err(unreadable)?;
            arguments.insert(name, text.into());
            continue;
        }
        if let Some(file_name) = field.file_name() {
            arguments.entry("name").or_insert(file_name.into());
        }
        let file = field.bytes().await.map_err(unreadable)?;
        if arguments.contains_key("content_base64") {
            refuse!(BadRequest, "A request takes one `file`, so nothing was added. Send each by itself.");
        }
        bytes_besides_the_file -= file.len();
        arguments.insert("content_base64".into(), STANDARD.encode(file).into());
    }
    if bytes_besides_the_file > REQUEST_BYTES {
        return Err(too_large());
    }
    Ok(arguments)
}

fn unreadable(cause: multer::Error) -> Error {
    Error::new(Code::BadRequest, format!("The form cannot be read: {cause}."))
}
