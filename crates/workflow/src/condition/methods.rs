//! The methods of strings, lists and dicts that a condition may call.

use std::collections::BTreeSet;

use super::Raised;
use super::meter::Meter;
use super::object::{Py, check_size};
use crate::work::PARSED_BYTE;

#[rustfmt::skip]
pub(super) const NAMES: &[&str] = &[
    "lower", "upper", "strip", "lstrip", "rstrip", "startswith", "endswith", "split", "rsplit", "join", "replace",
    "count", "find", "title", "capitalize", "casefold", "isdigit", "isalpha", "isnumeric", "removeprefix",
    "removesuffix", "index", "get", "keys", "values", "items",
];

pub(super) fn call<'s>(owner: Py<'s>, name: &str, arguments: &[Py<'s>], meter: &Meter) -> Result<Py<'s>, Raised> {
    if let ("get", "dict", [key] | [key, _]) = (name, owner.type_name(), arguments) {
        return Ok(owner.lookup(key, meter)?.or_else(|| arguments.get(1).cloned()).unwrap_or(Py::None));
    }
    // These two read no further than their argument is long.
    if !matches!(name, "startswith" | "endswith") {
        meter.spend_on(&owner)?;
    }
    arguments.iter().try_for_each(|argument| meter.spend_on(argument))?;
    match (owner.open(), name, arguments) {
        (Py::Str(text), ..) => on_string(&text, name, arguments, meter),
        (Py::List(items) | Py::Tuple(items), "count", [item]) => {
            let ones = items.iter().map(|other| other.equals(item, meter).map(i128::from));
            ones.sum::<Result<_, _>>().map(Py::Int)
        }
        (Py::List(items) | Py::Tuple(items), "index", [item]) => {
            let at = item.position_among(&items, meter)?;
            at.map(|at| Py::Int(at as i128)).ok_or_else(|| "ValueError: the item is not in the list".into())
        }
        (dict @ Py::Dict(_), "keys", []) => dict.items(meter).map(Py::List),
        (Py::Dict(pairs), "values", []) => Ok(Py::List(pairs.into_iter().map(|(_, value)| value).collect())),
        (Py::Dict(pairs), "items", []) => Ok(Py::List(pairs.into_iter().map(|(k, v)| Py::Tuple(vec![k, v])).collect())),
        (other, ..) => Err(no_method(other.type_name(), name)),
    }
}

fn no_method(type_name: &str, name: &str) -> Raised {
    format!("AttributeError: '{type_name}' object has no method '{name}' that takes these arguments")
}

fn on_string<'s>(text: &str, name: &str, arguments: &[Py<'s>], meter: &Meter) -> Result<Py<'s>, Raised> {
    let every_char = |test: fn(char) -> bool| Py::Bool(!text.is_empty() && text.chars().all(test));
    let position =
        |part: &Py<'_>| Ok::<_, Raised>(text.find(part.text()?).map(|at| text[..at].chars().count() as i128));
    // These go letter by letter, where the others search or copy.
    if matches!(name, "casefold" | "title" | "capitalize") {
        meter.spend(text.len() * PARSED_BYTE)?;
    }
    Ok(match (name, arguments) {
        ("lower", []) => text.to_lowercase().into(),
        ("upper", []) => text.to_uppercase().into(),
        ("casefold", []) => text.to_uppercase().chars().flat_map(char::to_lowercase).collect::<String>().into(),
        ("capitalize", []) => capitalize(text).into(),
        ("title", []) => {
            let is_cased = |c: char| c.is_lowercase() || c.is_uppercase();
            text.split_inclusive(|c| !is_cased(c)).map(capitalize).collect::<String>().into()
        }
        ("isalpha", []) => every_char(char::is_alphabetic),
        ("isnumeric", []) => every_char(char::is_numeric),
        ("isdigit", []) => every_char(is_digit),
        ("strip" | "lstrip" | "rstrip", [] | [_]) => {
            let chars = optional(arguments, 0).map(Py::text).transpose()?;
            let chars = chars.map(|chars| chars.chars().collect::<BTreeSet<_>>());
            let strips = |c: char| chars.as_ref().map_or(is_space(c), |chars| chars.contains(&c));
            let stripped = match name {
                "lstrip" => text.trim_start_matches(strips),
                "rstrip" => text.trim_end_matches(strips),
                _ => text.trim_matches(strips),
            };
            stripped.to_owned().into()
        }
        ("startswith", [prefix]) => any_affix(prefix, |prefix| text.starts_with(prefix))?,
        ("endswith", [suffix]) => any_affix(suffix, |suffix| text.ends_with(suffix))?,
        ("removeprefix", [prefix]) => text.strip_prefix(prefix.text()?).unwrap_or(text).to_owned().into(),
        ("removesuffix", [suffix]) => text.strip_suffix(suffix.text()?).unwrap_or(text).to_owned().into(),
        ("count", [part]) => Py::Int(text.matches(part.text()?).count() as i128),
        ("find", [part]) => Py::Int(position(part)?.unwrap_or(-1)),
        ("index", [part]) => Py::Int(position(part)?.ok_or("ValueError: substring not found")?),
        ("replace", [old, new] | [old, new, _]) => {
            replace(text, old.text()?, new.text()?, at_most(arguments.get(2))?, meter)?
        }
        ("join", [parts]) => join(text, &parts.clone().items(meter)?, meter)?,
        ("split", [] | [_] | [_, _]) => split(text, arguments, Side::Start, meter)?,
        ("rsplit", [] | [_] | [_, _]) => split(text, arguments, Side::End, meter)?,
        _ => return Err(no_method("str", name)),
    })
}

