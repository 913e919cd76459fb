//! The child's side: answer requests until the parent goes away.

use std::io::{self, Write};

use serde_json::Value;
use synapse_base::json;

use crate::{Request, python};

/// Deeply nested code recurses in the parser and the compiler.
const STACK_BYTES: usize = 256 * 1024 * 1024;

pub fn serve_parent() -> io::Result<()> {
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(answer_requests)?;
    worker.join().unwrap_or_else(|_| Err(io::Error::other("the interpreter panicked")))
}

fn answer_requests() -> io::Result<()> {
    let mut parent = io::stdout().lock();
    for line in io::stdin().lines() {
        let reply = match serde_json::from_str(&line?)? {
            Request::Check { code } => python::compile(&code).map(|_| Value::Null),
            Request::Run { code, state } => python::run(&code, state),
            Request::RunTool { code, arguments } => python::run_tool(&code, arguments),
        };
        parent.write_all((json::to_text(&reply) + "\n").as_bytes())?;
    }
    Ok(())
}
