//! Reads files into passages that know their place.
//!
//! The parsers may hang, panic or eat memory on a bad file, so the server calls [`read`] only in a child process.

mod csv;
mod dates;
mod docx;
mod html;
mod json;
mod markdown;
mod office;
mod pdf;
mod table;
#[cfg(test)]
mod tests;
mod writer;
mod xlsx;

use std::fmt;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use serde::{Deserialize, Serialize};

use writer::Writer;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub mime: String,
    pub title: Option<String>,
    pub passages: Vec<Passage>,
    /// What was left out or left as it is.
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    pub location: Location,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<u32>,
    /// With the headings above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<u32>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { page, heading, sheet, row } = self;
        let parts = [
            page.map(|page| format!("page {page}")),
            heading.clone(),
            sheet.as_ref().map(|sheet| format!("sheet {sheet}")),
            row.map(|row| format!("row {row}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// Why a file cannot be read, and what to do about it.
type Outcome<T = ()> = Result<T, String>;

/// Whether a file found in a folder is meant to be read. Any other may be code, a key or a picture.
pub fn is_document(name: &str) -> bool {
    const ENDINGS: &str =
        "pdf docx xlsx xlsm csv tsv tab html htm xhtml json jsonl ndjson md markdown mdx txt text rst adoc";
    ENDINGS.split(' ').any(|ending| ending == extension(name))
}

/// A PDF or an Office file is known by its first bytes, and a text's format by the end of its `name`.
pub fn read(name: &str, bytes: &[u8]) -> Result<Reading, String> {
    let mut writer = Writer::default();
    let mime = match bytes {
        _ if pdf::is_pdf(bytes) => pdf::read(bytes, &mut writer).map(|()| "application/pdf"),
        [b'P', b'K', 3, 4, ..] => office::read(bytes, &mut writer),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(
            "It is locked with a password, or in an old Office format. Save it as .docx or .xlsx, with no password."
                .into(),
        ),
        _ if ["pdf", "docx", "xlsx"].contains(&extension(name).as_str()) && !bytes.is_empty() => {
            Err(format!("It is named .{} but is no such file. It may be a failed download.", extension(name)))
        }
        _ => return read_text(name, &decode(bytes)),
    };
    writer.finish(mime?)
}

pub fn read_text(name: &str, text: &str) -> Result<Reading, String> {
    let is_binary = |c: &char| c.is_control() && !c.is_whitespace();
    if text.chars().filter(is_binary).count() > text.len() / 100 || text.starts_with("{\\rtf") {
        return Err("It is not of a kind that is read: PDF, DOCX, XLSX, CSV, TSV, HTML, Markdown, JSON, or text without control codes.".into());
    }
    let (text, mut writer) =
        (text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"), Writer::default());
    let (mime, read): (_, fn(&str, &mut Writer) -> Outcome) = match extension(name).as_str() {
        "csv" => ("text/csv", csv::read),
        "tsv" | "tab" => ("text/tab-separated-values", csv::read),
        "html" | "htm" | "xhtml" => ("text/html", html::read),
        "json" | "jsonl" | "ndjson" => ("application/json", json::read),
        "md" | "markdown" | "mdx" | "" => ("text/markdown", markdown::read),
        _ => ("text/plain", |text, writer| writer.paragraph(text)),
    };
    read(&text, &mut writer)?;
    writer.finish(mime)
}

fn extension(name: &str) -> String {
    let end =
        name.rsplit_once('.').map(|(_, end)| end).filter(|end| end.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    end.unwrap_or_default().to_lowercase()
}

fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow).decode(bytes).0.into()
}
