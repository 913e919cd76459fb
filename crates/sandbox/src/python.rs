//! Compiles and runs one script on Monty.

use monty::{MontyRun, RunProgress};
use monty_types::{
    CompileOptions, ExcType, ExtFunctionResult, MontyDate, MontyDateTime, MontyException, MontyObject,
    NameLookupResult, OsFunctionCall, PrintStream, PrintWriter, ResourceLimits, ResourceTracker,
};
use synapse_base::json::{self, Object};
use synapse_base::limits::{CODE_MEMORY_BYTES, CODE_TIME, JSON_DEPTH, MIB, RUN_STATE_BYTES, TOOL_REPLY_BYTES};
use synapse_base::words::{list, quote, shorten};

use crate::allocator;
use crate::decimals::keeping_digits;
use crate::error::CodeError;
use crate::protocol::Reply;
use crate::rewrite::{PRELUDE, Rewritten, rewrite};
use crate::values::{to_json, to_python};

#[rustfmt::skip]
const MODULES: &[&str] = &[
    "json", "re", "math", "datetime", "itertools", "functools", "collections", "dataclasses", "base64", "binascii",
    "unicodedata", "typing", "sys",
];

/// What a script can read. A step gets `state`, and a tool gets `_args`.
#[derive(Default)]
struct Inputs {
    state: Object,
    arguments: Object,
}

pub(crate) fn compile(code: &str) -> Result<MontyRun, CodeError> {
    let parsed = ruff_python_parser::parse_module(code).map_err(|error| {
        let line = code[..error.location.start().into()].matches('\n').count() + 1;
        CodeError::Syntax(format!("line {line} is not Python ({})", error.error))
    })?;
    let Rewritten { code, modules, formats_with_percent } = rewrite(code, &parsed.syntax().body);
    if formats_with_percent {
        return Err(CodeError::Unsupported("`%` does not format text here; f-strings do".into()));
    }
    if let Some(missing) = modules.iter().find(|module| !MODULES.contains(&module.as_str())) {
        return Err(CodeError::Unsupported(format!(
            "there is no module {} here, only {}",
            quote(missing),
            list(MODULES)
        )));
    }
    let script = format!("{PRELUDE}{code}\n\nresult");
    let inputs = ["state", "_args", "result"].map(String::from).into();
    let compiled = MontyRun::new(script, "transform", inputs, CompileOptions::default());
    compiled.map_err(|error| match error.exc_type() {
        ExcType::SyntaxError => CodeError::Syntax(describe(&error)),
        _ => CodeError::Unsupported(describe(&error)),
    })
}

pub(crate) fn run(code: &str, state: Object) -> Reply {
    // The whole script sees one moment, so that its dates agree with each other.
    let now = jiff::Timestamp::now();
    keeping_digits(state, |state| evaluate(code, Inputs { state, ..Inputs::default() }, now, PrintWriter::Disabled))
}

pub(crate) fn run_tool(code: &str, arguments: Object) -> Reply {
    let now = jiff::Timestamp::now();
    keeping_digits(arguments, |arguments| printed_by(code, arguments, now))
}

fn printed_by(code: &str, arguments: Object, now: jiff::Timestamp) -> Reply {
    let mut streams = Vec::new();
    let prints = PrintWriter::CollectStreams(&mut streams, Some(TOOL_REPLY_BYTES));
    let result = evaluate(code, Inputs { arguments, ..Inputs::default() }, now, prints)?;
    let printed: String =
        streams.into_iter().filter(|(stream, _)| *stream == PrintStream::Stdout).map(|(_, text)| text).collect();
    let printed = printed.trim_end();
    if printed.is_empty() && !result.is_null() {
        return Ok(result);
    }
    match json::parse(printed) {
        Ok(value) if !json::deeper_than(&value, JSON_DEPTH) => Ok(value),
        _ => Ok(serde_json::json!({"output": printed})),
    }
}

