//! Reads files into passages that know their place, or into one text and the rows of its tables.
//!
//! The parsers may hang, panic or eat memory on a bad file, so the server calls [`read`] only in a child process.

mod archive;
mod asides;
mod csv;
mod docx;
mod drawings;
mod epub;
mod formats;
mod html;
mod json;
mod layout;
mod location;
mod mail;
mod markdown;
mod marks;
mod math;
mod mime_types;
pub mod ocr;
mod odf;
mod patterns;
mod pdf;
mod pptx;
mod recognise;
mod rtf;
mod sheets;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod whole;
mod writer;
mod xml;

use serde::{Deserialize, Serialize};

use formats::Read;
pub use formats::{FORMATS, Format, current_reader, format_names, is_document};
pub use html::{Links, links_in};
pub use location::Location;
pub use table::Rows;
use text::Declared;
pub use whole::{Whole, read_whole};
use writer::Writer;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub mime: String,
    /// Compare it with [`current_reader`] to learn whether the document would be read better today.
    pub reader: Reader,
    pub title: Option<String>,
    pub passages: Vec<Passage>,
    /// These are gathered only for [`read_whole`].
    #[serde(skip)]
    pub(crate) tables: Vec<Rows>,
    /// What was left out or left as it is.
    pub warnings: Vec<String>,
}

/// The code that read a document. One that was stored before readers were recorded was read by version 1.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reader {
    pub name: String,
    pub version: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    pub location: Location,
}

/// Why a file cannot be read, and what to do about it.
type Outcome<T = ()> = Result<T, String>;

fn damaged(why: impl std::fmt::Display) -> String {
    format!("It is damaged ({}). Open it and save it again.", synapse_base::words::shorten(&why.to_string(), 200))
}

fn not_read() -> String {
    format!("It is not of a kind that is read: {}.", format_names())
}

const CUT_SHORT: &str = "It is damaged or cut short. Download or save it again.";
const LOCKED: &str = "It is locked with a password. Save a copy without one.";

/// A binary file is known by its first bytes, and a text's format by the end of its `name`.
pub fn read(name: &str, bytes: &[u8]) -> Result<Reading, String> {
    read_declared(name, &Declared::default(), bytes, Writer::default())
}

/// Reads what a web server sent. `content_type` is its `Content-Type` header, or empty. The navigation, the footer and
/// the cookie banner of a page are left out.
pub fn read_fetched(url: &str, content_type: &str, bytes: &[u8]) -> Result<Reading, String> {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    read_declared(path, &Declared { is_from_the_web: true, ..Declared::of(content_type) }, bytes, Writer::default())
}

/// Reads a text that was never a file. Its format is known by the end of its `name`.
pub fn read_text(name: &str, text: &str) -> Result<Reading, String> {
    let declared = Declared { charset: Some(encoding_rs::UTF_8), ..Declared::default() };
    let format = match recognise::by_signature(text.as_bytes()) {
        Ok(Some(format)) if format.mime == mime_types::RTF => format,
        _ => recognise::as_text(name, &declared, text.as_bytes()),
    };
    read_as(format, &declared, text.as_bytes(), Writer::default())
}

fn read_declared(name: &str, declared: &Declared, bytes: &[u8], writer: Writer) -> Outcome<Reading> {
    read_as(recognise::format_of(name, declared, bytes)?, declared, bytes, writer)
}

fn read_as(format: &Format, declared: &Declared, bytes: &[u8], mut writer: Writer) -> Outcome<Reading> {
    match format.read {
        Read::Binary(read) | Read::Encoded(read) => read(bytes, &mut writer)?,
        Read::Text(read) => {
            let charset = declared.charset.or_else(|| text::stated_charset(format.mime, bytes));
            let text = text::decode(bytes, charset, &mut writer)?;
            let read =
                if declared.is_from_the_web && format.mime == mime_types::HTML { html::read_web_page } else { read };
            read(&text, &mut writer)?;
        }
    }
    writer.finish(format.mime, format.reader())
}
