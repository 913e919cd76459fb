//! PDFs, page by page, so that one bad page costs only itself.
//!
//! `hayro` parses the file and says where each glyph is drawn. From there on the work is ours: [`words`] joins the
//! glyphs, and [`crate::layout`] finds the columns, paragraphs and tables.

mod annotations;
mod marks;
mod picture;
mod rubbish;
mod strings;
mod struck;
#[cfg(test)]
mod tests;
mod unnamed;
mod words;

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use flate2::bufread::ZlibDecoder;
use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::object::{Array, Stream};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{DecryptionError, Filter, LoadPdfError, Pdf};

use self::marks::Marks;
use self::rubbish::Legibility;
use self::unnamed::Ligatures;
use crate::layout::{self, Block};
use crate::ocr::{self, list_pages};
use crate::{CUT_SHORT, LOCKED, Outcome, Writer};

/// A page with a picture and so few letters is a scan, with a stamp or a page number on it.
const STAMP_LETTERS: usize = 40;
/// If the picture fills the page, there may also be a line from a fax machine or a signing service.
const MARGIN_LETTERS: usize = 200;
/// A smaller picture cannot hold a line of writing.
const FEWEST_PIXELS: f64 = 5_000.0;
/// With so many curves and hardly any letters, the text was probably turned into outlines.
const OUTLINED_CURVES: usize = 200;

/// Why a page's text is missing, in whole or in part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    Damaged,
    Rubbish,
    PartlyRubbish,
    Scanned,
    Blank,
}

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let document = open(bytes)?;
    writer.title(&strings::decode(document.metadata().title.as_deref().unwrap_or_default()));
    let mut reader = PageReader::default();
    let mut pages = Vec::new();
    let mut flawed: BTreeMap<Flaw, Vec<u32>> = BTreeMap::new();
    for (number, page) in (1..).zip(document.pages().iter()) {
        let read = catch_unwind(AssertUnwindSafe(|| reader.read_page(number, page)));
        let (blocks, flaw) = read.unwrap_or((Vec::new(), Some(Flaw::Damaged)));
        if let Some(flaw) = flaw {
            flawed.entry(flaw).or_default().push(number);
        }
        pages.push(layout::Page { number, blocks });
    }
    // A stamp on each page of a scan is not what the document says.
    let unread = flawed.iter().filter(|(flaw, _)| **flaw != Flaw::PartlyRubbish).map(|(_, pages)| pages.len());
    let has_only_stamps = pages.iter().all(|page| count_letters(&page.blocks) < STAMP_LETTERS);
    if unread.sum::<usize>() == pages.len() && has_only_stamps {
        return Err(refusal(flawed.keys().next().copied(), &reader.recognition));
    }
    for (flaw, pages) in &flawed {
        writer.warn(warning(*flaw, pages, &reader.recognition));
    }
    reader.recognition.warn(writer);
    layout::write(&pages, writer)
}

fn open(bytes: &[u8]) -> Outcome<Pdf> {
    // The library would read the start of half a file, and nobody would know that the rest is missing.
    let last = |mark: &[u8]| bytes.windows(mark.len()).rposition(|window| window == mark);
    if last(b"endobj") > last(b"%%EOF") && last(b"endobj") > last(b"startxref") {
        return Err(CUT_SHORT.into());
    }
    match Pdf::new(bytes.to_vec()) {
        Ok(document) if !document.pages().is_empty() => Ok(document),
        Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected)) => Err(LOCKED.into()),
        Err(LoadPdfError::Decryption(_)) => {
            Err("It is locked with a password or a certificate, in a way that is not read. Save a copy without one."
                .into())
        }
        _ => Err(CUT_SHORT.into()),
    }
}

/// What one page of a document leaves for the next.
#[derive(Default)]
struct PageReader<'a> {
    cache: InterpreterCache<'a>,
    ligatures: Ligatures,
    recognition: ocr::Recognition,
}

impl<'a> PageReader<'a> {
    fn read_page(&mut self, number: u32, page: &Page<'a>) -> (Vec<Block>, Option<Flaw>) {
        let (mut blocks, mut flaw) = self.read_own_text(page);
        if flaw.is_some_and(|flaw| is_worth_ocr(flaw, &blocks)) {
            let is_scanned = flaw == Some(Flaw::Scanned);
            // The text on a scan has been read, so OCR sees only the rest.
            match self.recognition.read_page(number, || picture::draw(page, &self.cache, !is_scanned)) {
                Some(found) if is_scanned => {
                    blocks.extend(found);
                    if !blocks.is_empty() {
                        flaw = None;
                    }
                }
                // It may see less than the fonts gave, for example in a script that it has no model for.
                Some(found) if count_letters(&found) > count_letters(&blocks) => (blocks, flaw) = (found, None),
                _ => {}
            }
        }
        let notes = annotations::lines(page);
        if !notes.is_empty() {
            blocks.push(Block::Paragraph(notes.join("\n")));
            flaw = flaw.filter(|flaw| *flaw != Flaw::Blank);
        }
        (blocks, flaw)
    }

