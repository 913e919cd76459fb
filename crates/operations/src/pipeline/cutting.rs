//! Results that are too large for a model's context: cutting them, and reading what was cut a page at a time.
//!
//! This is for every model that calls operations, which is an MCP client's model or Synapse AI.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::limits::RESULT_CHARS;
use synapse_base::words::{prefix, quote};
use synapse_base::{Result, refuse};

use super::arguments::{self, non_empty};
use super::results::to_json;
use super::schema;

/// A result travels twice, as text and as structure, so a cut one aims at half the limit.
const CUT_BYTES: usize = RESULT_CHARS / 2;
/// A member that would get less room than this is dropped instead of cut.
const LEAST_SHARE: usize = 400;
const MOST_CUTS_NAMED: usize = 12;
/// Room for the note at the end of a text that was cut.
const NOTE_BYTES: usize = 50;

/// Returns `result` as text, after cutting it if it is over the limit. Small members, such as ids, always stay.
pub fn cut_to_fit(tool: &str, result: &mut Value) -> String {
    let text = result.to_string();
    if text.len() <= RESULT_CHARS || text.chars().count() <= RESULT_CHARS {
        return text;
    }
    let mut cuts = Cuts::default();
    shrink(result, CUT_BYTES, "", &mut cuts);
    let remedy = match tool {
        "get_run" | "get_orchestration" | "get_agent" | "list_skills" => {
            format!("Call {tool} again with the same arguments and `part` set to one of these")
        }
        "search_knowledge" => "Ask for a smaller `top_k`, or narrow the search,".into(),
        _ if result["run_id"].is_string() => "Call get_run with `part` set to one of these".into(),
        _ => "Read the item with get_run or get_orchestration, and their `part`,".into(),
    };
    let advice = format!("This result was cut to fit. {remedy} to get all of it.");
    result["truncated"] = json!({"parts": cuts.pointers, "how_to_get_the_rest": advice});
    result.to_string()
}

/// The JSON pointers of the first places where something was cut.
#[derive(Default)]
struct Cuts {
    pointers: Vec<String>,
}

impl Cuts {
    fn note(&mut self, pointer: &str) {
        if self.pointers.len() < MOST_CUTS_NAMED && pointer.len() < LEAST_SHARE {
            self.pointers.push(pointer.to_owned());
        }
    }
}

/// The bytes that one member of a list or an object takes.
struct MemberSize {
    /// The key and the punctuation, which cannot be cut.
    overhead: usize,
    value: usize,
}

impl MemberSize {
    fn when_cut_to(&self, share: usize) -> usize {
        self.overhead + self.value.min(share)
    }
}

/// How a budget is divided among members: the first `kept` of them stay, and each gets at most `share` bytes.
struct Division {
    kept: usize,
    share: usize,
}

impl Division {
    fn of(budget: usize, sizes: &[MemberSize]) -> Self {
        let least_share = LEAST_SHARE.min(budget / 4);
        let mut kept = 0;
        let mut spent = 0;
        for size in sizes {
            spent += size.when_cut_to(least_share);
            if spent > budget {
                break;
            }
            kept += 1;
        }
        let mut share = budget;
        while sizes[..kept].iter().map(|size| size.when_cut_to(share)).sum::<usize>() > budget {
            share = least_share.max(share * 9 / 10);
        }
        Self { kept, share }
    }
}

