//! Gathers what a reader finds into passages. None crosses a page, a heading or a table's row.

use std::borrow::Cow;

use synapse_base::limits::{DOCUMENT_PASSAGES, INFLATED_BYTES, MIB};
use synapse_base::words::{quote, shorten};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use crate::patterns::without_colours;
use crate::{Location, Outcome, Passage, Reader, Reading, Rows};

/// About what the embedding model reads of a text, and twenty of them fit one result.
const PASSAGE_BYTES: usize = 1_500;
const HEADING_CHARS: usize = 80;
const MOST_WARNINGS: usize = 10;
const QUOTATION_MARK: &str = "> ";
const MOST_QUOTATION_MARKS: usize = 8;

#[derive(Default)]
pub(crate) struct Writer {
    reading: Reading,
    bytes: usize,
    /// The passages will be joined again, so none is split or left out.
    pub(crate) is_for_a_whole: bool,
    /// The page, slide, chapter or sheet that is being read.
    place: Location,
    /// How many mails this document is inside of.
    pub(crate) depth: u8,
    /// In a mail, a quoted line starts with a mark, so that it is not taken for the sender's own words.
    pub(crate) is_mail: bool,
    /// How many of the mail's quotations the text is inside of.
    pub(crate) quotation_depth: usize,
    /// Pages were left out because OCR was unavailable. The document then counts as outdated, so that it is read again
    /// when it is added again.
    pub(crate) lacks_ocr: bool,
    headings: Vec<(u8, String)>,
    /// The text since the last break, and whether it is more than headings.
    section: String,
    has_body: bool,
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Writer {
    pub(crate) fn for_a_whole() -> Self {
        Self { is_for_a_whole: true, ..Self::default() }
    }

    pub(crate) fn table(&mut self, rows: Rows) {
        self.reading.tables.push(Rows { name: self.place.sheet.clone(), ..rows });
    }

    pub(crate) fn into_warnings(self) -> Vec<String> {
        self.reading.warnings
    }

    pub(crate) fn title(&mut self, title: &str) {
        let title = Some(shorten(&one_line(title), 200)).filter(|title| !title.is_empty());
        self.reading.title = self.reading.title.take().or(title);
    }

    pub(crate) fn warn(&mut self, warning: String) {
        if self.reading.warnings.len() < MOST_WARNINGS && !self.reading.warnings.contains(&warning) {
            self.reading.warnings.push(warning);
        }
    }

    pub(crate) fn page(&mut self, page: u32) -> Outcome {
        self.end_section()?;
        self.place.page = Some(page);
        Ok(())
    }

    /// Starts a slide, a chapter or a sheet. No heading reaches from one into the next.
    pub(crate) fn enter(&mut self, place: Location) -> Outcome {
        self.end_section()?;
        self.end_headings();
        self.place = place;
        Ok(())
    }

    /// Starts a part that is not under the body's headings, such as its footnotes.
    pub(crate) fn aside(&mut self, heading: &str, texts: &[String]) -> Outcome {
        if !texts.iter().any(|text| text.contains(char::is_alphabetic)) {
            return Ok(());
        }
        self.end_section()?;
        self.end_headings();
        self.headings.push((0, heading.into()));
        texts.iter().try_for_each(|text| self.paragraph(text))
    }

    pub(crate) fn heading(&mut self, level: u8, text: &str) -> Outcome {
        let text = one_line(text);
        if text.is_empty() {
            return Ok(());
        }
        // The sender's own words are not under a heading that they quote.
        if self.quotation_depth > 0 {
            return self.paragraph(&text);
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
            let text = self.with_quotation_marks(text.trim_end().trim_start_matches('\n'));
            self.section.extend([&*text, "\n\n"]);
            self.has_body = true;
        }
        self.check_size()
    }

    /// Writes a word processor's paragraph, whose style may make it a heading or an item of a list.
    pub(crate) fn styled(&mut self, text: &str, heading_level: Option<u8>, is_list_item: bool) -> Outcome {
        match heading_level {
            Some(level) => self.heading(level, text),
            None if is_list_item && !text.trim().is_empty() => self.paragraph(&format!("- {text}")),
            None => self.paragraph(text),
        }
    }

    /// A passage of its own.
    pub(crate) fn row(&mut self, row: u32, text: &str) -> Outcome {
        // A heading with nothing but a table below it is in the rows' location.
        if !self.is_for_a_whole && !self.has_body && self.section.trim_end().lines().count() == 1 {
            self.section.clear();
        }
        self.end_section()?;
        self.push(&self.with_quotation_marks(text), Some(row))
    }

    fn with_quotation_marks<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.quotation_depth == 0 {
            return text.into();
        }
        let marks = QUOTATION_MARK.repeat(self.quotation_depth.min(MOST_QUOTATION_MARKS));
        text.split_inclusive('\n').flat_map(|line| [&*marks, line]).collect::<String>().into()
    }

