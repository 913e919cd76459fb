//! Writes the engine's values as JSON and as text, in the way that a plain path's are written.

use std::io;

use minijinja::Value;
use minijinja::value::ValueKind;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use serde_json::{Number, Value as Json};
use synapse_base::json;

use super::Why;
use super::held::Held;
use super::meter::{Meter, check_length};
use crate::text::{text_for_a_template, text_of};
use crate::work::{BUILT_ITEM, PARSED_BYTE};

/// `value` must have been weighed, which bounds its depth.
pub(super) fn to_json(value: &Value, meter: &Meter) -> Result<Json, Why> {
    meter.spend(BUILT_ITEM)?;
    if let Some(held) = Held::of(value) {
        meter.spend_on_each(json::byte_size(held.json()), PARSED_BYTE)?;
        return Ok(held.json().clone());
    }
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => number(value).ok_or("a number is too large, or is no number")?.into(),
        ValueKind::Seq | ValueKind::Iterable => {
            meter.items(value)?.iter().map(|item| to_json(item, meter)).collect::<Result<_, _>>()?
        }
        ValueKind::Map => {
            let members = value.as_object().and_then(|object| object.try_iter_pairs()).into_iter().flatten();
            let member = |(name, member)| Ok((text(&name, meter)?, to_json(&member, meter)?));
            Json::Object(members.map(member).collect::<Result<_, Why>>()?)
        }
        _ => value.to_string().into(),
    })
}

fn number(value: &Value) -> Option<Number> {
    if value.is_integer() { value.to_string().parse().ok() } else { Number::from_f64(value.clone().try_into().ok()?) }
}

/// Null is nothing, and a list or an object is JSON.
pub(super) fn text(value: &Value, meter: &Meter) -> Result<String, Why> {
    let text = match (value.as_str(), Held::of(value)) {
        (Some(text), _) => text.to_owned(),
        (_, Some(held)) => text_for_a_template(held.json()).into_owned(),
        _ if value.is_none() || value.is_undefined() => String::new(),
        _ => text_of(&to_json(value, meter)?).into_owned(),
    };
    meter.spend(check_length(text.len())?)?;
    Ok(text)
}

/// Lays JSON out as Jinja does. Keys keep their order, and nothing is escaped for HTML.
pub(super) fn json_text(json: &Json, indent: Option<usize>) -> Result<String, Why> {
    let mut out = Bounded::default();
    let written = match indent {
        Some(width) => {
            let indent = vec![b' '; check_length(width)?];
            json.serialize(&mut Serializer::with_formatter(&mut out, PrettyFormatter::with_indent(&indent)))
        }
        None => json.serialize(&mut Serializer::with_formatter(&mut out, Spaced)),
    };
    written.map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&out.0).into_owned())
}

#[derive(Default)]
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_length(self.0.len() + bytes.len()).map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + io::Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        if is_first { Ok(()) } else { out.write_all(b", ") }
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
