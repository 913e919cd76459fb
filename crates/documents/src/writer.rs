//! Gathers what a reader finds into passages. None crosses a page, a heading or a table's row.

use synapse_base::limits::{DOCUMENT_PASSAGES, INFLATED_BYTES, MIB};
use synapse_base::words::shorten;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use crate::{Location, Outcome, Passage, Reading};

/// About what the embedding model reads of a text, and twenty of them fit one result.
const PASSAGE_BYTES: usize = 1_500;
const HEADING_CHARS: usize = 80;
const MOST_WARNINGS: usize = 10;

#[derive(Default)]
pub(crate) struct Writer {
    reading: Reading,
    bytes: usize,
    page: Option<u32>,
    pub(crate) sheet: Option<String>,
    headings: Vec<(u8, String)>,
    /// The text since the last break, and whether it is more than headings.
    section: String,
    has_body: bool,
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Writer {
    pub(crate) fn title(&mut self, title: &str) {
        let title = Some(shorten(&one_line(title), 200)).filter(|title| !title.is_empty());
        self.reading.title = self.reading.title.take().or(title);
    }

    pub(crate) fn warn(&mut self, warning: String) {
        if self.reading.warnings.len() < MOST_WARNINGS {
            self.reading.warnings.push(warning);
        }
    }

    pub(crate) fn page(&mut self, page: u32) -> Outcome {
        self.end_section()?;
        self.page = Some(page);
        Ok(())
    }

    pub(crate) fn heading(&mut self, level: u8, text: &str) -> Outcome {
        let text = one_line(text);
        if text.is_empty() {
            return Ok(());
        }
        if self.has_body || self.headings.last().is_some_and(|(last, _)| *last >= level) {
            self.end_section()?;
        }
        if level <= 1 && self.reading.passages.is_empty() {
            self.title(&text);
        }
        self.headings.retain(|(above, _)| *above < level);
        self.headings.push((level, shorten(&text, HEADING_CHARS)));
        self.section.extend([&*text, "\n\n"]);
        Ok(())
    }

    pub(crate) fn end_headings(&mut self) {
        self.headings.clear();
    }

    pub(crate) fn paragraph(&mut self, text: &str) -> Outcome {
        if !text.trim().is_empty() {
            self.section.extend([text.trim_end().trim_start_matches('\n'), "\n\n"]);
            self.has_body = true;
        }
        self.check_size()
    }

    /// A passage of its own.
    pub(crate) fn row(&mut self, row: u32, text: &str) -> Outcome {
        // A heading with nothing but a table below it is in the rows' location.
        if !self.has_body && self.section.trim_end().lines().count() == 1 {
            self.section.clear();
        }
        self.end_section()?;
        self.push(text, Some(row))
    }

    pub(crate) fn end_section(&mut self) -> Outcome {
        let section = std::mem::take(&mut self.section);
        self.has_body = false;
        self.push(&section, None)
    }

    fn push(&mut self, text: &str, row: Option<u32>) -> Outcome {
        let path: Vec<_> = self.headings.iter().map(|(_, heading)| heading.as_str()).collect();
        let heading = (!path.is_empty()).then(|| path[path.len().saturating_sub(3)..].join(" > "));
        let location = Location { page: self.page, heading, sheet: self.sheet.clone(), row };
        let is_printable = |c: &char| (!c.is_control() || c.is_whitespace()) && *c != '\u{ad}';
        let text: String = text.nfc().filter(is_printable).collect();
        for piece in split(&text).into_iter().filter(|piece| piece.contains(char::is_alphanumeric)) {
            self.bytes += piece.len();
            self.reading.passages.push(Passage { text: piece.into(), location: location.clone() });
        }
        self.check_size()
    }

    fn check_size(&self) -> Outcome {
        if self.reading.passages.len() > DOCUMENT_PASSAGES || self.bytes + self.section.len() > INFLATED_BYTES {
            return Err(format!(
                "It is past the limit of {DOCUMENT_PASSAGES} passages or {} MiB of text. Split it.",
                INFLATED_BYTES / MIB
            ));
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, mime: &str) -> Outcome<Reading> {
        self.end_section()?;
        if self.reading.passages.is_empty() {
            return Err(format!("It holds no text. {}", self.reading.warnings.join(" ")).trim().into());
        }
        Ok(Reading { mime: mime.into(), ..self.reading })
    }
}

/// Cuts at the best break near the end of each piece. A cut depends on nothing far off, so after an edit most pieces
/// stay as they were, and keep their vectors.
fn split(text: &str) -> Vec<&str> {
    let (mut pieces, mut rest) = (Vec::new(), text.trim());
    while rest.len() > PASSAGE_BYTES {
        // The last two share what is left, so that neither is a scrap.
        let most = if rest.len() < PASSAGE_BYTES * 3 / 2 { rest.len() * 2 / 3 } else { PASSAGE_BYTES };
        let window = &rest[..rest.floor_char_boundary(most)];
        let is_late = |at: &usize| *at > window.len() / 2;
        let ends_a_sentence = |at: &usize| window[..*at].trim_end().ends_with(['.', '!', '?', '。', '！', '？']);
        let sentence =
            || window.split_sentence_bound_indices().map(|(at, _)| at).filter(is_late).filter(ends_a_sentence).last();
        let after = |mark: &str| window.rfind(mark).map(|at| at + mark.len()).filter(is_late);
        let cut = after("\n\n")
            .or_else(sentence)
            .or_else(|| after(". "))
            .or_else(|| after("\n"))
            .or_else(|| after(" "))
            .unwrap_or(window.len());
        pieces.push(rest[..cut].trim_end());
        rest = rest[cut..].trim_start();
    }
    pieces.push(rest);
    pieces
}
