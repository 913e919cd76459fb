//! The server's side: it sends work to a child, and explains why a child gave no answer.

use std::fmt::Display;
use std::path::PathBuf;

use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::{CODE_TIME, DOCUMENT_BYTES, MIB};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};
use synapse_documents::ocr::Tesseract;
use synapse_documents::{Links, Reading, Whole};

use crate::error::CodeError;
use crate::permits::LineName;
use crate::pool::{Kind, NoAnswer, Pool};
use crate::protocol::{
    GRACE, OCR_PAGE_TIME, Origin, Purpose, PythonRequest, READER_CRASHED, ReaderRequest, Reply, memory_for, time_for,
};

/// Each request names its workspace, and the workspaces share the children fairly.
pub struct Sandbox {
    python: Pool,
    /// Readers have their own pool, so that a slow file delays no step.
    readers: Pool,
}

impl Sandbox {
    /// `program` must act on [`crate::PYTHON_ARGUMENT`] and [`crate::READER_ARGUMENT`].
    pub fn new(program: PathBuf) -> Self {
        Self { python: Pool::new(program.clone(), Kind::Python), readers: Pool::new(program, Kind::Reader) }
    }

    /// The process group `group` ends when the watcher is dropped, or when this process ends in any way.
    #[cfg(unix)]
    pub fn watch_group(&self, group: u32) -> std::io::Result<crate::Watcher> {
        crate::Watcher::start(&self.python.program, group)
    }

    /// Compiles `code` without running it.
    pub async fn check(&self, workspace: &impl Display, code: &str) -> Result<(), CodeError> {
        self.ask_python(LineName::checks_of(workspace), code.into(), Purpose::Check).await?;
        Ok(())
    }

    /// Returns the value that `code` leaves in `result`.
    pub async fn run(&self, workspace: &impl Display, code: String, state: Object) -> Result<Value, CodeError> {
        self.ask_python(LineName::work_of(workspace), code, Purpose::Step { state }).await
    }

    /// Returns what `code` prints, given `_args`: as JSON if it is JSON, and else under `output`.
    pub async fn run_tool(
        &self,
        workspace: &impl Display,
        code: String,
        arguments: Object,
    ) -> Result<Value, CodeError> {
        self.ask_python(LineName::work_of(workspace), code, Purpose::Tool { arguments }).await
    }

    fn ask_python(&self, line: LineName, code: String, purpose: Purpose) -> BoxFuture<'_, Reply> {
        Box::pin(async move {
            let request = PythonRequest { workspace: line.workspace().into(), code, purpose };
            match self.python.ask(line, &request, &[], CODE_TIME + GRACE).await {
                Ok(reply) => reply,
                Err(NoAnswer::OutOfTime | NoAnswer::PageOutOfTime) => Err(CodeError::out_of_time()),
                Err(NoAnswer::OutOfMemory) => Err(CodeError::out_of_memory()),
                Err(NoAnswer::Stopped(cause)) => {
                    Err(CodeError::Failed(format!("The Python process stopped unexpectedly ({cause}).")))
                }
            }
        })
    }

    pub async fn read(&self, workspace: &impl Display, name: &str, bytes: &[u8], origin: Origin) -> Result<Reading> {
        // Tesseract is looked for each time, so that installing it needs no restart.
        let request =
            ReaderRequest::Read { name: name.into(), bytes: bytes.len(), origin, tesseract: Tesseract::find() };
        self.ask_reader(LineName::work_of(workspace), name, &request, bytes).await
    }

    pub async fn read_whole(&self, workspace: &impl Display, name: &str, mime: &str, bytes: &[u8]) -> Result<Whole> {
        let request = ReaderRequest::Whole {
            name: name.into(),
            mime: mime.into(),
            bytes: bytes.len(),
            tesseract: Tesseract::find(),
        };
        self.ask_reader(LineName::work_of(workspace), name, &request, bytes).await
    }

    pub async fn links_in(
        &self,
        workspace: &impl Display,
        url: &str,
        content_type: &str,
        page: &[u8],
    ) -> Result<Links> {
        let request = ReaderRequest::Links { content_type: content_type.into(), bytes: page.len() };
        self.ask_reader(LineName::work_of(workspace), url, &request, page).await
    }

    async fn ask_reader<T: DeserializeOwned + Send + 'static>(
        &self,
        line: LineName,
        name: &str,
        request: &ReaderRequest,
        bytes: &[u8],
    ) -> Result<T> {
        if bytes.len() > DOCUMENT_BYTES {
            refuse!(LimitExceeded, "{} is past the limit of {} MiB. Split it.", quote(name), DOCUMENT_BYTES / MIB);
        }
        let reading: Result<T, String> = match self.readers.ask(line, request, bytes, time_for(bytes.len())).await {
            Ok(reading) => reading,
            Err(cause) => Err(why_no_reading(&cause, bytes.len())),
        };
        let outcome =
            if matches!(request, ReaderRequest::Whole { .. }) { "cannot be read" } else { "was not taken in" };
        reading.map_err(|why| Error::new(Code::UnreadableDocument, format!("{} {outcome}. {why}", quote(name))))
    }
}

fn why_no_reading(cause: &NoAnswer, file_bytes: usize) -> String {
    match cause {
        NoAnswer::OutOfTime => {
            let seconds = time_for(file_bytes).as_secs();
            format!("Reading it took over {seconds} s. It may be damaged; save it again, or split it.")
        }
        NoAnswer::PageOutOfTime => {
            format!("OCR took over {} s for one page. Save it with smaller pictures.", OCR_PAGE_TIME.as_secs())
        }
        NoAnswer::OutOfMemory => {
            format!("It inflates past the limit of {} MiB of memory. Split it.", memory_for(file_bytes) / MIB)
        }
        NoAnswer::Stopped(_) => READER_CRASHED.into(),
    }
}
