//! Questions about JSON values that several crates ask.

use std::borrow::Cow;
use std::io;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::numbers;

pub type Object = serde_json::Map<String, Value>;

/// The length of `\ud83d`.
const ESCAPE_BYTES: usize = 6;

/// Reads JSON that someone else wrote.
pub fn parse<T: DeserializeOwned>(text: impl AsRef<[u8]>) -> serde_json::Result<T> {
    serde_json::from_slice(&without_half_characters(text.as_ref()))
}

/// JavaScript may cut a text in the middle of an emoji, and then writes one half of it, such as `\ud83d`. JSON allows
/// that and UTF-8 does not, so each such half becomes U+FFFD, the replacement character.
pub fn without_half_characters(json: &[u8]) -> Cow<'_, [u8]> {
    let mut corrected = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(distance) = json.get(at..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\')) {
        at += distance;
        match escaped_unit(json, at) {
            Some(0xD800..=0xDBFF) if matches!(escaped_unit(json, at + ESCAPE_BYTES), Some(0xDC00..=0xDFFF)) => {
                at += ESCAPE_BYTES;
            }
            Some(0xD800..=0xDFFF) => corrected.to_mut()[at..at + ESCAPE_BYTES].copy_from_slice(br"\ufffd"),
            _ => {}
        }
        // The escaped character may be another backslash, which starts nothing.
        at += 2;
    }
    corrected
}

/// The UTF-16 code unit of the `\u` escape that starts at `at`, if one does.
fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Whether two values mean the same. Unlike `==`, this takes `1`, `1.0` and `1.00` for one number.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => numbers::compare(a, b).is_eq(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Whether `test` holds for anything in `value` that is no list or object.
pub fn any_scalar(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| any_scalar(item, test)),
        Value::Object(members) => members.values().any(|member| any_scalar(member, test)),
        scalar => test(scalar),
    }
}

/// Whether lists and objects nest more than `limit` deep in `value`.
pub fn deeper_than(value: &Value, limit: usize) -> bool {
    match value {
        Value::Array(items) => limit == 0 || items.iter().any(|item| deeper_than(item, limit - 1)),
        Value::Object(members) => limit == 0 || members.values().any(|member| deeper_than(member, limit - 1)),
        _ => false,
    }
}

/// Counts about how many values some JSON has, without building them.
pub fn count_values(json: &[u8]) -> usize {
    let mut count = 0;
    let mut is_in_text = false;
    let mut previous = b' ';
    let mut bytes = json.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if is_in_text => _ = bytes.next(),
            b'"' => is_in_text = !is_in_text,
            _ if is_in_text || byte.is_ascii_whitespace() => continue,
            // Each value is followed by a comma or a closing bracket.
            b',' | b']' | b'}' if !matches!(previous, b'[' | b'{') => count += 1,
            _ => {}
        }
        previous = byte;
    }
    count
}

/// The length of `value` as compact JSON, without building the text.
pub fn byte_size(value: &(impl serde::Serialize + ?Sized)) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    if serde_json::to_writer(&mut counter, value).is_err() {
        return 0;
    }
    counter.0
}

/// Returns `value` if it fits in `BYTES` as JSON, and otherwise its start as text. A large value costs no more than a
/// small one.
pub fn start_of<const BYTES: usize>(value: &Value) -> Value {
    let mut start = [0; BYTES];
    // The serialiser would read all of a long text before it wrote any.
    let is_a_long_text = value.as_str().is_some_and(|text| text.len() > BYTES);
    if !is_a_long_text && serde_json::to_writer(&mut start[..], value).is_ok() {
        return value.clone();
    }
    let text = match value {
        Value::String(text) => &text[..text.floor_char_boundary(BYTES)],
        // The cut may be in the middle of a character.
        _ => start.utf8_chunks().next().map_or("", |chunk| chunk.valid()),
    };
    format!("{text}…").into()
}

/// Compact JSON of one of our own types, none of which can fail to serialise.
pub fn to_text(value: &(impl serde::Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our types have string keys and infallible serialisers")
}

/// The kind of a value, as a message names it.
pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// A digest that does not depend on the order of keys.
pub fn fingerprint(mut value: Value) -> String {
    value.sort_all_objects();
    crate::secret::sha256_hex(&value.to_string())
}

/// Returns text as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Returns the text, or an empty one if the value is not text.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Yields the items, or nothing if the value is not a list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Whether the `type` of a JSON Schema, which is one name or a list of them, has `name`.
pub fn names_type(stated: &Value, name: &str) -> bool {
    stated == name || items(stated).any(|one| one == name)
}

/// The schemas that stand directly inside a JSON Schema.
pub fn inner_schemas(schema: &mut Object) -> impl Iterator<Item = &mut Value> {
    schema.iter_mut().flat_map(|(keyword, value)| match (keyword.as_str(), value) {
        ("properties" | "patternProperties" | "dependentSchemas" | "$defs", Value::Object(members)) => {
            members.values_mut().collect()
        }
        ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(options)) => options.iter_mut().collect(),
        (
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "not"
            | "if"
            | "then"
            | "else",
            inner,
        ) => vec![inner],
        _ => Vec::new(),
    })
}

/// Adds a member as forms and XML mean it: a name that comes again makes a list.
pub fn add_repeatable(members: &mut Object, name: &str, value: Value) {
    match members.get_mut(name) {
        Some(Value::Array(items)) => items.push(value),
        Some(first) => *first = vec![first.take(), value].into(),
        None => _ = members.insert(name.into(), value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_character_is_replaced() {
        for (written, read) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\ude00\ud83d\ud83d\ude00\n""#, "\u{fffd}\u{fffd}😀\n"),
            (r#""\\ud83d \\\uD83D\u0041""#, "\\ud83d \\\u{fffd}A"),
        ] {
            assert_eq!(parse::<String>(written).unwrap(), read);
        }
        assert!(parse::<Value>(r#""\"#).is_err());
    }
}
