//! Converts between JSON and Python's values.

use monty_types::MontyObject;
use serde_json::{Number, Value};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::numbers;

pub(crate) fn to_python(value: Value) -> MontyObject {
    match value {
        Value::Null => MontyObject::None,
        Value::Bool(truth) => MontyObject::Bool(truth),
        Value::Number(number) if let Some(int) = number.as_i64() => MontyObject::Int(int),
        Value::Number(number) => match number.to_string().parse() {
            Ok(large) => MontyObject::BigInt(large),
            Err(_) => MontyObject::Float(numbers::nearest_float(&number)),
        },
        Value::String(text) => MontyObject::String(text),
        Value::Array(items) => MontyObject::List(items.into_iter().map(to_python).collect()),
        Value::Object(members) => MontyObject::Dict(
            members.into_iter().map(|(key, value)| (MontyObject::String(key), to_python(value))).collect(),
        ),
    }
}

/// The error is the end of a sentence about the value.
pub(crate) fn to_json(object: MontyObject, depth_left: usize) -> Result<Value, String> {
    let inner = |object| match depth_left.checked_sub(1) {
        Some(depth_left) => to_json(object, depth_left),
        None => Err(format!("nests deeper than the limit of {JSON_DEPTH} levels")),
    };
    Ok(match object {
        MontyObject::None => Value::Null,
        MontyObject::Bool(truth) => truth.into(),
        MontyObject::Int(int) => int.into(),
        MontyObject::BigInt(int) => int.to_string().parse::<Number>().map_err(|_| "holds a huge integer")?.into(),
        MontyObject::Float(float) => Number::from_f64(float).ok_or("holds nan or inf, which JSON cannot")?.into(),
        MontyObject::String(text) => text.into(),
        MontyObject::List(items)
        | MontyObject::Tuple(items)
        | MontyObject::Set(items)
        | MontyObject::FrozenSet(items)
        | MontyObject::NamedTuple { values: items, .. } => items.into_iter().map(inner).collect::<Result<_, _>>()?,
        MontyObject::Dict(pairs) => {
            let members = pairs.into_iter().map(|(key, value)| Ok((key.to_string(), inner(value)?)));
            members.collect::<Result<_, String>>()?
        }
        other => {
            return Err(format!(
                "holds a {}, which JSON cannot; turn it into text, a number, a list or a dict",
                other.type_name()
            ));
        }
    })
}
