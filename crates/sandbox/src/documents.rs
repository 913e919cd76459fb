//! Reading a document: the parent's call, and the child's work.

use std::panic::{UnwindSafe, catch_unwind};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use synapse_base::limits::{DOCUMENT_BYTES, MIB};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};
use synapse_documents::ocr::Tesseract;
use synapse_documents::{Links, Reading};

use crate::{Fault, Request, Sandbox, allocator};

/// Where a document's bytes came from, which says how its format and its encoding are known.
#[derive(Serialize, Deserialize)]
pub enum Origin {
    File,
    /// UTF-8 that was never a file.
    Text,
    Web {
        url: String,
        content_type: String,
    },
}

/// Each grows with the file, so that a small one that never ends is stopped soon.
pub(crate) fn time_for(bytes: usize) -> Duration {
    Duration::from_secs(10 + 10 * (bytes / MIB) as u64).min(Duration::from_secs(120))
}

/// What each page of OCR adds to that. A page takes a few seconds.
pub(crate) const OCR_PAGE_TIME: Duration = Duration::from_secs(90);

fn memory_for(bytes: usize) -> usize {
    (256 * MIB + 100 * bytes).min(2_048 * MIB)
}

impl Sandbox {
    pub async fn read(&self, name: &str, bytes: &[u8], origin: Origin) -> Result<Reading> {
        // It is looked for each time, so that installing it needs no restart.
        let request = Request::Read { name: name.into(), bytes: bytes.len(), origin, tesseract: Tesseract::find() };
        self.ask_reader(name, &request, bytes).await
    }

    pub async fn links_in(&self, url: &str, content_type: &str, page: &[u8]) -> Result<Links> {
        self.ask_reader(url, &Request::Links { content_type: content_type.into(), bytes: page.len() }, page).await
    }

    async fn ask_reader<T: DeserializeOwned + Send + 'static>(
        &self,
        name: &str,
        request: &Request,
        bytes: &[u8],
    ) -> Result<T> {
        if bytes.len() > DOCUMENT_BYTES {
            refuse!(LimitExceeded, "{} is past the limit of {} MiB. Split it.", quote(name), DOCUMENT_BYTES / MIB);
        }
        let time = time_for(bytes.len());
        let reading: Result<T, String> = self.readers.ask(request, bytes, time).await.unwrap_or_else(|fault| {
            Err(match fault {
                Fault::OutOfTime => {
                    format!("Reading it took over {} s. It may be damaged; save it again, or split it.", time.as_secs())
                }
                Fault::PageOutOfTime => {
                    format!("OCR took over {} s for one page. Save it with smaller pictures.", OCR_PAGE_TIME.as_secs())
                }
                Fault::OutOfMemory => {
                    format!("It inflates past the limit of {} MiB of memory. Split it.", memory_for(bytes.len()) / MIB)
                }
                Fault::Stopped(_) => CRASHED.into(),
            })
        });
        reading.map_err(|why| Error::new(Code::UnreadableDocument, format!("{} was not taken in. {why}", quote(name))))
    }
}

const CRASHED: &str = "It is damaged in a way that stopped its reader. Open it and save it again.";

pub(crate) fn read_here(name: &str, bytes: &[u8], origin: &Origin) -> Result<Reading, String> {
    within_limits(bytes.len(), || match origin {
        Origin::File => synapse_documents::read(name, bytes),
        Origin::Text => synapse_documents::read_text(name, &String::from_utf8_lossy(bytes)),
        Origin::Web { url, content_type } => synapse_documents::read_fetched(url, content_type, bytes),
    })
}

/// Runs a parser on a file of so many bytes.
pub(crate) fn within_limits<T>(
    bytes: usize,
    parse: impl FnOnce() -> Result<T, String> + UnwindSafe,
) -> Result<T, String> {
    // A parser's panic is an answer, not news for the server's log.
    std::panic::set_hook(Box::new(|_| {}));
    allocator::count_up_to(memory_for(bytes));
    let parsed = catch_unwind(parse);
    allocator::stop_counting();
    parsed.unwrap_or_else(|_| Err(CRASHED.into()))
}
