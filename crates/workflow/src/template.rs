//! Text with references to the state: `{{ state.a.b }}`, `{state.a.b}` or `{{ state.a.b | default('none') }}`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;
use synapse_base::limits::{MIB, RUN_STATE_BYTES};
use synapse_base::words::quote;

use crate::State;
use crate::text::{parse_json, text_of};

pub(crate) const WHAT_IS_FILLED_IN: &str = "\
Only {{ state.key.field }} is, with no loops and no filter but default('…'). Work the rest out in a transform step.";

/// No tag is longer, which keeps the search for its end short.
const TAG_BYTES: usize = 500;

#[derive(Debug, Clone, Default)]
pub struct Template {
    parts: Vec<Part>,
}

#[derive(Debug, Clone)]
enum Part {
    Text(String),
    Reference(Reference),
    /// A tag that names `state` in a way that cannot be filled in, such as with a filter.
    Unsupported(String),
}

#[derive(Debug, Clone)]
struct Reference {
    written: String,
    path: Vec<String>,
    /// Stands in for a value that is missing or null.
    default: Option<Value>,
}

impl Reference {
    fn look_up<'v>(&'v self, state: &'v dyn State, parsed: &mut Parsed) -> Option<Cow<'v, Value>> {
        let found = state.get(&self.path[0]).and_then(|root| follow(root, &self.path[1..], parsed));
        match &self.default {
            Some(default) if found.as_deref().is_none_or(Value::is_null) => Some(Cow::Borrowed(default)),
            _ => found,
        }
    }
}

/// What a reference to a missing key becomes. An unsupported tag is refused, or else stays as written.
#[derive(Clone, Copy)]
pub(crate) enum Missing {
    /// A model would take the braces for part of its task.
    Empty,
    /// A person sees that something is amiss.
    AsWritten,
    /// It must not reach another system.
    Refused,
}

impl Template {
    pub(crate) fn parse(source: &str) -> Self {
        let mut parts = Vec::new();
        let mut done = 0;
        for (at, _) in source.match_indices('{') {
            if at < done {
                continue;
            }
            if let Some((written, path, default)) = reference_at(&source[at..]) {
                parts.push(Part::Text(source[done..at].to_owned()));
                let path = path.replace('[', ".").replace(']', "").split('.').map(String::from).collect();
                parts.push(Part::Reference(Reference { written: written.to_owned(), path, default }));
                done = at + written.len();
            } else if let Some(written) = unsupported_tag_at(&source[at..]) {
                parts.push(Part::Text(source[done..at].to_owned()));
                parts.push(Part::Unsupported(written.to_owned()));
                done = at + written.len();
            }
        }
        parts.push(Part::Text(source[done..].to_owned()));
        Self { parts }
    }

    fn references(&self) -> impl Iterator<Item = &Reference> {
        self.parts.iter().filter_map(|part| match part {
            Part::Reference(reference) => Some(reference),
            Part::Text(_) | Part::Unsupported(_) => None,
        })
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.references().map(|reference| reference.path[0].as_str())
    }

