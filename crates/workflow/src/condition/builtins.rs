//! The functions that a condition may call.

use std::cmp::Ordering;

use synapse_base::numbers;

use super::Raised;
use super::meter::Meter;
use super::object::{Number, Py, check_size};
use super::operators::int_result;
use crate::work::PARSED_BYTE;

pub(super) const NAMES: &[&str] = &["len", "int", "float", "str", "bool", "list", "dict", "abs", "min", "max", "round"];

pub(super) fn call<'s>(name: &str, arguments: Vec<Py<'s>>, meter: &Meter) -> Result<Py<'s>, Raised> {
    if let ("len" | "int" | "float", Some(text @ Py::Str(_))) = (name, arguments.first()) {
        meter.spend_on(text)?;
    }
    match (name, &arguments[..]) {
        ("len", [value]) => {
            value.len().map_or_else(|| value.type_error("has no len()"), |len| Ok(Py::Int(len as i128)))
        }
        ("bool", [] | [_]) => Ok(Py::Bool(arguments.first().is_some_and(Py::is_true))),
        ("str", []) => Ok(String::new().into()),
        ("str", [value]) => {
            check_size(value.weight())?;
            meter.spend(value.weight() * if value.text().is_ok() { 1 } else { PARSED_BYTE })?;
            Ok(value.str().into())
        }
        ("int", []) => Ok(Py::Int(0)),
        ("int", [Py::Str(text)]) => parse_int(text, 10),
        ("int", [Py::Str(text), base]) => parse_int(text, base.integer()?),
        ("int", [Py::Long(number)]) if numbers::is_integer(number) => Ok(Py::Long(number)),
        ("int", [value]) => match number(value)? {
            Number::Int(int) => Ok(Py::Int(int)),
            Number::Float(float) => whole(float.trunc()),
        },
        ("float", []) => Ok(Py::Float(0.0)),
        ("float", [Py::Str(text)]) => {
            let float = without_separators(text).parse().map(Py::Float);
            float.map_err(|_| format!("ValueError: could not convert string to float: {}", shown(text)))
        }
        ("float", [value]) => Ok(Py::Float(number(value)?.float())),
        ("list", []) => Ok(Py::List(Vec::new())),
        ("list", [value]) => value.clone().items(meter).map(Py::List),
        ("dict", []) => Ok(Py::Dict(Vec::new())),
        ("dict", [value]) => to_dict(value.clone().open(), meter),
        ("abs", [value]) => match number(value)? {
            Number::Int(int) => int_result(int.checked_abs()),
            Number::Float(float) => Ok(Py::Float(float.abs())),
        },
        ("min" | "max", [iterable]) => extreme(name, iterable.clone().items(meter)?, meter),
        ("min" | "max", [_, _, ..]) => extreme(name, arguments, meter),
        ("round", [value] | [value, Py::None]) => match number(value)? {
            Number::Int(int) => Ok(Py::Int(int)),
            Number::Float(float) => whole(float.round_ties_even()),
        },
        ("round", [value, digits]) => round(number(value)?, digits.integer()?),
        _ => Err(format!("TypeError: {name}() cannot take these arguments")),
    }
}

fn number(value: &Py<'_>) -> Result<Number, Raised> {
    value.number().map_or_else(|| value.type_error("is not a number"), Ok)
}

fn whole<'s>(float: f64) -> Result<Py<'s>, Raised> {
    int_result((float.abs() < i128::MAX as f64).then_some(float as i128))
}

fn shown(text: &str) -> String {
    Py::from(synapse_base::words::shorten(text, 80)).repr()
}

/// Python allows spaces around a number and single underscores between its digits.
fn without_separators(text: &str) -> String {
    let text = text.trim();
    let digit = |c: char| c.is_ascii_digit();
    let between_digits = |(at, _)| text[..at].ends_with(digit) && text[at + 1..].starts_with(digit);
    if text.match_indices('_').all(between_digits) { text.replace('_', "") } else { text.to_owned() }
}

fn parse_int<'s>(text: &str, base: i128) -> Result<Py<'s>, Raised> {
    if (2..=36).contains(&base)
        && let Ok(int) = i128::from_str_radix(&without_separators(text), base as u32)
    {
        return Ok(Py::Int(int));
    }
    Err(format!("ValueError: invalid literal for int(): {}", shown(text)))
}

fn to_dict<'s>(value: Py<'s>, meter: &Meter) -> Result<Py<'s>, Raised> {
    meter.spend_on(&value)?;
    if matches!(value, Py::Dict(_)) {
        return Ok(value);
    }
    let pairs = value.items(meter)?.into_iter().map(|pair| match <[Py<'_>; 2]>::try_from(pair.items(meter)?) {
        Ok([key, value]) => Ok((key, value)),
        Err(_) => Err("ValueError: dict() needs pairs".to_owned()),
    });
    Py::dict(pairs.collect::<Result<Vec<_>, _>>()?, meter)
}

fn extreme<'s>(name: &str, items: Vec<Py<'s>>, meter: &Meter) -> Result<Py<'s>, Raised> {
    let better = Some(if name == "min" { Ordering::Less } else { Ordering::Greater });
    let mut items = items.into_iter();
    let first = items.next().ok_or_else(|| format!("ValueError: {name}() of an empty sequence"))?;
    items.try_fold(first, |best, item| Ok(if item.order(&best, meter)? == better { item } else { best }))
}

/// Halves go to the even neighbour, judged on the number's exact value.
fn round<'s>(number: Number, digits: i128) -> Result<Py<'s>, Raised> {
    // This rounds to a negative number of digits. A `fraction` beyond `int` puts a tie above the half.
    let to_tens = |int: i128, fraction: f64| {
        let Some(unit) = 10i128.checked_pow(digits.unsigned_abs().min(99) as u32) else { return Some(0) };
        let down = int.div_euclid(unit);
        let rest = int.rem_euclid(unit);
        let up = rest > unit / 2 || (rest == unit / 2 && (fraction != 0.0 || down % 2 != 0));
        (down + i128::from(up)).checked_mul(unit)
    };
    match number {
        Number::Int(int) => int_result(if digits < 0 { to_tens(int, 0.0) } else { Some(int) }),
        Number::Float(float) if digits >= 0 || !float.is_finite() => {
            Ok(Py::Float(format!("{float:.*}", digits.clamp(0, 400) as usize).parse().unwrap_or(float)))
        }
        Number::Float(float) => {
            let rounded = int_result(to_tens(whole(float.floor())?.integer()?, float.fract()))?;
            Ok(Py::Float((rounded.integer()? as f64).copysign(float)))
        }
    }
}
