//! A form that has files. Each is stored first, and the form then goes on with the file's value in its place.
//!
//! Such a field is named `file/` and a pointer, or `files/` and a pointer for a list.

use axum::body::Body;
use axum::http::request::Parts;
use serde_json::Value;
use synapse_base::Result;
use synapse_base::files::File;
use synapse_http::{Part, Room};
use synapse_operations::catalog::files::UploadFile;

use super::fields::Fields;

pub(crate) struct Uploads(Vec<Part>);

/// Reads a form in either encoding. `room` is for one that is not multipart.
pub(crate) async fn read(head: &Parts, body: Body, room: Room, may_upload: bool) -> Result<(Fields, Uploads)> {
    if !synapse_http::is_multipart(head) {
        return Ok((Fields::read_within(body, room).await?, Uploads(Vec::new())));
    }
    let is_a_file = |part: &Part| part.file_name.is_some();
    let parts = synapse_http::read_parts(head, body, Room::for_a_document_if(may_upload), is_a_file).await?;
    let (mut files, texts): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_a_file);
    files.retain(|part| part.file_name.as_deref() != Some(""));
    let mut fields = Fields::parse(b"");
    for Part { name, bytes, .. } in texts {
        fields.add(&name, String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
    }
    Ok((fields, Uploads(files)))
}

impl Uploads {
    /// The caller has checked the form, so that a foreign page cannot store anything.
    pub(crate) async fn store<F>(self, fields: &mut Fields, upload: impl Fn(UploadFile) -> F) -> Result<()>
    where
        F: Future<Output = Result<File>>,
    {
        let mut values = serde_json::Map::new();
        for Part { name, file_name, bytes } in self.0 {
            let Some((kind, pointer)) = name.split_once('/') else { continue };
            let file = upload(UploadFile::of(file_name.unwrap_or_default(), &bytes)).await?.into();
            match values.entry(pointer).or_insert(Value::Array(Vec::new())) {
                Value::Array(files) if kind == "files" => files.push(file),
                place => *place = file,
            }
        }
        for (pointer, value) in values {
            fields.add(&format!("json/{pointer}"), value.to_string());
        }
        Ok(())
    }
}
