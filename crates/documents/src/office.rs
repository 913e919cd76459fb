//! The ZIP archive that a DOCX or an XLSX is.

use std::io::{self, Cursor, Read};

use synapse_base::limits::{INFLATED_BYTES, MIB};
use zip::ZipArchive;

use crate::{Outcome, Writer, docx, xlsx};

pub(crate) struct Archive<'a>(ZipArchive<Cursor<&'a [u8]>>);

pub(crate) fn damaged(why: impl std::fmt::Display) -> String {
    format!("It is damaged ({why}). Open it and save it again.")
}

/// Returns its media type.
pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome<&'static str> {
    let mut archive = Archive(ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?);
    let has = |part: &str| archive.0.index_for_name(part).is_some();
    let main_document = ["word/document.xml", "word/document2.xml"].into_iter().find(|part| has(part));
    if main_document.is_none() && !has("xl/workbook.xml") {
        return Err("It is an archive, but no DOCX or XLSX. Unpack it, or save it as one of those or as PDF.".into());
    }
    archive.check_inflation()?;
    match main_document {
        Some(part) => docx::read(&mut archive, part, writer)
            .map(|()| "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
        None => xlsx::read(bytes, writer).map(|()| "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    }
}

impl Archive<'_> {
    /// The sizes that an archive states may lie, so the parts are inflated too, into nothing.
    fn check_inflation(&mut self) -> Outcome {
        let mut room = INFLATED_BYTES as u64;
        let too_large = || format!("It inflates past the limit of {} MiB. Split it.", INFLATED_BYTES / MIB);
        for index in 0..self.0.len() {
            let part = self.0.by_index(index).map_err(damaged)?;
            room.checked_sub(part.size()).ok_or_else(too_large)?;
            let inflated = io::copy(&mut part.take(room + 1), &mut io::sink()).map_err(damaged)?;
            room = room.checked_sub(inflated).ok_or_else(too_large)?;
        }
        Ok(())
    }

    /// `None` if there is no such part.
    pub(crate) fn text(&mut self, name: &str) -> Outcome<Option<String>> {
        self.0.by_name(name).ok().map(|part| io::read_to_string(part).map_err(damaged)).transpose()
    }
}