fn shrink(value: &mut Value, budget: usize, pointer: &str, cuts: &mut Cuts) {
    match value {
        Value::String(text) => {
            let total = text.chars().count();
            text.truncate(start_within(text, budget.saturating_sub(NOTE_BYTES)).len());
            text.push_str(&format!("… [cut; {total} characters in all]"));
            cuts.note(pointer);
        }
        Value::Array(items) => shrink_list(items, budget, pointer, cuts),
        Value::Object(members) => shrink_object(members, budget, pointer, cuts),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn shrink_list(items: &mut Vec<Value>, budget: usize, pointer: &str, cuts: &mut Cuts) {
    let sizes: Vec<_> = items.iter().map(|item| MemberSize { overhead: 1, value: json::byte_size(item) }).collect();
    let Division { kept, share } = Division::of(budget, &sizes);
    if kept < items.len() {
        items.truncate(kept);
        cuts.note(pointer);
    }
    for (index, item) in items.iter_mut().enumerate() {
        if sizes[index].value > share {
            shrink(item, share, &format!("{pointer}/{index}"), cuts);
        }
    }
}

fn shrink_object(members: &mut Object, budget: usize, pointer: &str, cuts: &mut Cuts) {
    let sizes: Vec<_> = members
        .iter()
        .map(|(key, member)| MemberSize { overhead: json::byte_size(key) + 2, value: json::byte_size(member) })
        .collect();
    let Division { kept, share } = Division::of(budget, &sizes);
    if kept < members.len() {
        *members = std::mem::take(members).into_iter().take(kept).collect();
        cuts.note(pointer);
    }
    for (index, (key, member)) in members.iter_mut().enumerate() {
        if sizes[index].value > share {
            let escaped_key = key.replace('~', "~0").replace('/', "~1");
            shrink(member, share, &format!("{pointer}/{escaped_key}"), cuts);
        }
    }
}

/// The longest start of `text` that takes at most `bytes` inside a JSON string.
fn start_within(text: &str, bytes: usize) -> &str {
    const QUOTE_BYTES: usize = 2;
    let mut spent = 0;
    for (position, character) in text.char_indices() {
        spent += json::byte_size(&character) - QUOTE_BYTES;
        if spent > bytes {
            return &text[..position];
        }
    }
    text
}

/// The two arguments that an operation gains when it is readable in parts.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct PartRequest {
    /// One part of a cut result, such as /response.
    part: Option<String>,
    offset: Option<usize>,
}

/// One page of one part, which is returned in place of the whole result.
#[derive(Serialize, JsonSchema)]
struct PartPage {
    /// Only when `part` was given. The result then has none of the fields above.
    part: String,
    offset: usize,
    total_chars: usize,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

impl PartRequest {
    const FIELDS: [&str; 2] = ["part", "offset"];

    pub(crate) fn is_among(arguments: &Object) -> bool {
        Self::FIELDS.iter().any(|name| arguments.contains_key(*name))
    }

    pub(crate) fn among(arguments: &Object) -> Result<Self> {
        let own = arguments.iter().filter(|(name, _)| Self::FIELDS.contains(&name.as_str()));
        arguments::read(own.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// Returns the part of `whole` that was asked for, or all of it.
    pub(crate) fn apply(self, whole: Value) -> Result<Value> {
        let Some(part) = non_empty(self.part) else { return Ok(whole) };
        let Some(value) = whole.pointer(&part) else {
            let part = quote(&part);
            refuse!(NotFound, "The result has no part {part}. A part is a JSON pointer, such as /questions/0/prompt.");
        };
        let all_text = json::plain(value);
        let total_chars = all_text.chars().count();
        let offset = self.offset.unwrap_or_default();
        let unread = &all_text[prefix(&all_text, offset).len()..];
        let text = start_within(unread, CUT_BYTES).to_owned();
        let end = offset + text.chars().count();
        let next_offset = (end < total_chars).then_some(end);
        to_json(&PartPage { part, offset, total_chars, text, next_offset })
    }
}

pub(super) fn add_parts_to_schemas(input_schema: &mut Object, output_schema: &mut Object) {
    copy_properties(schema::of_arguments(PartRequest::json_schema), input_schema);
    let part_page = schema::of_result(PartPage::json_schema);
    let required_of_whole = output_schema.shift_remove("required").unwrap_or_else(|| json!([]));
    output_schema.insert("anyOf".into(), json!([{"required": required_of_whole}, {"required": part_page["required"]}]));
    copy_properties(part_page, output_schema);
}

fn copy_properties(mut from: Object, to: &mut Object) {
    if let (Value::Object(added), Value::Object(properties)) = (from["properties"].take(), &mut to["properties"]) {
        properties.extend(added);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_shape_of_result_is_cut_to_fit_and_keeps_its_ids() {
        let wide = |value: Value| Value::Object((0..30).map(|key| (key.to_string(), value.clone())).collect());
        for large in [
            json!("\u{1}".repeat(60_000)),
            json!("北".repeat(60_000)),
            json!(vec![1; 100_000]),
            json!({"k".repeat(90_000): 1}),
            wide(wide(wide(json!("some text")))),
            (0..60).fold(json!("x".repeat(90_000)), |inner, _| json!(["y".repeat(900), inner])),
        ] {
            let mut result = json!({"large": large, "run_id": "run_1", "next": "Ask."});
            let text = cut_to_fit("get_run", &mut result);
            assert!(text.len() < RESULT_CHARS * 2 / 3, "{}", text.len());
            assert_eq!(result["run_id"], "run_1");
            assert_eq!(result["next"], "Ask.");
            assert!(result["truncated"]["parts"][0].as_str().unwrap().starts_with("/large"));
        }
    }
}
