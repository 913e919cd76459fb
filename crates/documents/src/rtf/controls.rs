//! What each of RTF's control words does.

use super::{Characters, Destination, Ending, Interpreter, Paragraph};
use crate::{Outcome, marks};

/// Destinations that hold no text for a reader, or a second copy of it, and that a file need not mark as optional.
#[rustfmt::skip]
const SKIPPED: &[&str] = &[
    "colortbl", "pict", "nonshppict", "objdata", "listtable", "listoverridetable", "revtbl", "nonesttables", "shprslt",
    "sp", "xe", "tc", "mmathPict", "mmathPr", "pn", "ftnsep", "ftnsepc", "aftnsep", "aftnsepc",
];
/// Optional destinations that only wrap what is wanted.
const WRAPPERS: &[&str] = &["shpinst", "do"];

fn character_named(word: &str) -> Option<&'static str> {
    Some(match word {
        "tab" => "\t",
        "line" => "\n",
        "emdash" => "—",
        "endash" => "–",
        "bullet" => "•",
        "lquote" => "‘",
        "rquote" => "’",
        "ldblquote" => "“",
        "rdblquote" => "”",
        "emspace" | "enspace" | "qmspace" => " ",
        _ => return None,
    })
}

impl Interpreter<'_> {
    pub(super) fn obey(&mut self, word: &str, number: Option<i32>) -> Outcome {
        let is_optional = std::mem::take(&mut self.is_optional);
        self.substitutes_left = 0;
        if self.enters_destination(word) {
            return Ok(());
        }
        if is_optional && !WRAPPERS.contains(&word) {
            self.group.destination = Destination::Skipped;
            return Ok(());
        }
        if let Some(character) = character_named(word) {
            self.push_text(character);
        }
        if self.group.destination == Destination::Fonts {
            self.header.describe_font(word, number);
            return Ok(());
        }
        self.header.obey(word, number);
        self.set_format(word, number);
        match word {
            "par" | "sect" => self.end_paragraph()?,
            "ftnalt" => self.is_endnote = true,
            "fftype" => self.form_field.is_check_box = number == Some(1),
            "ffres" => self.form_field.result = number,
            "ffdefres" => self.form_field.default = number.unwrap_or(0),
            "nestcell" => marks::end_inner_cell(&mut self.text),
            "row" if self.group.destination != Destination::Body => self.end_inner_row(),
            "cell" if self.group.destination != Destination::Body => marks::end_inner_cell(&mut self.text),
            "cell" => self.rows.end_cell(std::mem::take(&mut self.text), self.starts_bold),
            _ if self.group.destination == Destination::Body => self.rows.obey(word, number),
            _ => {}
        }
        Ok(())
    }

    fn end_inner_row(&mut self) {
        self.text.truncate(self.text.trim_end_matches([' ', '|']).len());
        marks::end_line(&mut self.text);
    }

    /// Returns whether `word` names a destination.
    fn enters_destination(&mut self, word: &str) -> bool {
        let destination = match (word, self.group.destination) {
            _ if SKIPPED.contains(&word) => Destination::Skipped,
            ("listtext" | "pntext", _) => {
                // The mark is drawn before its paragraph, in a group of its own.
                if let Some(outer) = self.outer_groups.last_mut() {
                    outer.paragraph.is_list_item = true;
                }
                Destination::Skipped
            }
            ("field", _) if matches!(self.group.ending, Ending::Nothing) => {
                self.group.ending = Ending::Field;
                return true;
            }
            (_, Destination::Equation) => return self.enters_element(word),
            ("fonttbl", _) => Destination::Fonts,
            ("stylesheet", _) => Destination::Styles,
            ("info", _) | ("ud", Destination::Info) => Destination::Info,
            ("title", _) => Destination::Title,
            ("footnote", _) => Destination::Footnote,
            ("annotation", _) => Destination::Comment,
            ("header" | "headerl" | "headerr" | "headerf", _) => Destination::Header,
            ("footer" | "footerl" | "footerr" | "footerf", _) => Destination::Footer,
            ("fldinst", _) => Destination::Instruction,
            ("formfield", _) => Destination::FormField,
            ("mmath", _) => Destination::Equation,
            // Its settings must not be taken for those of the row that holds it.
            ("nesttableprops", _) => {
                self.end_inner_row();
                Destination::Skipped
            }
            _ => return false,
        };
        if destination == Destination::Skipped {
            self.group.destination = destination;
        } else {
            self.start_destination(destination);
        }
        true
    }

    /// In an equation, `{\mf …}` is what `<m:f>` is in a DOCX file.
    fn enters_element(&mut self, word: &str) -> bool {
        let Some(name) = word.strip_prefix('m').filter(|name| !name.is_empty()) else { return false };
        if matches!(self.group.ending, Ending::Nothing) {
            self.text += &format!("<{name}>");
            self.group.ending = Ending::Element(name.into());
        }
        true
    }

    fn set_format(&mut self, word: &str, number: Option<i32>) {
        let is_on = number != Some(0);
        let characters = &mut self.group.characters;
        let paragraph = &mut self.group.paragraph;
        match word {
            "plain" => *characters = Characters::default(),
            "f" => characters.font = number,
            "b" => characters.is_bold = is_on,
            "v" => characters.is_hidden = is_on,
            "deleted" => characters.is_deleted = is_on,
            "strike" | "striked" => characters.is_struck_out = is_on,
            "super" | "up" => characters.is_raised = is_on,
            "nosupersub" | "sub" => characters.is_raised = false,
            "pard" => *paragraph = Paragraph::default(),
            "s" => paragraph.style = number,
            "outlinelevel" => {
                paragraph.outline_level = number.filter(|level| (0..9).contains(level)).map(|level| level as u8 + 1)
            }
            "ls" => paragraph.is_list_item = is_on,
            "intbl" | "trowd" => paragraph.is_in_table = true,
            "row" => paragraph.is_in_table = false,
            _ => {}
        }
    }
}
