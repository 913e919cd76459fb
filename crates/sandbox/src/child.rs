//! The child's side: answer requests until the parent goes away.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;
use synapse_base::json;

use crate::{GRACE, Request, documents, python};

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
            Request::Read { name, bytes, is_text } => {
                let mut file = vec![0; bytes];
                requests.read_exact(&mut file)?;
                let _watch = end_unless_dropped(documents::time_for(bytes) + GRACE);
                json::to_text(&documents::read_here(&name, &file, is_text))
            }
        };
        replies.write_all((reply + "\n").as_bytes())?;
    }
    Ok(())
}

/// A parent that was killed cannot stop a parser that never ends.
fn end_unless_dropped(time: Duration) -> mpsc::Sender<()> {
    let (watch, dropped) = mpsc::channel();
    std::thread::spawn(move || {
        if dropped.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Timeout) {
            std::process::exit(1);
        }
    });
    watch
}
