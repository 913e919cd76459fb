//! Turning results into JSON.

use serde::Serialize;
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::{Error, Result};

pub fn to_json(result: &impl Serialize) -> Result<Value> {
    serde_json::to_value(result).map_err(Error::internal)
}

/// Converts a struct or a map, which are objects in JSON.
pub fn to_object(result: &impl Serialize) -> Result<Object> {
    match to_json(result)? {
        Value::Object(members) => Ok(members),
        _ => Err(Error::internal("A value that should be a JSON object is not one.")),
    }
}
