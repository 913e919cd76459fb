//! Puts a page's glyphs together into words, lines and paragraphs, whichever way the text runs.

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};

/// Distances, in heights of the font.
const WORD_GAP: f64 = 0.1;
const COLUMN_GAP: f64 = 2.0;
const RAISED: f64 = 0.2;
const NEW_LINE: f64 = 0.7;
const NEW_PARAGRAPH: f64 = 1.7;

#[derive(Default)]
pub(super) struct Lines {
    pub(super) text: String,
    last: Option<Glyph>,
}

#[derive(Clone, Copy)]
struct Glyph {
    /// Where the next would start, and the direction of the line.
    end: (f64, f64),
    along: (f64, f64),
    size: f64,
}

impl Glyph {
    /// What stands between it and a glyph of `size` at `(x, y)`.
    fn gap_to(self, (x, y): (f64, f64), size: f64, is_digit: bool) -> &'static str {
        let (dx, dy, height) = (x - self.end.0, y - self.end.1, self.size.max(size));
        let (ahead, up) =
            ((dx * self.along.0 + dy * self.along.1) / height, (dy * self.along.0 - dx * self.along.1) / height);
        match up.abs() {
            shift if shift > NEW_PARAGRAPH => "\n\n",
            shift if shift > NEW_LINE || ahead < -COLUMN_GAP => "\n",
            _ if ahead > COLUMN_GAP => " | ",
            _ if ahead > WORD_GAP => " ",
            // Else 10³ would read 103, and a footnote's mark would join its number.
            _ if up > RAISED && size < self.size && is_digit => "^",
            _ => "",
        }
    }
}

impl OutputDev for Lines {
    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        spacing: f64,
        font_size: f64,
        text: &str,
    ) -> Result<(), OutputError> {
        let (stretch, size) = (at.m11.hypot(at.m12), (font_size * at.m21.hypot(at.m22)).abs());
        let is_digit = text.starts_with(|c: char| c.is_ascii_digit());
        self.text.extend(self.last.map(|last| last.gap_to((at.m31, at.m32), size, is_digit)).into_iter().chain([text]));
        // Some programs space table cells apart as though they were letters.
        let advance = width * font_size + if text == " " { spacing } else { spacing.min(font_size * 0.3) };
        let end = (at.m31 + at.m11 * advance, at.m32 + at.m12 * advance);
        self.last = Some(Glyph { end, along: (at.m11 / stretch, at.m12 / stretch), size });
        Ok(())
    }

    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