fn evaluate(code: &str, inputs: Inputs, now: jiff::Timestamp, prints: PrintWriter<'_>) -> Reply {
    let script = compile(code)?;
    // The order is that of the names in `compile`.
    let inputs = vec![to_python(inputs.state.into()), to_python(inputs.arguments.into()), MontyObject::None];
    // The headroom lets Monty notice the limit and unwind before the allocator ends the process.
    allocator::count_up_to(CODE_MEMORY_BYTES + CODE_MEMORY_BYTES / 4);
    let result = execute(script, inputs, now, prints);
    allocator::stop_counting();
    let result = result.map_err(|error| match error.exc_type() {
        ExcType::TimeoutError => CodeError::out_of_time(),
        ExcType::MemoryError => CodeError::out_of_memory(),
        _ => CodeError::Failed(describe(&error)),
    })?;
    let result = to_json(result, JSON_DEPTH).map_err(|problem| CodeError::Failed(format!("`result` {problem}.")))?;
    if json::byte_size(&result) > RUN_STATE_BYTES {
        return Err(CodeError::Failed(format!("`result` is past the state's limit of {} MiB.", RUN_STATE_BYTES / MIB)));
    }
    Ok(result)
}

fn execute(
    script: MontyRun,
    inputs: Vec<MontyObject>,
    now: jiff::Timestamp,
    mut prints: PrintWriter<'_>,
) -> Result<MontyObject, MontyException> {
    let limits = ResourceLimits::default().max_duration(CODE_TIME).max_memory(CODE_MEMORY_BYTES);
    let mut progress = script.start(inputs, ResourceTracker::new(limits), prints.reborrow())?;
    loop {
        progress = match progress {
            RunProgress::Complete(result) => return Ok(result),
            RunProgress::NameLookup(lookup) => lookup.resume(NameLookupResult::Undefined, prints.reborrow())?,
            RunProgress::FunctionCall(call) => {
                let unknown = ExtFunctionResult::NotFound(call.function_name.to_string());
                call.resume(unknown, prints.reborrow())?
            }
            RunProgress::OsCall(call) => {
                let answer = clock(&call.function_call, now).ok_or_else(no_outside_world)?;
                call.resume(answer, prints.reborrow())?
            }
            RunProgress::ResolveFutures(_) => return Err(no_outside_world()),
        };
    }
}

fn no_outside_world() -> MontyException {
    MontyException::runtime_error("Python here has no files, environment or network")
}

/// The date and time, in UTC unless the code names an offset.
fn clock(call: &OsFunctionCall, now: jiff::Timestamp) -> Option<MontyObject> {
    let zone = match call {
        OsFunctionCall::DateToday => None,
        OsFunctionCall::DateTimeNow(zone) => zone.as_ref(),
        _ => return None,
    };
    let at = jiff::tz::Offset::from_seconds(zone.map_or(0, |zone| zone.offset_seconds)).ok()?.to_datetime(now);
    let year = at.year().into();
    let month = at.month() as u8;
    let day = at.day() as u8;
    Some(match call {
        OsFunctionCall::DateToday => MontyObject::Date(MontyDate { year, month, day }),
        _ => MontyObject::DateTime(MontyDateTime {
            year,
            month,
            day,
            hour: at.hour() as u8,
            minute: at.minute() as u8,
            second: at.second() as u8,
            microsecond: at.subsec_nanosecond() as u32 / 1000,
            offset_seconds: zone.map(|zone| zone.offset_seconds),
            timezone_name: zone.and_then(|zone| zone.name.clone()),
        }),
    })
}

fn describe(error: &MontyException) -> String {
    let summary = shorten(&error.summary(), 1_000);
    let own_line = |line: u32| line.checked_sub(PRELUDE.lines().count() as u32).filter(|line| *line > 0);
    match error.traceback().iter().rev().find_map(|frame| own_line(frame.start.line)) {
        Some(line) => format!("{summary} (line {line})"),
        None => summary,
    }
}
