//! The texts of a word processor's document that are not in its body. They are written after it.

use indexmap::IndexSet;

use crate::{Outcome, Writer, marks};

#[derive(Default)]
pub(crate) struct Asides {
    pub(crate) footnotes: Vec<String>,
    pub(crate) endnotes: Vec<String>,
    pub(crate) comments: Vec<String>,
    /// Each section may have a copy of the same header.
    pub(crate) headers: IndexSet<String>,
    pub(crate) footers: IndexSet<String>,
}

impl Asides {
    /// Keeps `note`, and leaves its mark at the end of `text`.
    pub(crate) fn add_note(&mut self, is_endnote: bool, note: &str, text: &mut String) {
        let notes = if is_endnote { &mut self.endnotes } else { &mut self.footnotes };
        let mark = marks::of_note(is_endnote, notes.len() + 1);
        notes.push(format!("{mark} {}", note.trim()));
        text.extend([" ", &mark]);
    }

    pub(crate) fn write(self, writer: &mut Writer) -> Outcome {
        writer.aside("Footnotes", &self.footnotes)?;
        writer.aside("Endnotes", &self.endnotes)?;
        writer.aside("Comments", &self.comments)?;
        writer.aside("Header", &Vec::from_iter(self.headers))?;
        writer.aside("Footer", &Vec::from_iter(self.footers))
    }
}