    fn read_own_text(&mut self, page: &Page<'a>) -> (Vec<Block>, Option<Flaw>) {
        let mut marks = Marks::of(page, &self.cache);
        unnamed::name_glyphs(&mut marks, &mut self.ligatures);
        struck::mark_glyphs(&mut marks);
        let mut blocks = words::read(&mut marks);
        let legibility = rubbish::judge(&blocks);
        if legibility == Legibility::Rubbish {
            return (Vec::new(), Some(Flaw::Rubbish));
        }
        blocks.iter_mut().for_each(Block::remove_unknown_signs);
        let letters = count_letters(&blocks);
        let flaw = match letters {
            _ if has_lost_contents(page) || (!marks.glyphs.is_empty() && has_no_fonts(page)) => Some(Flaw::Damaged),
            _ if is_scanned(&marks, letters) => Some(Flaw::Scanned),
            _ if legibility == Legibility::Partial || marks.lacks_a_font => Some(Flaw::PartlyRubbish),
            0 => Some(Flaw::Blank),
            _ => None,
        };
        (blocks, flaw)
    }
}

fn is_scanned(marks: &Marks, letters: usize) -> bool {
    let has_had_ocr = marks.has_invisible_text && letters > 0;
    let may_show_text = marks.picture_pixels > FEWEST_PIXELS && !has_had_ocr;
    let share = if may_show_text { marks.picture_area / marks.page.area() } else { 0.0 };
    (letters < MARGIN_LETTERS && share > 0.7)
        || (letters < STAMP_LETTERS && (share > 0.15 || marks.curves > OUTLINED_CURVES))
        || (letters == 0 && share > 0.0)
}

fn is_worth_ocr(flaw: Flaw, blocks: &[Block]) -> bool {
    match flaw {
        Flaw::Scanned | Flaw::Rubbish => true,
        Flaw::Damaged | Flaw::Blank => false,
        // OCR makes mistakes of its own, so it does not replace a page that lacks only a few letters.
        Flaw::PartlyRubbish => {
            let lost: usize = blocks.iter().flat_map(Block::texts).map(|text| text.matches('\u{fffd}').count()).sum();
            lost * 20 >= count_letters(blocks)
        }
    }
}

/// The library passes over a part of a page that is missing, and unpacks a damaged one as far as it can, in silence.
fn has_lost_contents(page: &Page<'_>) -> bool {
    match page.raw().get::<Array<'_>>("Contents") {
        Some(parts) => parts.filter_iter().filter(is_sound).count() < parts.raw_iter().count(),
        None => page.raw().contains_key("Contents") && !page.raw().get("Contents").as_ref().is_some_and(is_sound),
    }
}

/// The library then guesses a font, and drops whatever is not ASCII. Forms and annotations have fonts of their own.
fn has_no_fonts(page: &Page<'_>) -> bool {
    page.resources().fonts.is_empty() && page.resources().x_objects.is_empty() && !page.raw().contains_key("Annots")
}

fn is_sound(stream: &Stream<'_>) -> bool {
    if stream.filters().as_slice() != [Filter::FlateDecode] {
        return stream.decoded_data().is_ok();
    }
    // Some programs leave out the checksum at the end, which loses nothing.
    let unpacked = io::copy(&mut ZlibDecoder::new(&*stream.raw_data()), &mut io::sink());
    unpacked.err().is_none_or(|error| error.kind() == io::ErrorKind::UnexpectedEof)
}

fn count_letters(blocks: &[Block]) -> usize {
    blocks.iter().flat_map(Block::texts).flat_map(str::chars).filter(|c| c.is_alphanumeric()).count()
}

fn refusal(worst: Option<Flaw>, recognition: &ocr::Recognition) -> String {
    match worst {
        Some(Flaw::Rubbish) => {
            format!("Its fonts do not say which letters they show, so its text is rubbish. {}", recognition.advice())
        }
        Some(Flaw::Scanned) => format!("It has no text, so it is probably scanned. {}", recognition.advice()),
        Some(Flaw::Blank) => "It has no text and no scanned pages. Check that it is the right file.".into(),
        _ => "No page can be read: it is damaged. Download it again, or print it to a new PDF.".into(),
    }
}

fn warning(flaw: Flaw, pages: &[u32], recognition: &ocr::Recognition) -> String {
    let pages = list_pages(pages);
    let advice = recognition.advice();
    match flaw {
        Flaw::Damaged => format!("These pages are damaged, and could not be read in full: {pages}."),
        Flaw::Rubbish => {
            format!("These pages were left out, as their fonts do not say which letters they show: {pages}. {advice}")
        }
        Flaw::PartlyRubbish => {
            format!(
                "These pages lack some words, as a font does not say which letters it shows: {pages}. Export the \
                 PDF again from its source."
            )
        }
        Flaw::Scanned => format!("These pages have little or no text, and may be scanned: {pages}. {advice}"),
        Flaw::Blank => format!("These pages have no text. They are blank, or may be scanned: {pages}."),
    }
}
