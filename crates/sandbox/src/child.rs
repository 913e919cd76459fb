//! The child's side: it answers requests until the parent ends.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use synapse_base::json;
use synapse_documents::ocr;

use crate::documents;
use crate::protocol::{GRACE, NONCE_BYTES, OCR_PAGE_TIME, PAGE_BEGUN, ReaderRequest, time_for};

/// Deeply nested code recurses in the parser and the compiler.
const STACK_BYTES: usize = 256 * 1024 * 1024;

pub fn serve_documents() -> io::Result<()> {
    on_a_large_stack(|| {
        let mut input = io::stdin().lock();
        while let Some((nonce, request)) = next_request(&mut input)? {
            write_reply(&nonce, &answer(request, &mut input)?)?;
        }
        Ok(())
    })
}

pub(crate) fn on_a_large_stack(work: fn() -> io::Result<()>) -> io::Result<()> {
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
    worker.join().unwrap_or_else(|_| Err(io::Error::other("the child panicked")))
}

/// Returns the nonce and the request.
pub(crate) fn next_request<R: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<Option<(String, R)>> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    let Some((nonce, request)) = line.split_at_checked(NONCE_BYTES) else { return Ok(None) };
    Ok(Some((nonce.into(), serde_json::from_str(request)?)))
}

pub(crate) fn write_reply(nonce: &str, reply: &str) -> io::Result<()> {
    io::stdout().write_all([nonce, reply, "\n"].concat().as_bytes())
}

/// Returns the reply as JSON. `input` holds the file that follows the request.
fn answer(request: ReaderRequest, input: &mut impl Read) -> io::Result<String> {
    let reply = match request {
        ReaderRequest::Links { content_type, bytes } => {
            let page = read_file(input, bytes)?;
            let _watchdog = start_watchdog(time_for(bytes) + GRACE);
            json::to_text(&documents::links_in(&content_type, &page))
        }
        ReaderRequest::Read { name, bytes, origin, tesseract } => {
            let file = read_file(input, bytes)?;
            in_time(bytes, tesseract, || json::to_text(&documents::read(&name, &file, &origin)))
        }
        ReaderRequest::Whole { name, mime, bytes, tesseract } => {
            let file = read_file(input, bytes)?;
            in_time(bytes, tesseract, || json::to_text(&documents::read_whole(&name, &mime, &file)))
        }
    };
    Ok(reply)
}

/// Reads a file of `bytes` bytes under a watchdog, which each page of OCR asks for more time.
fn in_time(bytes: usize, tesseract: Option<ocr::Tesseract>, read: impl FnOnce() -> String) -> String {
    let watchdog = start_watchdog(time_for(bytes) + GRACE);
    let pages = watchdog.clone();
    ocr::with(tesseract, move || begin_page(&pages), read)
}

fn read_file(input: &mut impl Read, bytes: usize) -> io::Result<Vec<u8>> {
    let mut file = vec![0; bytes];
    input.read_exact(&mut file)?;
    Ok(file)
}

/// Asks the parent and the watchdog for the time that a page of OCR needs.
fn begin_page(watchdog: &mpsc::Sender<()>) {
    if io::stdout().write_all(PAGE_BEGUN.as_bytes()).is_err() || watchdog.send(()).is_err() {
        give_up();
    }
}

/// Ends this process after `time`, unless the sender is dropped first. Each message gives time for a page of OCR.
///
/// The child needs this because a parent that was killed cannot stop a parser that never ends.
fn start_watchdog(time: Duration) -> mpsc::Sender<()> {
    let (watchdog, messages) = mpsc::channel();
    std::thread::spawn(move || {
        let mut waited = messages.recv_timeout(time);
        while waited.is_ok() {
            waited = messages.recv_timeout(time + OCR_PAGE_TIME);
        }
        if waited == Err(RecvTimeoutError::Timeout) {
            give_up();
        }
    });
    watchdog
}

/// Ends this process and its OCR program. The parent gave the two a process group of their own.
fn give_up() -> ! {
    #[cfg(unix)]
    rustix::process::kill_process_group(rustix::process::getpid(), rustix::process::Signal::KILL).ok();
    std::process::exit(1)
}
