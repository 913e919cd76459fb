//! Reads scans and photos with Tesseract, where it is installed.

mod tesseract;
#[cfg(test)]
mod tests;
mod tsv;

use std::cell::RefCell;
use std::time::Instant;

use synapse_base::limits::OCR_TIME;
use synapse_base::words::shorten;

pub use self::tesseract::Tesseract;
use self::tsv::Scan;
use crate::layout::{self, Block};
use crate::{Outcome, Writer};

/// How the refusal of a sound picture starts, if it has no writing or there is no OCR. Folders have many of these.
pub const ONLY_A_PICTURE: &str = "It is a picture.";

thread_local! {
    static ENGINE: RefCell<Option<Engine>> = const { RefCell::new(None) };
}

struct Engine {
    tesseract: Tesseract,
    before_page: Box<dyn Fn()>,
    /// When the first page was begun. A mail's attachments share the time.
    began: Option<Instant>,
}

/// Lets the readers that `read` calls use `tesseract`. Elsewhere there is no OCR. `before_page` is called as each page
/// is begun, so that whoever limits the reader's time can allow for it.
pub fn with<T>(tesseract: Option<Tesseract>, before_page: impl Fn() + 'static, read: impl FnOnce() -> T) -> T {
    ENGINE.set(tesseract.map(|tesseract| Engine { tesseract, before_page: Box::new(before_page), began: None }));
    let reading = read();
    ENGINE.set(None);
    reading
}

impl Engine {
    /// Says whether there is time for another page.
    fn begin_page(&mut self) -> bool {
        let has_time = self.began.get_or_insert_with(Instant::now).elapsed() < OCR_TIME;
        if has_time {
            (self.before_page)();
        }
        has_time
    }
}

/// Why OCR did not give a page's text.
enum Obstacle {
    NotInstalled,
    OutOfTime,
    Failed(String),
}

/// The OCR of one document.
#[derive(Default)]
pub(crate) struct Recognition {
    obstacle: Option<Obstacle>,

    /// The pages that were taken in although parts of them were hard to read.
    doubtful: Vec<u32>,
    /// Tesseract passes over short cells with no sign that it did, so each page with a table is named.
    with_tables: Vec<u32>,
}

impl Recognition {
    /// `None` if the page could not be read, and no blocks if it has no writing. `draw` is called only if needed.
    pub(crate) fn read_page(&mut self, number: u32, draw: impl FnOnce() -> Vec<u8>) -> Option<Vec<Block>> {
        let scan = self.recognise(draw).pop()?;
        self.accept(number, scan)
    }

    /// A scan for each page of the picture, as far as they could be read.
    fn recognise(&mut self, picture: impl FnOnce() -> Vec<u8>) -> Vec<Scan> {
        let mut scans = Vec::new();
        let outcome = ENGINE.with_borrow_mut(|engine| {
            let engine = engine.as_mut().ok_or(Obstacle::NotInstalled)?;
            if !engine.begin_page() {
                return Err(Obstacle::OutOfTime);
            }
            let tesseract = engine.tesseract.clone();
            tesseract.run(&picture(), |line| {
                let is_new_page = tsv::add_line(line, &mut scans);
                !is_new_page || engine.begin_page()
            })
        });
        if let Err(obstacle) = outcome {
            self.obstacle = Some(obstacle);
        }
        scans
    }

    fn accept(&mut self, number: u32, scan: Scan) -> Option<Vec<Block>> {
        if scan.is_rubbish() {
            return None;
        }
        if scan.is_doubtful() {
            self.doubtful.push(number);
        }
        let has_grid = scan.has_grid();
        let blocks = scan.into_blocks();
        if blocks.iter().any(|block| has_grid || matches!(block, Block::Table(_))) {
            self.with_tables.push(number);
        }
        Some(blocks)
    }

    /// What to do about the pages that were not read.
    pub(crate) fn advice(&self) -> String {
        match &self.obstacle {
            Some(Obstacle::NotInstalled) => "OCR needs the program `tesseract` on the server's PATH. Install it \
                (`apt install tesseract-ocr` or `brew install tesseract`), and add the file again."
                .into(),
            Some(Obstacle::OutOfTime) => {
                format!("OCR stops after {} minutes for one file. Split it.", OCR_TIME.as_secs() / 60)
            }
            Some(Obstacle::Failed(why)) => format!("OCR failed: {}", shorten(why, 300)),
            None => format!("OCR found nothing that it could read. {CLEARER}"),
        }
    }

    pub(crate) fn warn(&self, writer: &mut Writer) {
        if matches!(self.obstacle, Some(Obstacle::NotInstalled | Obstacle::Failed(_))) {
            writer.lacks_ocr = true;
        }
        if !self.doubtful.is_empty() {
            let pages = list_pages(&self.doubtful);
            writer
                .warn(format!("OCR was unsure of many words on these pages, so they may be wrong: {pages}. {CLEARER}"));
        }
        if !self.with_tables.is_empty() {
            let pages = list_pages(&self.with_tables);
            writer.warn(format!(
                "OCR can miss figures in a table, so a cell that looks empty may not be. Check the tables on these \
                 pages, or add the file that was printed: {pages}."
            ));
        }
    }
}

const CLEARER: &str = "If there is writing, scan it more sharply, or install Tesseract's model for its language \
    (such as `tesseract-ocr-deu`).";

/// The media type of a picture that Tesseract takes. It would take anything else for a list of files to open, so
/// nothing else may reach it.
pub(crate) fn picture_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes.get(..12)? {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => Some("image/tiff"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P'] => Some("image/webp"),
        _ => None,
    }
}

/// Reads a scan or a photo. A TIFF may have many pages.
pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    if picture_type(bytes).is_none() {
        return Err("It is no PNG, JPEG, TIFF or WebP picture. It may be a failed download.".into());
    }
    let mut recognition = Recognition::default();
    let mut pages = Vec::new();
    let mut unread = Vec::new();
    for (number, scan) in (1..).zip(recognition.recognise(|| bytes.to_vec())) {
        match recognition.accept(number, scan).filter(|blocks| !blocks.is_empty()) {
            Some(blocks) => pages.push(layout::Page { number, blocks }),
            None => unread.push(number),
        }
    }
    let Some(last) = pages.last().map(|page| page.number) else {
        let is_faulty = matches!(recognition.obstacle, Some(Obstacle::Failed(_) | Obstacle::OutOfTime));
        let advice = recognition.advice();
        return Err(if is_faulty { advice } else { format!("{ONLY_A_PICTURE} {advice}") });
    };
    if recognition.obstacle.is_some() {
        writer.warn(format!("Any pages after page {last} were not read. {}", recognition.advice()));
    }
    if !unread.is_empty() {
        writer.warn(format!("OCR found nothing that it could read on these pages: {}. {CLEARER}", list_pages(&unread)));
    }
    recognition.warn(writer);
    layout::write(&pages, writer)
}

/// Returns a list such as `2, 5-9`.
pub(crate) fn list_pages(pages: &[u32]) -> String {
    let stretch = |pages: &[u32]| match pages {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => pages.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
    };
    shorten(&pages.chunk_by(|a, b| a + 1 == *b).map(stretch).collect::<Vec<_>>().join(", "), 400)
}
