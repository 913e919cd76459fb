//! Text with references to the state: `{{ state.a.b }}`, `{state.a.b}` or `{{ state.a.b | default('none') }}`.

mod tags;

use std::borrow::Cow;

use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::{MIB, RUN_STATE_BYTES};
use synapse_base::words::quote;

pub(crate) use tags::reference_at;
use tags::unsupported_tag_at;

use crate::State;
use crate::reads::{Path, Reads};
use crate::text::text_of;

pub(crate) const WHAT_IS_FILLED_IN: &str = "\
Only {{ state.key.field }} is, with no loops and no filter but default('…'). Work the rest out in a transform step.";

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
    /// The default stands in for a value that is missing or null.
    default: Option<Value>,
}

impl Reference {
    fn look_up<'v>(&'v self, state: &'v dyn State) -> Option<Cow<'v, Value>> {
        let found = state.get(&self.path[0]).and_then(|root| self.follow(root, &self.path[1..], state));
        match &self.default {
            Some(default) if found.as_deref().is_none_or(Value::is_null) => Some(Cow::Borrowed(default)),
            _ => found,
        }
    }

    /// Follows a path into a value. A text that holds a JSON object is looked into too, as a model's reply often is one.
    fn follow<'v>(&self, value: &'v Value, path: &[String], state: &dyn State) -> Option<Cow<'v, Value>> {
        let Some((key, rest)) = path.split_first() else { return Some(Cow::Borrowed(value)) };
        match value {
            Value::Object(members) => self.follow(members.get(key)?, rest, state),
            Value::Array(items) => {
                let index = key.parse::<isize>().ok()?;
                let from = if index < 0 { items.len() } else { 0 };
                self.follow(items.get(from.checked_add_signed(index)?)?, rest, state)
            }
            Value::String(text) => {
                let inner = state.json_in(&self.path[0], text).filter(|inner| inner.is_object())?;
                Some(Cow::Owned(self.follow(&inner, path, state)?.into_owned()))
            }
            _ => None,
        }
    }

    fn text<'v>(&'v self, state: &'v dyn State, missing: Missing) -> Result<Cow<'v, str>, String> {
        let Some(value) = self.look_up(state) else {
            return match missing {
                Missing::Empty => Ok("".into()),
                Missing::AsWritten => Ok(self.written.as_str().into()),
                Missing::Refused => Err(no_value(&self.written)),
            };
        };
        Ok(match value {
            _ if value.is_null() => "".into(),
            Cow::Borrowed(value) => text_of(value),
            Cow::Owned(value) => text_of(&value).into_owned().into(),
        })
    }
}

/// What a reference to a missing key becomes. An unsupported tag is refused, or else stays as written.
#[derive(Clone, Copy)]
pub(crate) enum Missing {
    /// A model would take the braces for part of its task.
    Empty,
    /// A person sees that something is wrong.
    AsWritten,
    /// A gap must not reach another system.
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
            if let Some(tag) = reference_at(&source[at..]) {
                parts.push(Part::Text(source[done..at].to_owned()));
                let path = tag.path.replace('[', ".").replace(']', "").split('.').map(String::from).collect();
                parts.push(Part::Reference(Reference { written: tag.written.to_owned(), path, default: tag.default }));
                done = at + tag.written.len();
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

    pub(crate) fn has_references(&self) -> bool {
        self.references().next().is_some()
    }

    pub(crate) fn add_reads_to(&self, reads: &mut Reads) {
        for reference in self.references() {
            let path = Path { key: reference.path[0].clone(), field: reference.path.get(1).cloned() };
            reads.keys.insert(path.key.clone());
            if path.field.is_some() && reference.default.is_none() {
                reads.needed_paths.insert(path.clone());
            }
            reads.paths.insert(path);
        }
    }

    pub(crate) fn unsupported_tags(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| if let Part::Unsupported(tag) = part { Some(tag.as_str()) } else { None })
    }

    /// The tags that [`Missing::AsWritten`] leaves in the text.
    pub(crate) fn tags_left_as_written(&self, state: &dyn State) -> Vec<String> {
        let missing = self.references().filter(|reference| reference.look_up(state).is_none());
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

    /// Returns the text, or for a lone reference the value in its own type. A missing one is an error.
    pub(crate) fn value(&self, state: &dyn State) -> Result<Value, String> {
        match &self.parts[..] {
            [Part::Text(before), Part::Reference(reference), Part::Text(after)]
                if before.is_empty() && after.is_empty() =>
            {
                let value = reference.look_up(state).ok_or_else(|| no_value(&reference.written))?;
                state.count_work(json::byte_size(&value));
                Ok(value.into_owned())
            }
            _ => self.render(state, Missing::Refused).map(Value::String),
        }
    }

    /// A reference inside a value is part of that value's text, and is not filled in.
    pub(crate) fn render(&self, state: &dyn State, missing: Missing) -> Result<String, String> {
        let mut rendered = String::new();
        for part in &self.parts {
            match (part, missing) {
                (Part::Unsupported(tag), Missing::Refused) => {
                    return Err(format!("{} cannot be filled in. {WHAT_IS_FILLED_IN}", quote(tag)));
                }
                (Part::Text(text) | Part::Unsupported(text), _) => rendered.push_str(text),
                (Part::Reference(reference), _) => rendered.push_str(&reference.text(state, missing)?),
            }
            if rendered.len() > RUN_STATE_BYTES {
                return Err(format!("The filled-in text is past the limit of {} MiB.", RUN_STATE_BYTES / MIB));
            }
        }
        state.count_work(rendered.len());
        Ok(rendered)
    }
}

fn no_value(written: &str) -> String {
    format!(
        "The state has nothing for {}. Check its spelling, and that an earlier step writes it. If it is optional, \
         end it with `| default('')`.",
        quote(written)
    )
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
