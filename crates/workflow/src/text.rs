//! Values as text, and JSON found in text.

use std::borrow::Cow;

use serde_json::Value;
use synapse_base::limits::JSON_DEPTH;
use synapse_base::{json, numbers};

/// Writes a scalar as Python's `str()` does (`True`, `None`, `1.0`), and a list or an object as JSON. A number that a
/// float would round keeps its digits.
pub fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) if number.is_f64() && numbers::survives_as_float(number) => {
            float_text(numbers::nearest_float(number)).into()
        }
        other => other.to_string().into(),
    }
}

/// Works as [`text_of`], but a number keeps its last zeros, because a person reads 19.90 as a price and 19.9 as a mistake.
pub(crate) fn text_for_a_template(value: &Value) -> Cow<'_, str> {
    let digits = value.as_number().map(ToString::to_string).filter(|digits| !digits.contains(['e', 'E']));
    digits.filter(|digits| digits.ends_with('0')).map_or_else(|| text_of(value), Cow::Owned)
}

/// Writes a float as Python's `repr` does. Rust's `Debug` picks as many digits and the same notation, but spells
/// exponents differently, and rounds a tie up where Python rounds it to even.
pub(crate) fn float_text(number: f64) -> String {
    let shortest = format!("{number:?}").to_lowercase();
    let decimals = shortest.chars().skip_while(|c| *c != '.').skip(1).take_while(char::is_ascii_digit).count();
    let even = if shortest.contains('e') { format!("{number:.decimals$e}") } else { format!("{number:.decimals$}") };
    let text = if even.parse() == Ok(number) { even } else { shortest };
    match text.split_once('e') {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default()),
        None => text,
    }
}

pub(crate) fn parse_json(text: &str) -> Option<Value> {
    json::parse(text).ok().filter(|value| !json::deeper_than(value, JSON_DEPTH))
}

/// Finds the JSON in `text`: all of it, else each fenced block, else each outermost object or list.
/// One find is returned as itself, several as a list.
pub fn extract_json(text: &str) -> Option<Value> {
    if let Some(whole) = parse_json(text) {
        return Some(whole);
    }
    let mut finds: Vec<Value> = fenced_blocks(text).filter_map(parse_json).collect();
    if finds.is_empty() {
        finds = bracketed_spans(text).into_iter().filter_map(parse_json).collect();
    }
    if finds.len() > 1 { Some(Value::Array(finds)) } else { finds.pop() }
}

fn fenced_blocks(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").skip(1).step_by(2).map(|block| block.trim_start_matches(|c: char| c.is_ascii_alphabetic()))
}

/// Finds the outermost balanced `{…}` and `[…]`, in one reading of the text.
fn bracketed_spans(text: &str) -> Vec<&str> {
    let mut spans = Vec::new();
    // Each entry has the position of an open bracket, and the bracket that closes it.
    let mut open: Vec<(usize, u8)> = Vec::new();
    let mut in_string = false;
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate() {
        if in_string {
            // A JSON string holds no line break, so a quote in prose misleads for one line at most.
            in_string = escaped || !matches!(byte, b'"' | b'\n');
            escaped = !escaped && byte == b'\\';
            continue;
        }
        match byte {
            b'"' => in_string = !open.is_empty(),
            b'{' => open.push((at, b'}')),
            b'[' if !open.is_empty() || starts_a_value(&text[at + 1..]) => open.push((at, b']')),
            b'}' | b']' => match open.pop() {
                Some((start, closer)) if closer == byte && open.is_empty() => spans.push(&text[start..=at]),
                Some((_, closer)) if closer == byte => {}
                _ => open.clear(),
            },
            _ => {}
        }
    }
    // What is still open was cut off. Its inner parts are not offered: they would be taken for the whole.
    spans
}

/// Tells a list from a bracket in prose, such as "[see note]" or ":-[".
fn starts_a_value(rest: &str) -> bool {
    let rest = rest.trim_start();
    rest.starts_with(|first: char| first.is_ascii_digit() || "\"{[]-".contains(first))
        || ["true", "false", "null"].iter().any(|word| rest.starts_with(word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_found_whole_then_fenced_then_bracketed() {
        for (text, found) in [
            (" 12 ", json!(12)),
            ("Sure {\"b\": 2}\n```json\n{\"a\": 1}\n```", json!({"a": 1})),
            ("```\n[1]\n``` and ```JSON\r\n[2]\r\n```", json!([[1], [2]])),
            ("He said \"hi: {\"a\": \"}\\\"\"} (end)", json!({"a": "}\""})),
            ("[see note] {\"a\": [true, {\"b\": null}]} and [true]", json!([{"a": [true, {"b": null}]}, [true]])),
            ("Sorry :-[ here: {\"a\": 1}", json!({"a": 1})),
        ] {
            assert_eq!(extract_json(text), Some(found), "{text}");
        }
    }

    #[test]
    fn a_part_of_broken_json_is_not_taken_for_the_whole() {
        for text in ["", "no json", "{\"items\": [{\"a\": 1}, {\"a\"", "{'a': [1]}", &"[".repeat(100_000)] {
            assert_eq!(extract_json(text), None);
        }
    }
}
