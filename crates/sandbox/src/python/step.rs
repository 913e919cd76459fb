//! Runs a script once, as a step or as a tool, within the limits on time and memory.

use rand::TryRng;
use rand::rngs::SysRng;
use rustpython_vm::builtins::{PyBaseExceptionRef, PyDictRef};
use rustpython_vm::scope::Scope;
use rustpython_vm::{AsObject, PyResult, VirtualMachine};
use synapse_base::json::{self, Object};
use synapse_base::limits::{CODE_MEMORY_BYTES, JSON_DEPTH, MIB, RUN_STATE_BYTES};
use synapse_base::words::shorten;

use super::decimals::keeping_digits;
use super::interpreter::Python;
pub(super) use super::native::step::has_changed_the_library;
use super::native::step::{self as surroundings, Seed};
use super::script::{FILE_NAME, Script};
use super::values::{Unfit, to_json, to_python};
use super::watchdog::Watchdog;
use crate::allocator;
use crate::error::CodeError;
use crate::protocol::Reply;

/// The limit is on what a script keeps. This is for what the interpreter needs meanwhile, such as a list's old place.
const HEADROOM: usize = CODE_MEMORY_BYTES / 4;

/// A result that fits in the state can take this much memory as JSON's values.
const RESULT_MEMORY_BYTES: usize = 32 * RUN_STATE_BYTES;

/// A script that runs twice for its long decimals sees the same moment and the same random numbers both times.
pub(super) struct Step<'a> {
    python: &'a Python<'a>,
    watchdog: &'a Watchdog,
    script: &'a Script,
    now: jiff::Timestamp,
    seed: Seed,
}

/// What a script can read. A step gets `state`, and a tool gets `_args`.
#[derive(Default)]
struct Inputs {
    state: Object,
    arguments: Object,
}

pub(super) fn run(step: &Step<'_>, state: Object) -> Reply {
    keeping_digits(state, |state| {
        surroundings::begin(step.seed, None);
        step.evaluate(Inputs { state, ..Inputs::default() })
    })
}

pub(super) fn run_tool(step: &Step<'_>, arguments: Object) -> Reply {
    keeping_digits(arguments, |arguments| {
        surroundings::begin(step.seed, Some(String::new()));
        let result = step.evaluate(Inputs { arguments, ..Inputs::default() })?;
        let printed = surroundings::take_printed();
        let printed = printed.trim_end();
        if printed.is_empty() && !result.is_null() {
            return Ok(result);
        }
        match json::parse(printed) {
            Ok(value) if !json::deeper_than(&value, JSON_DEPTH) => Ok(value),
            _ => Ok(serde_json::json!({"output": printed})),
        }
    })
}

impl<'a> Step<'a> {
    pub(super) fn new(python: &'a Python<'a>, watchdog: &'a Watchdog, script: &'a Script) -> Self {
        let mut seed = Seed::default();
        SysRng.try_fill_bytes(&mut seed).expect("the system has random numbers");
        Self { python, watchdog, script, now: jiff::Timestamp::now(), seed }
    }

    fn evaluate(&self, inputs: Inputs) -> Reply {
        let vm = self.python.vm;
        let globals = self.globals(inputs).map_err(|error| explain(&error, vm))?;
        // Reading the result, an error's text and the freeing of values can all run the user's code.
        let reply = self.watchdog.limit(|| {
            allocator::count_up_to(CODE_MEMORY_BYTES + HEADROOM);
            let reply = self.execute(&globals).map_err(Unfit::Raised).and_then(|result| {
                allocator::count_up_to(RESULT_MEMORY_BYTES);
                to_json(&result, self.python)
            });
            let reply = reply.map_err(|unfit| match unfit {
                Unfit::Raised(error) => explain(&error, vm),
                Unfit::Because(problem) => CodeError::Failed(format!("`result` {problem}.")),
            });
            // The script's functions and its globals hold each other.
            globals.clear();
            allocator::count_without_limit();
            reply
        });
        let result = reply?;
        if json::byte_size(&result) > RUN_STATE_BYTES {
            let limit = RUN_STATE_BYTES / MIB;
            return Err(CodeError::Failed(format!("`result` is past the state's limit of {limit} MiB.")));
        }
        Ok(result)
    }

    fn globals(&self, inputs: Inputs) -> PyResult<PyDictRef> {
        let vm = self.python.vm;
        let globals = vm.ctx.new_dict();
        globals.set_item("__name__", vm.ctx.intern_str("__main__").to_object(), vm)?;
        globals.set_item("state", to_python(inputs.state.into(), vm)?, vm)?;
        globals.set_item("_args", to_python(inputs.arguments.into(), vm)?, vm)?;
        globals.set_item("result", vm.ctx.none(), vm)?;
        if let Some(json) = &self.script.json {
            globals.set_item("json", json.clone(), vm)?;
        }
        Ok(globals)
    }

    /// Returns the script's result.
    fn execute(&self, globals: &PyDictRef) -> PyResult {
        let vm = self.python.vm;
        self.python.call("begin", (self.now.as_microsecond() as f64 / 1e6,))?;
        let outcome = vm.run_code_obj(self.script.code.clone(), Scope::with_builtins(None, globals.clone(), vm));
        if let Some(returned) = surroundings::take_returned() {
            return Ok(returned);
        }
        match outcome {
            Err(error) if !is_a_good_exit(&error, vm) => Err(error),
            _ => Ok(vm.unwrap_or_none(globals.get_item_opt("result", vm)?)),
        }
    }
}

/// `sys.exit()` and `sys.exit(0)` end a script early, and are no failure.
fn is_a_good_exit(error: &PyBaseExceptionRef, vm: &VirtualMachine) -> bool {
    error.fast_isinstance(vm.ctx.exceptions.system_exit)
        && error.get_arg(0).is_none_or(|code| code.is_true(vm).is_ok_and(|has_failed| !has_failed))
}

pub(super) fn explain(error: &PyBaseExceptionRef, vm: &VirtualMachine) -> CodeError {
    if error.fast_isinstance(vm.ctx.exceptions.memory_error) {
        return CodeError::out_of_memory();
    }
    let class = error.class().name().to_string();
    let summary = match error.as_object().str(vm) {
        Ok(text) if !text.is_empty() => shorten(&format!("{class}: {}", text.to_string_lossy().trim_end()), 1_000),
        _ => class,
    };
    let mut entries = error.__traceback__().into_iter().flat_map(|first| first.iter().collect::<Vec<_>>());
    CodeError::Failed(match entries.rfind(|entry| entry.frame.code.source_path().as_str() == FILE_NAME) {
        Some(entry) => format!("{summary} (line {})", entry.lineno),
        None => summary,
    })
}