fn optional<'a, 's>(arguments: &'a [Py<'s>], at: usize) -> Option<&'a Py<'s>> {
    arguments.get(at).filter(|argument| !matches!(argument, Py::None))
}

/// Reads a count. One that is absent or negative means no limit.
fn at_most(count: Option<&Py<'_>>) -> Result<usize, Raised> {
    Ok(usize::try_from(count.map_or(Ok(-1), Py::integer)?).unwrap_or(usize::MAX))
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// A digit is any numeric character but a fraction or a Roman numeral.
fn is_digit(c: char) -> bool {
    c.is_numeric() && !matches!(c, '¼'..='¾' | '\u{2150}'..='\u{218b}')
}

fn capitalize(word: &str) -> String {
    // The first letter may become two, of which only one is a capital: ß gives Ss.
    let mut chars = word.chars();
    let mut first = chars.next().into_iter().flat_map(char::to_uppercase);
    String::from_iter(first.next()) + &first.chain(chars).collect::<String>().to_lowercase()
}

/// The argument is one text, or a tuple of texts of which any may match.
fn any_affix<'s>(affix: &Py<'_>, matches: impl Fn(&str) -> bool) -> Result<Py<'s>, Raised> {
    let affixes = if let Py::Tuple(affixes) = affix { affixes } else { std::slice::from_ref(affix) };
    for affix in affixes {
        if matches(affix.text()?) {
            return Ok(Py::Bool(true));
        }
    }
    Ok(Py::Bool(false))
}

fn replace<'s>(text: &str, old: &str, new: &str, most: usize, meter: &Meter) -> Result<Py<'s>, Raised> {
    let count = text.matches(old).take(most).count();
    check_size(count.saturating_mul(new.len()))?;
    meter.spend(count * (PARSED_BYTE + new.len()))?;
    Ok(text.replacen(old, new, most).into())
}

fn join<'s>(separator: &str, parts: &[Py<'_>], meter: &Meter) -> Result<Py<'s>, Raised> {
    let texts = parts.iter().map(Py::text).collect::<Result<Vec<_>, _>>()?;
    let bytes = texts.iter().map(|text| text.len() + separator.len()).sum();
    check_size(bytes)?;
    meter.spend(bytes)?;
    Ok(texts.join(separator).into())
}

/// The side of a text from which it is split. That matters when the number of splits is limited.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Start,
    End,
}

fn split<'s>(text: &str, arguments: &[Py<'_>], side: Side, meter: &Meter) -> Result<Py<'s>, Raised> {
    let separator = optional(arguments, 0).map(Py::text).transpose()?;
    let most = at_most(arguments.get(1))?;
    let mut parts = match (separator, side) {
        (Some(""), _) => return Err("ValueError: empty separator".into()),
        (Some(separator), Side::Start) => text.splitn(most.saturating_add(1), separator).collect(),
        (Some(separator), Side::End) => text.rsplitn(most.saturating_add(1), separator).collect(),
        (None, _) => split_on_spaces(text, most, side),
    };
    meter.spend_on_items(parts.len())?;
    if side == Side::End {
        parts.reverse();
    }
    Ok(Py::List(parts.into_iter().map(|part| part.to_owned().into()).collect()))
}

fn split_on_spaces(mut rest: &str, most: usize, side: Side) -> Vec<&str> {
    let mut parts = Vec::new();
    loop {
        rest = match side {
            Side::Start => rest.trim_start_matches(is_space),
            Side::End => rest.trim_end_matches(is_space),
        };
        if rest.is_empty() {
            return parts;
        }
        let cut = match side {
            _ if parts.len() == most => None,
            Side::Start => rest.split_once(is_space),
            Side::End => rest.rsplit_once(is_space).map(|(remainder, part)| (part, remainder)),
        };
        let (part, remainder) = cut.unwrap_or((rest, ""));
        parts.push(part);
        rest = remainder;
    }
}
