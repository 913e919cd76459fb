//! Results too large for a model's context: cutting them, and reading what was cut a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::limits::RESULT_CHARS;
use synapse_base::words::quote;
use synapse_base::{Result, json, refuse};

/// A result travels twice, as text and as structure, so a cut one aims at half the limit.
const CUT_BYTES: usize = RESULT_CHARS / 2;
/// A member that would get less than this is dropped instead of cut.
const LEAST_SHARE: usize = 400;
const CUTS_NAMED: usize = 12;

/// `result` as text, after cutting it if it is over the limit. Small members, such as ids, always stay.
pub(crate) fn fit(tool: &str, result: &mut Value) -> String {
    let text = result.to_string();
    if text.len() <= RESULT_CHARS || text.chars().count() <= RESULT_CHARS {
        return text;
    }
    let mut parts = Vec::new();
    shrink(result, CUT_BYTES, "", &mut parts);
    let how = match tool {
        "get_run" | "get_orchestration" | "get_agent" | "list_skills" => {
            format!("Call {tool} again with the same arguments and `part` set to one of these")
        }
        "search_knowledge" => "Ask for a smaller `top_k`, or narrow the search,".into(),
        _ if result["run_id"].is_string() => "Call get_run with `part` set to one of these".into(),
        _ => "Read the item with get_run or get_orchestration, and their `part`,".into(),
    };
    let how = format!("This result was cut to fit. {how} to get all of it.");
    result["truncated"] = json!({"parts": parts, "how_to_get_the_rest": how});
    result.to_string()
}

fn shrink(value: &mut Value, budget: usize, path: &str, cuts: &mut Vec<String>) {
    let note = |cuts: &mut Vec<String>| {
        if cuts.len() < CUTS_NAMED && path.len() < LEAST_SHARE {
            cuts.push(path.to_owned());
        }
    };
    if let Value::String(text) = value {
        let total = text.chars().count();
        text.truncate(start_within(text, budget.saturating_sub(50)).len());
        *text += &format!("… [cut; {total} characters in all]");
        return note(cuts);
    }
    // Each member's own overhead (its key, a comma), and its value's size.
    let mut sizes: Vec<(usize, usize)> = match value {
        Value::Array(items) => items.iter().map(|item| (1, json::byte_size(item))).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, v)| (json::byte_size(key) + 2, json::byte_size(v))).collect()
        }
        _ => return,
    };
    let total =
        |sizes: &[(usize, usize)], share: usize| sizes.iter().map(|(own, size)| own + size.min(&share)).sum::<usize>();
    let least_share = LEAST_SHARE.min(budget / 4);
    let mut spent = 0;
    let kept = sizes.iter().take_while(|size| {
        spent += total(&[**size], least_share);
        spent <= budget
    });
    let kept = kept.count();
    if kept < sizes.len() {
        sizes.truncate(kept);
        note(cuts);
    }
    let mut share = budget;
    while total(&sizes, share) > budget {
        share = least_share.max(share * 9 / 10);
    }
    let members: Vec<(String, &mut Value)> = match value {
        Value::Array(items) => {
            items.truncate(kept);
            items.iter_mut().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(members) => {
            *members = std::mem::take(members).into_iter().take(kept).collect();
            members.iter_mut().map(|(key, member)| (key.replace('~', "~0").replace('/', "~1"), member)).collect()
        }
        _ => return,
    };
    for ((key, member), _) in members.into_iter().zip(sizes).filter(|(_, (_, size))| *size > share) {
        shrink(member, share, &format!("{path}/{key}"), cuts);
    }
}

/// The longest start of `text` that takes at most `bytes` inside a JSON string.
fn start_within(text: &str, bytes: usize) -> &str {
    let mut spent = 0;
    let end = text.char_indices().find(|(_, c)| {
        spent += json::byte_size(c) - 2;
        spent > bytes
    });
    end.map_or(text, |(end, _)| &text[..end])
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct PartRequest {
    /// One part of a cut result, such as /response.
    pub(crate) part: Option<String>,
    /// The last `next_offset`.
    offset: Option<usize>,
}

/// A whole result, or one page of one of its parts.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum WholeOrPart<T> {
    Whole(T),
    Part(Value),
}

impl<T: JsonSchema> JsonSchema for WholeOrPart<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        T::json_schema(generator)
    }
}

impl PartRequest {
    pub(crate) fn apply<T: Serialize>(&self, whole: T) -> Result<WholeOrPart<T>> {
        let Some(part) = self.part.as_deref().filter(|part| !part.is_empty()) else {
            return Ok(WholeOrPart::Whole(whole));
        };
        let whole = crate::operation::to_json(whole)?;
        let Some(value) = whole.pointer(part) else {
            refuse!(
                NotFound,
                "The result has no part {}. A part is a JSON pointer, such as /questions/0/prompt.",
                quote(part)
            );
        };
        let text = json::plain(value);
        let (offset, total) = (self.offset.unwrap_or_default(), text.chars().count());
        let page = start_within(&text[synapse_base::words::prefix(&text, offset).len()..], CUT_BYTES);
        let mut result = json!({"part": part, "offset": offset, "total_chars": total, "text": page});
        if let Some(next) = Some(offset + page.chars().count()).filter(|next| *next < total) {
            result["next_offset"] = next.into();
        }
        Ok(WholeOrPart::Part(result))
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
            let text = fit("get_run", &mut result);
            assert!(text.len() < RESULT_CHARS * 2 / 3, "{}", text.len());
            assert_eq!((&result["run_id"], &result["next"]), (&json!("run_1"), &json!("Ask.")));
            assert!(result["truncated"]["parts"][0].as_str().unwrap().starts_with("/large"));
        }
    }
}
