//! The child's side: answer requests until the parent goes away.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::Value;
use synapse_base::json;
use synapse_documents::ocr;

use crate::{GRACE, PAGE_BEGUN, Request, documents, python};

/// Deeply nested code recurses in the parser and the compiler.
const STACK_BYTES: usize = 256 * 1024 * 1024;

pub fn serve_parent() -> io::Result<()> {
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(answer_requests)?;
    worker.join().unwrap_or_else(|_| Err(io::Error::other("the interpreter panicked")))
}

fn answer_requests() -> io::Result<()> {
    let (mut requests, mut replies, mut line) = (io::stdin().lock(), io::stdout().lock(), String::new());
    while requests.read_line(&mut line)? > 0 {
        let reply = match serde_json::from_str(&std::mem::take(&mut line))? {
            Request::Check { code } => json::to_text(&python::compile(&code).map(|_| Value::Null)),
            Request::Run { code, state } => json::to_text(&python::run(&code, state)),
            Request::RunTool { code, arguments } => json::to_text(&python::run_tool(&code, arguments)),
            Request::Links { content_type, bytes } => {
                let mut page = vec![0; bytes];
                requests.read_exact(&mut page)?;
                let _watch = end_unless_dropped(documents::time_for(bytes) + GRACE);
                json::to_text(&documents::within_limits(bytes, || synapse_documents::links_in(&content_type, &page)))
            }
            Request::Read { name, bytes, origin, tesseract } => {
                let mut file = vec![0; bytes];
                requests.read_exact(&mut file)?;
                let watch = end_unless_dropped(documents::time_for(bytes) + GRACE);
                let pages = watch.clone();
                ocr::with(
                    tesseract,
                    move || begin_page(&pages),
                    || json::to_text(&documents::read_here(&name, &file, &origin)),
                )
            }
        };
        replies.write_all((reply + "\n").as_bytes())?;
    }
    Ok(())
}

/// Asks the parent and the watch for time for a page of OCR.
fn begin_page(watch: &mpsc::Sender<()>) {
    if io::stdout().write_all(PAGE_BEGUN.as_bytes()).is_err() || watch.send(()).is_err() {
        give_up();
    }
}

/// A parent that was killed cannot stop a parser that never ends. Each message gives time for a page of OCR.
fn end_unless_dropped(time: Duration) -> mpsc::Sender<()> {
    let (watch, messages) = mpsc::channel();
    std::thread::spawn(move || {
        let mut waited = messages.recv_timeout(time);
        while waited.is_ok() {
            waited = messages.recv_timeout(time + documents::OCR_PAGE_TIME);
        }
        if waited == Err(RecvTimeoutError::Timeout) {
            give_up();
        }
    });
    watch
}

/// Ends this process and its OCR program. The parent gave the two a process group of their own.
fn give_up() -> ! {
    #[cfg(unix)]
    rustix::process::kill_process_group(rustix::process::getpid(), rustix::process::Signal::KILL).ok();
    std::process::exit(1)
}