    /// A whole text, in passages that know their lines.
    pub(crate) fn lines(&mut self, text: &str) -> Outcome {
        let text = printable(text);
        let mut line = 1;
        let mut counted = 0;
        for piece in split(&text, PASSAGE_BYTES, break_in_code) {
            let start = piece.as_ptr().addr() - text.as_ptr().addr();
            line += text[counted..start].matches('\n').count() as u32;
            counted = start;
            let last_line = line + piece.matches('\n').count() as u32;
            self.keep(piece, &Location { line: Some(line), last_line: Some(last_line), ..Location::default() });
        }
        self.check_size()
    }

    /// Takes in what was read of a file that this one holds.
    pub(crate) fn attach(&mut self, name: &str, attached: Reading) -> Outcome {
        self.end_section()?;
        for warning in attached.warnings {
            self.warn(format!("In the attachment {}: {warning}", quote(name)));
        }
        let name = shorten(&one_line(name), HEADING_CHARS);
        for Passage { text, mut location } in attached.passages {
            location.attachment = Some(match location.attachment {
                Some(inner) => format!("{name} > {inner}"),
                None => name.clone(),
            });
            self.keep(&text, &location);
        }
        self.check_size()
    }

    pub(crate) fn end_section(&mut self) -> Outcome {
        let section = std::mem::take(&mut self.section);
        self.has_body = false;
        self.push(&section, None)
    }

    fn push(&mut self, text: &str, row: Option<u32>) -> Outcome {
        let path: Vec<_> = self.headings.iter().map(|(_, heading)| heading.as_str()).collect();
        let heading = (!path.is_empty()).then(|| path[path.len().saturating_sub(3)..].join(" > "));
        let location = Location { heading, row, ..self.place.clone() };
        let text = printable(text);
        if self.is_for_a_whole {
            self.keep(text.trim(), &location);
        } else if self.is_mail {
            split_mail(&text).iter().for_each(|piece| self.keep(piece, &location));
        } else {
            split(&text, PASSAGE_BYTES, break_in_prose).iter().for_each(|piece| self.keep(piece, &location));
        }
        self.check_size()
    }

    fn keep(&mut self, text: &str, location: &Location) {
        if text.contains(char::is_alphanumeric) || (self.is_for_a_whole && !text.is_empty()) {
            self.bytes += text.len();
            self.reading.passages.push(Passage { text: text.into(), location: location.clone() });
        }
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

    pub(crate) fn finish(mut self, mime: &str, mut reader: Reader) -> Outcome<Reading> {
        self.end_section()?;
        if self.reading.passages.is_empty() {
            return Err(format!("It holds no text. {}", self.reading.warnings.join(" ")).trim().into());
        }
        if self.lacks_ocr {
            reader.version = 0;
        }
        Ok(Reading { mime: mime.into(), reader, ..self.reading })
    }
}

fn printable(text: &str) -> String {
    without_colours(text).nfc().filter(|c| (!c.is_control() || c.is_whitespace()) && *c != '\u{ad}').collect()
}

/// Cuts at the best break near the end of each piece. A cut depends on nothing far off, so after an edit most pieces
/// stay as they were, and keep their vectors.
fn split(text: &str, longest: usize, best_break: fn(&str) -> Option<usize>) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text.trim();
    while rest.len() > longest {
        // The last two share what is left, so that neither is a scrap.
        let most = if rest.len() < longest * 3 / 2 { rest.len() * 2 / 3 } else { longest };
        let window = &rest[..rest.floor_char_boundary(most)];
        let cut = best_break(window).unwrap_or(window.len());
        pieces.push(rest[..cut].trim_end());
        rest = rest[cut..].trim_start();
    }
    pieces.push(rest);
    pieces
}

/// A piece that starts within a quoted line gets the mark again.
fn split_mail(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut line_start = 0;
    let mut searched = 0;
    for piece in split(text, PASSAGE_BYTES - QUOTATION_MARK.len(), break_in_prose) {
        let start = piece.as_ptr().addr() - text.as_ptr().addr();
        if let Some(line_end) = text[searched..start].rfind('\n') {
            line_start = searched + line_end + 1;
        }
        searched = start;
        let lacks_its_mark = text[line_start..].starts_with('>') && !piece.starts_with('>');
        pieces.push(if lacks_its_mark { format!("{QUOTATION_MARK}{piece}") } else { piece.into() });
    }
    pieces
}

fn break_in_prose(window: &str) -> Option<usize> {
    let is_late = |at: &usize| *at > window.len() / 2;
    let ends_a_sentence = |at: &usize| window[..*at].trim_end().ends_with(['.', '!', '?', '。', '！', '？']);
    let sentence =
        || window.split_sentence_bound_indices().map(|(at, _)| at).filter(is_late).filter(ends_a_sentence).last();
    after_last("\n\n", window)
        .or_else(sentence)
        .or_else(|| [". ", "\n", " "].into_iter().find_map(|mark| after_last(mark, window)))
}

fn break_in_code(window: &str) -> Option<usize> {
    ["\n\n", "\n", "> ", " "].into_iter().find_map(|mark| after_last(mark, window))
}

/// Looks only in the second half of `window`.
fn after_last(mark: &str, window: &str) -> Option<usize> {
    window.rfind(mark).map(|at| at + mark.len()).filter(|at| *at > window.len() / 2)
}