    /// The key of each reference, and its field unless it takes the whole value.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (String, Option<String>)> {
        self.references().map(|Reference { path, .. }| (path[0].clone(), path.get(1).cloned()))
    }

    /// Each `state.key.field` that has no default.
    pub(crate) fn needed_fields(&self) -> impl Iterator<Item = (String, String)> {
        let needed = self.references().filter(|reference| reference.default.is_none());
        needed.filter_map(|Reference { path, .. }| Some((path[0].clone(), path.get(1)?.clone())))
    }

    pub(crate) fn unsupported_tags(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| if let Part::Unsupported(tag) = part { Some(tag.as_str()) } else { None })
    }

    /// The tags that [`Missing::AsWritten`] leaves in the text.
    pub(crate) fn tags_left_as_written(&self, state: &dyn State) -> Vec<String> {
        let mut parsed = Parsed::new();
        let missing = self.references().filter(|reference| reference.look_up(state, &mut parsed).is_none());
        missing.map(|reference| reference.written.as_str()).chain(self.unsupported_tags()).map(String::from).collect()
    }

    /// The first `{{ … }}` that is no reference, and so stays as written.
    pub(crate) fn unfilled_mark(&self) -> Option<&str> {
        self.parts.iter().find_map(|part| {
            let Part::Text(text) = part else { return None };
            let mark = &text[text.find("{{")?..];
            Some(&mark[..mark.find("}}")? + 2])
        })
    }

    /// The text, or for a lone reference the value in its own type. A missing one is an error.
    pub(crate) fn value(&self, state: &dyn State) -> Result<Value, String> {
        match &self.parts[..] {
            [Part::Text(before), Part::Reference(reference), Part::Text(after)]
                if before.is_empty() && after.is_empty() =>
            {
                let value = reference.look_up(state, &mut Parsed::new());
                value.map(Cow::into_owned).ok_or_else(|| no_value(&reference.written))
            }
            _ => self.render(state, Missing::Refused).map(Value::String),
        }
    }

    /// One pass: a reference inside a value is that value's text, and is not filled in.
    pub(crate) fn render(&self, state: &dyn State, missing: Missing) -> Result<String, String> {
        let (mut rendered, mut parsed) = (String::new(), Parsed::new());
        for part in &self.parts {
            match part {
                Part::Text(text) => rendered.push_str(text),
                Part::Unsupported(tag) if !matches!(missing, Missing::Refused) => rendered.push_str(tag),
                Part::Unsupported(tag) => {
                    return Err(format!("{} cannot be filled in. {WHAT_IS_FILLED_IN}", quote(tag)));
                }
                Part::Reference(reference @ Reference { written, .. }) => {
                    match (reference.look_up(state, &mut parsed).as_deref(), missing) {
                        (Some(Value::Null), _) | (None, Missing::Empty) => {}
                        (Some(value), _) => rendered.push_str(&text_of(value)),
                        (None, Missing::AsWritten) => rendered.push_str(written),
                        (None, Missing::Refused) => return Err(no_value(written)),
                    }
                }
            }
            if rendered.len() > RUN_STATE_BYTES {
                return Err(format!("The filled-in text is past the limit of {} MiB.", RUN_STATE_BYTES / MIB));
            }
        }
        Ok(rendered)
    }
}

fn no_value(written: &str) -> String {
    format!(
        "The state has nothing for {}. Check its spelling, and that an earlier step writes it. If it is optional, end it with `| default('')`.",
        quote(written)
    )
}

/// The reference at the start of `text`, as written; its path after `state.`; and its default.
pub(crate) fn reference_at(text: &str) -> Option<(&str, &str, Option<Value>)> {
    [("{{", "}}"), ("{", "}")].into_iter().find_map(|(open, close)| {
        let rest = text.strip_prefix(open)?.trim_start().strip_prefix("state.")?;
        let (path, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"_-.[]".contains(c))?);
        let (default, rest) = default_at(rest).map_or((None, rest), |(default, rest)| (Some(default), rest));
        let rest = rest.trim_start().strip_prefix(close)?;
        (!path.is_empty()).then(|| (&text[..text.len() - rest.len()], path, default))
    })
}

/// The tag at the start of `text`, if it names `state`. Other braces are text, such as JSON or another system's merge tags.
fn unsupported_tag_at(text: &str) -> Option<&str> {
    let text = &text[..text.floor_char_boundary(TAG_BYTES)];
    let (open, close) =
        [("{{", "}}"), ("{%", "%}"), ("{", "}")].into_iter().find(|(open, _)| text.starts_with(open))?;
    let rest = &text[open.len()..];
    let inner = rest.split(['{', '}']).next().unwrap_or_default();
    let starts_with_a_path = ["state.", "state["].iter().any(|start| {
        inner.trim_start().strip_prefix(start).is_some_and(|path| path.starts_with(|c: char| !c.is_whitespace()))
    });
    let tag = |length: usize| &text[..open.len() + length];
    match rest.find(close) {
        // The inner braces may be a tag of their own, as in `{{{state.a}}}`.
        Some(end) if starts_with_a_path || (open != "{" && end <= inner.len() && names_state(inner)) => {
            let is_a_reference_in_braces = open == "{{" && end > inner.len() && reference_at(&text[1..]).is_some();
            (!is_a_reference_in_braces).then(|| tag(end + close.len()))
        }
        None if starts_with_a_path && reference_at(&text[1..]).is_none() => Some(tag(inner.len())),
        _ => None,
    }
}

/// Whether `state` stands in `expression` as a name, and not in quotes or as a field of something else.
fn names_state(expression: &str) -> bool {
    let is_part_of_a_name = |c: char| c.is_alphanumeric() || "_.-".contains(c);
    // By itself it is more likely another system's merge tag, as in `{{city}}, {{state}}`.
    if expression.trim() == "state" {
        return false;
    }
    let mut outside_quotes = expression.split(['"', '\'']).step_by(2);
    outside_quotes
        .any(|code| code.split(|c| !is_part_of_a_name(c)).any(|name| name == "state" || name.starts_with("state.")))
}

