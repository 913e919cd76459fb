//! The methods of strings, lists and dicts that a condition may call.

use super::Raised;
use super::object::{Py, check_size};

#[rustfmt::skip]
pub(super) const NAMES: &[&str] = &[
    "lower", "upper", "strip", "lstrip", "rstrip", "startswith", "endswith", "split", "rsplit", "join", "replace",
    "count", "find", "title", "capitalize", "casefold", "isdigit", "isalpha", "isnumeric", "removeprefix",
    "removesuffix", "index", "get", "keys", "values", "items",
];

pub(super) fn call<'s>(owner: Py<'s>, name: &str, arguments: &[Py<'s>]) -> Result<Py<'s>, Raised> {
    if let ("get", "dict", [key] | [key, _]) = (name, owner.type_name(), arguments) {
        return Ok(owner.lookup(key)?.or_else(|| arguments.get(1).cloned()).unwrap_or(Py::None));
    }
    match (owner.open(), name, arguments) {
        (Py::Str(text), ..) => on_string(&text, name, arguments),
        (Py::List(items) | Py::Tuple(items), "count", [item]) => {
            Ok(Py::Int(items.iter().filter(|other| other.equals(item)).count() as i128))
        }
        (Py::List(items) | Py::Tuple(items), "index", [item]) => {
            let at = items.iter().position(|other| other.equals(item));
            at.map(|at| Py::Int(at as i128)).ok_or_else(|| "ValueError: the item is not in the list".into())
        }
        (dict @ Py::Dict(_), "keys", []) => dict.items().map(Py::List),
        (Py::Dict(pairs), "values", []) => Ok(Py::List(pairs.into_iter().map(|(_, value)| value).collect())),
        (Py::Dict(pairs), "items", []) => Ok(Py::List(pairs.into_iter().map(|(k, v)| Py::Tuple(vec![k, v])).collect())),
        (other, ..) => Err(no_method(other.type_name(), name)),
    }
}

fn no_method(type_name: &str, name: &str) -> Raised {
    format!("AttributeError: '{type_name}' object has no method '{name}' that takes these arguments")
}

fn on_string<'s>(text: &str, name: &str, arguments: &[Py<'s>]) -> Result<Py<'s>, Raised> {
    let every_char = |test: fn(char) -> bool| Py::Bool(!text.is_empty() && text.chars().all(test));
    let position =
        |part: &Py<'_>| Ok::<_, Raised>(text.find(part.text()?).map(|at| text[..at].chars().count() as i128));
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
            let strips = |c: char| chars.map_or(is_space(c), |chars| chars.contains(c));
            let text = if name == "rstrip" { text } else { text.trim_start_matches(strips) };
            if name == "lstrip" { text } else { text.trim_end_matches(strips) }.to_owned().into()
        }
        ("startswith" | "endswith", [affix]) => {
            for affix in if let Py::Tuple(affixes) = affix { affixes } else { arguments } {
                if if name == "startswith" { text.starts_with(affix.text()?) } else { text.ends_with(affix.text()?) } {
                    return Ok(Py::Bool(true));
                }
            }
            Py::Bool(false)
        }
        ("removeprefix", [prefix]) => text.strip_prefix(prefix.text()?).unwrap_or(text).to_owned().into(),
        ("removesuffix", [suffix]) => text.strip_suffix(suffix.text()?).unwrap_or(text).to_owned().into(),
        ("count", [part]) => Py::Int(text.matches(part.text()?).count() as i128),
        ("find", [part]) => Py::Int(position(part)?.unwrap_or(-1)),
        ("index", [part]) => Py::Int(position(part)?.ok_or("ValueError: substring not found")?),
        ("replace", [old, new] | [old, new, _]) => {
            let (old, new, most) = (old.text()?, new.text()?, at_most(arguments.get(2))?);
            check_size(text.matches(old).take(most).count().saturating_mul(new.len()))?;
            text.replacen(old, new, most).into()
        }
        ("join", [parts]) => {
            let parts = parts.clone().items()?;
            check_size(parts.iter().map(|part| part.weight() + text.len()).sum())?;
            parts.iter().map(Py::text).collect::<Result<Vec<_>, _>>()?.join(text).into()
        }
        ("split" | "rsplit", [] | [_] | [_, _]) => {
            let separator = optional(arguments, 0).map(Py::text).transpose()?;
            let parts = split(text, separator, at_most(arguments.get(1))?, name == "rsplit")?;
            Py::List(parts.into_iter().map(|part| part.to_owned().into()).collect())
        }
        _ => return Err(no_method("str", name)),
    })
}

fn optional<'a, 's>(arguments: &'a [Py<'s>], at: usize) -> Option<&'a Py<'s>> {
    arguments.get(at).filter(|argument| !matches!(argument, Py::None))
}

/// A count for which absent or negative means no limit.
fn at_most(count: Option<&Py<'_>>) -> Result<usize, Raised> {
    Ok(usize::try_from(count.map_or(Ok(-1), Py::integer)?).unwrap_or(usize::MAX))
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// Numeric characters other than fractions and Roman numerals.
fn is_digit(c: char) -> bool {
    c.is_numeric() && !matches!(c, '¼'..='¾' | '\u{2150}'..='\u{218b}')
}

fn capitalize(word: &str) -> String {
    // The first letter may become two, of which only one is a capital: ß gives Ss.
    let mut chars = word.chars();
    let mut first = chars.next().into_iter().flat_map(char::to_uppercase);
    String::from_iter(first.next()) + &first.chain(chars).collect::<String>().to_lowercase()
}

fn split<'t>(text: &'t str, separator: Option<&str>, most: usize, from_end: bool) -> Result<Vec<&'t str>, Raised> {
    let mut parts = match separator {
        Some("") => return Err("ValueError: empty separator".into()),
        Some(separator) if from_end => text.rsplitn(most.saturating_add(1), separator).collect(),
        Some(separator) => text.splitn(most.saturating_add(1), separator).collect(),
        None => split_on_spaces(text, most, from_end),
    };
    if from_end {
        parts.reverse();
    }
    Ok(parts)
}

fn split_on_spaces(mut rest: &str, most: usize, from_end: bool) -> Vec<&str> {
    let mut parts = Vec::new();
    loop {
        rest = if from_end { rest.trim_end_matches(is_space) } else { rest.trim_start_matches(is_space) };
        if rest.is_empty() {
            return parts;
        }
        let cut = if from_end { rest.rsplit_once(is_space).map(|(a, b)| (b, a)) } else { rest.split_once(is_space) };
        let (part, remainder) = cut.filter(|_| parts.len() < most).unwrap_or((rest, ""));
        parts.push(part);
        rest = remainder;
    }
}
