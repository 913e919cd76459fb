//! What a document is made from, and which reader read it.

use synapse_base::json;
use synapse_base::secret::sha256_hex;
use synapse_documents::{Reading, current_reader};
use synapse_sandbox::Origin;

pub enum Content {
    Text(String),
    File(Vec<u8>),
    Fetched { url: String, content_type: String, bytes: Vec<u8> },
}

impl Content {
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::File(bytes) | Self::Fetched { bytes, .. } => bytes,
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        match self {
            Self::Text(_) => Origin::Text,
            Self::File(_) => Origin::File,
            Self::Fetched { url, content_type, .. } => {
                Origin::Web { url: url.clone(), content_type: content_type.clone() }
            }
        }
    }

    /// A page's bytes often differ at each request, by a token or a clock, so only what was read of it counts.
    pub(crate) fn digest(&self, reading: &Reading) -> String {
        match self {
            Self::Fetched { .. } => sha256_hex(&json::to_text(&reading.passages)),
            Self::Text(_) | Self::File(_) => sha256_hex(self.bytes()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    Upload,
    Web,
    /// An ingest step added the document. Its name is an id, and says nothing of its format.
    Record,
}

/// A record's text is taken as it is, so no reader can improve on it.
const RECORD_READER: &str = "record";

/// This label is stored with a document, so that documents which would be read better today can be found.
pub(crate) fn reader_label(source: Source, reading: &Reading) -> String {
    match source {
        Source::Record => RECORD_READER.into(),
        Source::Upload | Source::Web => format!("{} {}", reading.mime, reading.reader.version),
    }
}

/// A document with no label was stored before readers were recorded, and every reader has changed since.
pub(crate) fn is_reader_outdated(label: &str) -> bool {
    let Some((mime, version)) = label.split_once(' ') else { return label != RECORD_READER };
    let Ok(version) = version.parse::<u32>() else { return false };
    current_reader(mime).is_some_and(|current| version < current.version)
}