/// `| default(…)` around a quoted text, a number, `true`, `false` or `null`, and what follows it.
fn default_at(text: &str) -> Option<(Value, &str)> {
    let rest = text.trim_start().strip_prefix('|')?.trim_start().strip_prefix("default(")?.trim_start();
    let (default, rest) = match rest.chars().next()? {
        mark @ ('\'' | '"') => rest[1..].split_once(mark).map(|(words, rest)| (words.into(), rest))?,
        _ => {
            let (word, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"-.".contains(c))?);
            (parse_json(&word.to_lowercase())?, rest)
        }
    };
    Some((default, rest.trim_start().strip_prefix(')')?))
}

/// The objects found in strings, by the string's address, so that a template parses each once.
type Parsed = HashMap<*const u8, Rc<Value>>;

fn follow<'v>(value: &'v Value, path: &[String], parsed: &mut Parsed) -> Option<Cow<'v, Value>> {
    let Some((key, rest)) = path.split_first() else { return Some(Cow::Borrowed(value)) };
    match value {
        Value::Object(members) => follow(members.get(key)?, rest, parsed),
        Value::Array(items) => {
            let index = key.parse::<isize>().ok()?;
            let from = if index < 0 { items.len() } else { 0 };
            follow(items.get(from.checked_add_signed(index)?)?, rest, parsed)
        }
        Value::String(text) => {
            let parse = || parse_json(text).filter(Value::is_object).unwrap_or_default().into();
            let inner = parsed.entry(text.as_ptr()).or_insert_with(parse).clone();
            Some(Cow::Owned(follow(&inner, path, parsed)?.into_owned()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(source: &str, missing: Missing) -> String {
        let state = json!({"a": {"b": [10, {"c": true}]}, "none": null, "text": "{\"x\": 1.0}", "größe": "{state.a}"});
        Template::parse(source).render(state.as_object().unwrap(), missing).unwrap()
    }

    #[test]
    fn both_forms_are_filled_in() {
        for (source, expected) in [
            ("{{ state.a.b.0 }} {{state.a.b[1].c}} {state.a.b.0}", "10 True 10"),
            ("{\"n\": {state.a.b.0}}", "{\"n\": 10}"),
            ("{{{state.a.b.0}}}", "{10}"),
            ("{{state.a.b[-1].c}} {{state.a.b[-2]}} [{{state.a.b[-3]}}]", "True 10 []"),
            ("{{state.a}}", "{\"b\":[10,{\"c\":true}]}"),
            ("[{{state.none}}] {{state.text.x}}", "[] 1.0"),
            ("{{state.größe}}", "{state.a}"),
            ("{{name}} {{ global.KEY }} {state.} {", "{{name}} {{ global.KEY }} {state.} {"),
        ] {
            assert_eq!(render(source, Missing::Empty), expected);
        }
    }

    #[test]
    fn a_default_stands_in_only_for_what_is_missing_or_null() {
        let source = r#"{{ state.nope | default('}} )') }} {{state.none|default("é")}} {{ state.a.b.0 | default(1) }}"#;
        assert_eq!(render(source, Missing::Refused), "}} ) é 10");
        let value = |source| Template::parse(source).value(json!({"zero": 0}).as_object().unwrap()).unwrap();
        assert_eq!(value("{{ state.zero | default(5) }}"), 0);
        assert_eq!(value("{{ state.nope | default(False) }}"), false);
    }

    #[test]
    fn a_tag_that_names_state_is_filled_in_or_refused_and_other_braces_are_text() {
        let value = |source| Template::parse(source).value(json!({"a": 1}).as_object().unwrap());
        for tag in [
            "{{ state.a | default(other) }}",
            "{{ state.a | default('open) }}",
            "{{ state.a | length }}",
            "{{ state.lead[\"First Name\"] }}",
            "{{state['a']}}",
            "{state.a + 1}",
            "{{ len(state.a) }}",
            "{{ state | tojson }}",
            "{% if state.a %}",
            "{{ state.a",
        ] {
            assert!(value(tag).unwrap_err().contains("cannot be filled in"), "{tag}");
        }
        for text in [
            "{{first_name}} {% unsubscribe %} {#anchor}",
            "{{ address.state }} {{ state_code }} {{ 'state' }} {{state}}",
            "{\"state\": \"open\"} {state} { state: 1 }",
            "{{\"state\": {\"a\": 1}}}",
        ] {
            assert_eq!(value(text).unwrap(), text);
        }
    }

    #[test]
    fn a_missing_key_is_empty_for_a_model_and_visible_to_a_person() {
        assert_eq!(render("<{{ state.a.nope }}>", Missing::Empty), "<>");
        assert_eq!(render("<{{ state.a.nope }}>", Missing::AsWritten), "<{{ state.a.nope }}>");
    }
}
