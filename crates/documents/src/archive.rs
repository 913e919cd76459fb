//! The ZIP archive that an Office file, an OpenDocument file or a book is.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};

use encoding_rs::UTF_8;
use percent_encoding::percent_decode_str;
use synapse_base::limits::{INFLATED_BYTES, MIB};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::xml::{self, Element};
use crate::{LOCKED, Outcome, damaged};

pub(crate) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// The key is the name in lower case, since Office ignores case.
    parts: HashMap<String, usize>,
    /// How much more may be inflated. A file may ask for one part again and again.
    room: u64,
}

/// A link from one part of an Office file to another, or to the web.
pub(crate) struct Relationship {
    /// The last word of its type, such as `header` or `hyperlink`.
    pub(crate) kind: String,
    /// A part's whole name, or an address.
    pub(crate) target: String,
}

/// The key is the id. They are in the file's order.
pub(crate) type Relationships = indexmap::IndexMap<String, Relationship>;

fn too_large() -> String {
    format!("It inflates past the limit of {} MiB. Split it.", INFLATED_BYTES / MIB)
}

fn refusal(error: ZipError) -> String {
    match error {
        ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => LOCKED.into(),
        other => damaged(other),
    }
}

impl<'a> Archive<'a> {
    /// The sizes that it states are checked now, and the true ones as its parts are read.
    pub(crate) fn open(bytes: &'a [u8]) -> Outcome<Self> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(refusal)?;
        let mut parts = HashMap::new();
        let mut room = INFLATED_BYTES as u64;
        for index in 0..zip.len() {
            let part = zip.by_index_raw(index).map_err(refusal)?;
            room = room.checked_sub(part.size()).ok_or_else(too_large)?;
            parts.insert(String::from_utf8_lossy(part.name_raw()).replace('\\', "/").to_lowercase(), index);
        }
        Ok(Self { zip, parts, room: 2 * INFLATED_BYTES as u64 })
    }

    /// Checks an archive that a library will read. The sizes that it states may lie, so it is inflated once, into
    /// nothing.
    pub(crate) fn check_inflation(&mut self) -> Outcome {
        let mut room = INFLATED_BYTES as u64;
        for index in 0..self.zip.len() {
            let part = self.zip.by_index(index).map_err(refusal)?;
            let inflated = io::copy(&mut part.take(room + 1), &mut io::sink()).map_err(damaged)?;
            room = room.checked_sub(inflated).ok_or_else(too_large)?;
        }
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.parts.contains_key(&name.to_lowercase())
    }

    /// `None` if there is no such part.
    pub(crate) fn stream(&mut self, name: &str) -> Outcome<Option<impl Read>> {
        let Some(index) = self.parts.get(&name.to_lowercase()) else { return Ok(None) };
        let part = self.zip.by_index(*index).map_err(refusal)?;
        let size = part.size();
        self.room = self.room.checked_sub(size).ok_or_else(too_large)?;
        Ok(Some(part.take(size + 1)))
    }

    pub(crate) fn bytes(&mut self, name: &str) -> Outcome<Option<Vec<u8>>> {
        let room = self.room;
        let mut bytes = Vec::new();
        let Some(mut part) = self.stream(name)? else { return Ok(None) };
        part.read_to_end(&mut bytes).map_err(damaged)?;
        drop(part);
        if bytes.len() as u64 > room - self.room {
            return Err(damaged(format!("{name} inflates past the size that it states")));
        }
        Ok(Some(bytes))
    }

    pub(crate) fn text(&mut self, name: &str) -> Outcome<Option<String>> {
        let decode =
            |bytes: Vec<u8>| crate::text::charset_in_markup(&bytes).unwrap_or(UTF_8).decode(&bytes).0.into_owned();
        Ok(self.bytes(name)?.map(decode))
    }

    pub(crate) fn required_text(&mut self, name: &str) -> Outcome<String> {
        self.text(name)?.ok_or_else(|| damaged(format!("{name} is missing")))
    }

    /// The part of an Office file that leads to all others.
    pub(crate) fn main_part(&mut self) -> Outcome<Option<String>> {
        let stated = self.relationships("")?.into_values().find(|link| link.kind == "officeDocument");
        let usual =
            ["word/document.xml", "xl/workbook.xml", "ppt/presentation.xml"].into_iter().find(|part| self.has(part));
        Ok(stated.map(|link| link.target).or(usual.map(String::from)))
    }

    pub(crate) fn relationships(&mut self, part: &str) -> Outcome<Relationships> {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let Some(text) = self.text(&format!("{folder}_rels/{file}.rels"))? else { return Ok(Relationships::new()) };
        let mut relationships = Relationships::new();
        for link in xml::parse(&text)?.root_element().children() {
            let (Some(id), Some(kind), Some(target)) = (link.get("Id"), link.get("Type"), link.get("Target")) else {
                continue;
            };
            let target = if link.get("TargetMode") == Some("External") { target.into() } else { resolve(part, target) };
            let kind = kind.rsplit('/').next().unwrap_or(kind).into();
            relationships.insert(id.into(), Relationship { kind, target });
        }
        Ok(relationships)
    }
}

/// The whole name of the part that `link` leads to from the part `from`.
pub(crate) fn resolve(from: &str, link: &str) -> String {
    let link = percent_decode_str(link.split('#').next().unwrap_or(link)).decode_utf8_lossy();
    let mut path: Vec<&str> = if link.starts_with('/') { Vec::new() } else { from.split('/').collect() };
    path.pop();
    for step in link.split('/') {
        match step {
            "" | "." => {}
            ".." => _ = path.pop(),
            name => path.push(name),
        }
    }
    path.join("/")
}
