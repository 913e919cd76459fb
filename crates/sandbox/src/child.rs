//! The child's side: it answers requests until the parent ends.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::Value;
use synapse_base::json;
use synapse_documents::ocr;

use crate::protocol::{GRACE, OCR_PAGE_TIME, PAGE_BEGUN, Request, time_for};
use crate::{documents, python};

/// Deeply nested code recurses in the parser and the compiler.
const STACK_BYTES: usize = 256 * 1024 * 1024;

pub fn serve_parent() -> io::Result<()> {
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(answer_requests)?;
    worker.join().unwrap_or_else(|_| Err(io::Error::other("the interpreter panicked")))
}

fn answer_requests() -> io::Result<()> {
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    while let Some(request) = next_request(&mut input)? {
        let reply = answer(request, &mut input)?;
        output.write_all((reply + "\n").as_bytes())?;
    }
    Ok(())
}

fn next_request(input: &mut impl BufRead) -> io::Result<Option<Request>> {
    let mut line = String::new();
    if input.read_line(&mut line)? == 0 {
        return Ok(None);
    }
    Ok(Some(serde_json::from_str(&line)?))
}

/// Returns the reply as JSON. `input` holds the file that follows the request, if there is one.
fn answer(request: Request, input: &mut impl Read) -> io::Result<String> {
    let reply = match request {
        Request::Check { code } => json::to_text(&python::compile(&code).map(|_| Value::Null)),
        Request::Run { code, state } => json::to_text(&python::run(&code, state)),
        Request::RunTool { code, arguments } => json::to_text(&python::run_tool(&code, arguments)),
        Request::Links { content_type, bytes } => {
            let page = read_file(input, bytes)?;
            let _watchdog = start_watchdog(time_for(bytes) + GRACE);
            json::to_text(&documents::links_in(&content_type, &page))
        }
        Request::Read { name, bytes, origin, tesseract } => {
            let file = read_file(input, bytes)?;
            let watchdog = start_watchdog(time_for(bytes) + GRACE);
            let pages = watchdog.clone();
            let on_page = move || begin_page(&pages);
            ocr::with(tesseract, on_page, || json::to_text(&documents::read(&name, &file, &origin)))
        }
    };
    Ok(reply)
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
