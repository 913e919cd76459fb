//! PDFs, page by page, so that one bad page costs only itself.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::{Document, PlainTextOutput, decode_text_string, output_doc_page};
use synapse_base::words::shorten;
use unicode_normalization::UnicodeNormalization;

use crate::writer::one_line;
use crate::{Outcome, Writer};

const LOCKED: &str = "It is locked with a password. Save a copy without one.";

/// Some programs write a byte order mark or empty lines first.
pub(crate) fn is_pdf(bytes: &[u8]) -> bool {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start().starts_with(b"%PDF-")
}

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let damaged = |why: &str| format!("It is damaged or cut short ({}). Download or save it again.", shorten(why, 200));
    let document = Document::load_mem(bytes).map_err(|why| match why {
        pdf_extract::Error::Decryption(_) | pdf_extract::Error::InvalidPassword => LOCKED.into(),
        other => damaged(&other.to_string()),
    })?;
    // One that opens with no password has been opened by now.
    if document.is_encrypted() {
        return Err(LOCKED.into());
    }
    let title = || {
        decode_text_string(
            document.dereference(document.trailer.get(b"Info").ok()?).ok()?.1.as_dict().ok()?.get(b"Title").ok()?,
        )
        .ok()
    };
    writer.title(&title().unwrap_or_default());
    let (pages, mut broken, mut blank) = (document.get_pages(), Vec::new(), Vec::new());
    for &page in pages.keys() {
        let mut text = String::new();
        let extracted =
            catch_unwind(AssertUnwindSafe(|| output_doc_page(&document, &mut PlainTextOutput::new(&mut text), page)));
        match extracted {
            Ok(Ok(())) if text.contains(char::is_alphanumeric) => {
                writer.page(page)?;
                text.split("\n\n").try_for_each(|lines| writer.paragraph(&unwrapped(lines)))?;
            }
            Ok(Ok(())) => blank.push(page),
            _ => broken.push(page),
        }
    }
    match (pages.len() - broken.len() - blank.len(), blank.len()) {
        (0, 0) => return Err(damaged("no page can be read")),
        (0, _) => {
            return Err("It has no text, so it is probably scanned. Run it through OCR, and add that copy.".into());
        }
        _ => {}
    }
    for (pages, why) in [(broken, "could not be read"), (blank, "have no text, and may be scanned")] {
        let numbers: Vec<_> = pages.iter().map(u32::to_string).collect();
        if !numbers.is_empty() {
            writer.warn(format!("These pages {why}: {}.", shorten(&numbers.join(", "), 200)));
        }
    }
    Ok(())
}

/// Joins the words that a line's end broke, and spells out ligatures.
fn unwrapped(lines: &str) -> String {
    let mut text = String::new();
    for line in lines.lines().map(one_line).filter(|line| !line.is_empty()) {
        let ends_in_half_a_word = text.strip_suffix('-').is_some_and(|start| start.ends_with(char::is_lowercase));
        if ends_in_half_a_word && line.starts_with(char::is_lowercase) {
            text.pop();
        } else if !text.is_empty() {
            text.push('\n');
        }
        for c in line.chars() {
            if ('\u{fb00}'..='\u{fb06}').contains(&c) { text.extend(c.nfkc()) } else { text.push(c) }
        }
    }
    text
}
