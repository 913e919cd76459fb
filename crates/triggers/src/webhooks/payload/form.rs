//! Forms, both URL-encoded and multipart.

use std::convert::Infallible;

use bytes::Bytes;
use percent_encoding::percent_decode;
use serde_json::{Value, json};
use synapse_base::files::NewFile;
use synapse_base::json::{Object, add_repeatable};
use synapse_base::limits::{REQUEST_BYTES, WEBHOOK_FORM_FIELDS};
use synapse_base::media::MediaType;
use synapse_base::{Code, Error, Result, refuse};

use super::too_much_text;

/// A name with more brackets than this is kept as it is.
const DEEPEST_NAME: usize = 8;

#[derive(Default)]
pub(super) struct Form {
    pub(super) fields: Object,
    /// The bytes of the files among the fields.
    pub(super) files: Vec<NewFile>,
    count: usize,
}

impl Form {
    /// Returns `None` for a body that is no form, whatever its type says.
    pub(super) async fn read(content_type: &str, media: &MediaType, body: &Bytes) -> Result<Option<Self>> {
        if let Ok(boundary) = multer::parse_boundary(content_type) {
            return Self::read_multipart(body.clone(), boundary).await.map(Some);
        }
        if media.name == "application/x-www-form-urlencoded" {
            return Self::read_url_encoded(body.trim_ascii_end(), media.charset.clone());
        }
        Ok(None)
    }

    fn read_url_encoded(body: &[u8], charset: Option<String>) -> Result<Option<Self>> {
        // `curl -d` labels any text as a form.
        let is_a_name = |name: &[u8]| !name.iter().any(|byte| byte.is_ascii_whitespace() || b"<{".contains(byte));
        if !body.contains(&b'=') || !pairs_in(body).all(|(name, _)| is_a_name(name)) {
            return Ok(None);
        }
        // Browsers and PayPal name the charset in a field.
        let in_a_field = pairs_in(body).find(|(name, _)| matches!(*name, b"_charset_" | b"charset"));
        let charset = charset.or(in_a_field.map(|(_, label)| String::from_utf8_lossy(label).into()));
        let media = MediaType { name: String::new(), charset };
        let decode = |encoded: &[u8]| {
            let with_spaces: Vec<u8> = encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
            media.text(&Vec::from_iter(percent_decode(&with_spaces))).map(String::from)
        };
        let mut form = Self::default();
        for (name, value) in pairs_in(body) {
            let Some((name, value)) = decode(name).zip(decode(value)) else { return Ok(None) };
            form.add(&name, value.into())?;
        }
        Ok(Some(form))
    }

    async fn read_multipart(body: Bytes, boundary: String) -> Result<Self> {
        let unreadable = |cause| Error::new(Code::BadRequest, format!("The form cannot be read: {cause}."));
        let mut parts = multer::Multipart::new(futures::stream::iter([Ok::<_, Infallible>(body)]), boundary);
        let mut form = Self::default();
        let mut room_for_text = REQUEST_BYTES;
        while let Some(part) = parts.next_field().await.map_err(unreadable)? {
            let name = part.name().unwrap_or_default().to_owned();
            let file_name = part.file_name().filter(|name| !name.is_empty()).map(String::from);
            let media = MediaType::of(part.content_type().map_or("", AsRef::as_ref));
            let bytes = part.bytes().await.map_err(unreadable)?;
            let text = if file_name.is_none() { media.text(&bytes) } else { None };
            if let Some(text) = text {
                room_for_text = room_for_text.checked_sub(text.len()).ok_or_else(too_much_text)?;
                form.add(&name, text.into())?;
            } else {
                let new = NewFile::new(file_name.as_ref().unwrap_or(&name), &media.name, bytes);
                form.add(&name, new.file.clone().into())?;
                form.files.push(new);
            }
        }
        Ok(form)
    }

    fn add(&mut self, name: &str, value: Value) -> Result<()> {
        self.count += 1;
        if self.count > WEBHOOK_FORM_FIELDS {
            refuse!(LimitExceeded, "A form is limited to {WEBHOOK_FORM_FIELDS} fields. Send JSON.");
        }
        add_nested(&mut self.fields, name, value);
        Ok(())
    }
}

fn pairs_in(body: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    body.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
        let mut halves = pair.splitn(2, |byte| *byte == b'=');
        (halves.next().unwrap_or_default(), halves.next().unwrap_or_default())
    })
}

/// Reads `a[b]` as a member and `a[]` as an item, as PHP and Rails write them. A name that does not fit stays whole.
fn add_nested(fields: &mut Object, name: &str, value: Value) {
    let (path, is_an_item) = name.strip_suffix("[]").map_or((name, false), |path| (path, true));
    let keys = keys_in(path).unwrap_or_else(|| vec![path]);
    let (last, parents) = keys.split_last().unwrap_or((&path, &[]));
    let parent = parents.iter().try_fold(&mut *fields, |members, key| {
        members.entry(*key).or_insert_with(|| Object::new().into()).as_object_mut()
    });
    let Some(parent) = parent else { return add_repeatable(fields, name, value) };
    if is_an_item {
        parent.entry(*last).or_insert_with(|| json!([]));
    }
    add_repeatable(parent, last, value);
}

fn keys_in(path: &str) -> Option<Vec<&str>> {
    let (first, rest) = path.strip_suffix(']')?.split_once('[')?;
    let keys: Vec<_> = std::iter::once(first).chain(rest.split("][")).take(DEEPEST_NAME + 1).collect();
    (keys.len() <= DEEPEST_NAME && !keys.contains(&"")).then_some(keys)
}
