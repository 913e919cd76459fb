//! Answers one workspace's requests, for as long as no step can tell that others came before it.

use std::collections::HashMap;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::MIB;

use super::confine;
use super::interpreter::Python;
use super::script::{self, Script};
use super::step::{self, Step};
use super::watchdog::Watchdog;
use crate::allocator;
use crate::child::{next_request, write_reply};
use crate::error::CodeError;
use crate::protocol::{ASK_AGAIN, Purpose, PythonRequest, Reply};

/// Compiled scripts, caches and uncollected cycles pile up. Past this many bytes, the runner makes way for a new one.
const MOST_LEFTOVERS: isize = 24 * MIB as isize;

pub(super) enum Ending {
    ParentLeft,
    Retired,
}

struct Runner<'a> {
    python: &'a Python<'a>,
    watchdog: Arc<Watchdog>,
    /// This is `None` until the first request.
    workspace: Option<String>,
    has_run_code: bool,
    is_spoiled: bool,
    scripts: HashMap<String, Rc<Script>>,
}

pub(super) fn serve(python: &Python<'_>) -> io::Result<Ending> {
    // A panic would end this thread only, and the watchdog's would keep the process alive.
    std::panic::set_hook(Box::new(|_| std::process::exit(1)));
    let watchdog = Watchdog::start()?;
    confine::this_thread()?;
    allocator::count_without_limit();
    let at_first = allocator::bytes_counted();
    let mut runner =
        Runner { python, watchdog, workspace: None, has_run_code: false, is_spoiled: false, scripts: HashMap::new() };
    let mut input = io::stdin().lock();
    while let Some((nonce, request)) = next_request(&mut input)? {
        let Some(reply) = runner.answer(request) else {
            io::stdout().write_all(ASK_AGAIN.as_bytes())?;
            return Ok(Ending::Retired);
        };
        write_reply(&nonce, &json::to_text(&reply))?;
        drop(reply);
        if runner.is_spoiled || allocator::bytes_counted() - at_first > MOST_LEFTOVERS {
            return Ok(Ending::Retired);
        }
    }
    Ok(Ending::ParentLeft)
}

impl Runner<'_> {
    /// Returns `None` if the request needs a new runner.
    fn answer(&mut self, PythonRequest { workspace, code, purpose }: PythonRequest) -> Option<Reply> {
        if *self.workspace.get_or_insert_with(|| workspace.clone()) != workspace {
            return None;
        }
        let (input, run): (_, fn(&Step<'_>, _) -> Reply) = match purpose {
            Purpose::Check => return Some(script::check(&code).map(|()| Value::Null)),
            Purpose::Step { state } => (state, step::run),
            Purpose::Tool { arguments } => (arguments, step::run_tool),
        };
        let script = match self.load(code) {
            Ok(script) => script,
            Err(error) => return Some(Err(error)),
        };
        if script.runs_alone && self.has_run_code {
            return None;
        }
        let reply = run(&Step::new(self.python, &self.watchdog, &script), input);
        self.has_run_code = true;
        self.is_spoiled = script.runs_alone || step::has_changed_the_library();
        Some(reply)
    }

    fn load(&mut self, code: String) -> Result<Rc<Script>, CodeError> {
        if let Some(script) = self.scripts.get(&code) {
            return Ok(script.clone());
        }
        let script = Rc::new(Script::load(&code, self.python)?);
        self.scripts.insert(code, script.clone());
        Ok(script)
    }
}
