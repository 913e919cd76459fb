//! The checks that a tool of every kind must pass before it is saved.

use serde::Serialize;
use synapse_base::json::{self, Object};
use synapse_base::limits::{KIB, TOOL_BYTES};
use synapse_base::words::is_tool_name;
use synapse_base::{Result, refuse};

use crate::schema;

pub(crate) fn check_size(tool: &impl Serialize) -> Result<()> {
    if json::byte_size(tool) > TOOL_BYTES {
        refuse!(LimitExceeded, "The tool is past the limit of {} KiB. Shorten its schema.", TOOL_BYTES / KIB);
    }
    Ok(())
}

/// Refuses if there are `faults`, or any of the faults that every kind of tool can have.
pub(crate) fn refuse_faults(name: &str, input_schema: &Object, mut faults: Vec<String>) -> Result<()> {
    if !is_tool_name(name) {
        faults.push("`name` must be 1 to 64 of a-z, A-Z, 0-9, `_` and `-`.".into());
    }
    if let Err(fault) = schema::validator(input_schema) {
        faults.push(fault);
    }
    if !faults.is_empty() {
        refuse!(InvalidArguments, "The tool was not saved. Fix these and send it again:\n- {}", faults.join("\n- "));
    }
    Ok(())
}
