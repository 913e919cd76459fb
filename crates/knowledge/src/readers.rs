//! Which reader read a document, so that one which would be read better today can be found.

use synapse_documents::{Reading, current_reader};

use crate::Source;

/// A record's text is taken as it is, so no reader can improve on it.
const RECORD: &str = "record";

/// As it is stored with the document.
pub(crate) fn mark(source: Source, reading: &Reading) -> String {
    if source == Source::Record { RECORD.into() } else { format!("{} {}", reading.mime, reading.reader.version) }
}

/// A document with no mark was stored before readers were recorded, and every reader has changed since.
pub(crate) fn is_outdated(mark: &str) -> bool {
    let Some((mime, version)) = mark.split_once(' ') else { return mark != RECORD };
    current_reader(mime).is_some_and(|current| version.parse().is_ok_and(|version: u32| version < current.version))
}
