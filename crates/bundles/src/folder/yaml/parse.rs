//! Reads YAML that a person may have edited.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use synapse_base::{numbers, yaml};

const QUOTES: &str = "Put quotes around a text that starts with `{`";

/// The error says what is wrong and where.
pub(crate) fn parse(text: &str) -> Result<Value, String> {
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Ok(Value::Null);
    }
    let mut value = yaml::parse(text).map_err(|why| with_advice(why, text))?;
    if value.is_object() {
        let second_look = SecondLook(&mut value).deserialize(yaml_serde::Deserializer::from_str(text));
        second_look.map_err(|why| with_advice(why.to_string(), text))?;
    }
    Ok(value)
}

/// The parser's words do not show the commonest mistakes.
fn with_advice(why: String, text: &str) -> String {
    let line_number = why.split_once("at line ").and_then(|(_, rest)| rest.split(' ').next()?.parse::<usize>().ok());
    let line = line_number.and_then(|number| text.lines().nth(number.checked_sub(1)?)).unwrap_or_default();
    let advice = if text.lines().any(|line| line.starts_with("<<<<<<< ")) {
        "It has the marks of a merge that was not finished"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "Indent with spaces, not with tabs"
    } else if let Some(index) = text.lines().take(line_number.unwrap_or_default()).position(leaves_a_quote_open) {
        return format!("{why}. See whether the text in line {} lacks its closing quote", index + 1);
    } else if line.contains(": {") || line.contains("- {") {
        QUOTES
    } else if line.matches(": ").count() > 1 {
        "Put quotes around a text that has `: ` in it"
    } else {
        return why;
    };
    format!("{why}. {advice}")
}

/// Such a text goes on to the next quote, so the parser meets the mistake in a later line.
fn leaves_a_quote_open(line: &str) -> bool {
    let value = line.split_once(": ").map_or("", |(_, value)| value.trim_start());
    ['"', '\''].into_iter().any(|quote| value.strip_prefix(quote).is_some_and(|rest| !rest.contains(quote)))
}

/// Goes through the text again, beside the value that was read from it. A parser gives a number's written digits only to
/// whoever knows that a number comes next. This look also finds a template that was taken for a mapping.
struct SecondLook<'v>(&'v mut Value);

impl<'de> DeserializeSeed<'de> for SecondLook<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<(), D::Error> {
        match self.0 {
            Value::Array(_) => node.deserialize_seq(self),
            Value::Object(_) => node.deserialize_map(self),
            Value::Number(number) if !numbers::is_integer(number) => {
                // A spelling that only YAML has, such as `.5`, stays as the float that it was read as.
                if let Ok(exact) = String::deserialize(node)?.parse() {
                    *number = exact;
                }
                Ok(())
            }
            _ => IgnoredAny::deserialize(node).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for SecondLook<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what was read before")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for item in self.0.as_array_mut().into_iter().flatten() {
            items.next_element_seed(SecondLook(item))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        // `{{ state.a }}` is a mapping whose key is a mapping, which is no `String`.
        while let Some(key) = members.next_key::<String>()? {
            match self.0.get_mut(&key) {
                Some(Value::Null) if key.starts_with("state.") => {
                    return Err(A::Error::custom(format!("`{{{key}}}` is read as a mapping")));
                }
                Some(member) => members.next_value_seed(SecondLook(member))?,
                None => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
