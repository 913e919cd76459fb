//! PDFs, page by page, so that one bad page costs only itself.

mod lines;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::{Dictionary, Document, ObjectId, decode_text_string, output_doc_page};
use synapse_base::words::shorten;
use unicode_normalization::UnicodeNormalization;

use self::lines::Lines;
use crate::writer::one_line;
use crate::{Outcome, Writer};

/// A page with a picture this large and so few letters is a scan, with a stamp or a page number on it.
const SCAN_PIXELS: i64 = 100_000;
const STAMP_LETTERS: usize = 40;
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
    for (&page, &id) in &pages {
        let mut lines = Lines::default();
        if !matches!(catch_unwind(AssertUnwindSafe(|| output_doc_page(&document, &mut lines, page))), Ok(Ok(()))) {
            broken.push(page);
            continue;
        }
        let text = lines.text.replace("-\n\n", "-\n") + &filled_in(&document, id);
        let letters = text.chars().filter(|c| c.is_alphanumeric()).count();
        let has_a_picture = || {
            document
                .get_page_images(id)
                .is_ok_and(|all| all.iter().any(|one| one.width.saturating_mul(one.height) > SCAN_PIXELS))
        };
        if letters == 0 || (letters < STAMP_LETTERS && has_a_picture()) {
            blank.push(page);
        }
        writer.page(page)?;
        text.split("\n\n").try_for_each(|lines| writer.paragraph(&unwrapped(lines)))?;
    }
    match (pages.len() - broken.len() - blank.len(), blank.len()) {
        (0, 0) => {
            return Err(
                "No page can be read: it is damaged, or uses fonts that it does not embed. Print it to a new PDF."
                    .into(),
            );
        }
        (0, _) => {
            return Err("It has no text, so it is probably scanned. Run it through OCR, and add that copy.".into());
        }
        _ => {}
    }
    for (pages, why) in [(broken, "could not be read"), (blank, "have little or no text, and may be scanned")] {
        let numbers: Vec<_> = pages.iter().map(u32::to_string).collect();
        if !numbers.is_empty() {
            writer.warn(format!("These pages {why}: {}.", shorten(&numbers.join(", "), 200)));
        }
    }
    Ok(())
}

/// What was typed into a form is not among the page's own text.
fn filled_in(document: &Document, page: ObjectId) -> String {
    let line = |widget: &Dictionary| {
        let field = if widget.has(b"V") { widget } else { document.get_dict_in_dict(widget, b"Parent").ok()? };
        let text = |key: &[u8]| {
            let value = field.get_deref(key, document).ok()?;
            decode_text_string(value)
                .ok()
                .or_else(|| value.as_name().ok().map(|name| String::from_utf8_lossy(name).into()))
        };
        Some(format!("\n{}: {}", text(b"TU").or_else(|| text(b"T"))?, text(b"V").filter(|value| !value.is_empty())?))
    };
    document.get_page_annotations(page).unwrap_or_default().into_iter().filter_map(line).collect()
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
