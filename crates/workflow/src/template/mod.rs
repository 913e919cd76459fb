//! Text with tags that name the state, in Jinja's language. All other braces are text.
//!
//! minijinja parses what is in a tag, and has the operators, filters, tests and methods. Its own renderer is not used:
//! that would take every tag for its own, could not leave one tag as written, and does not count all of its work.

mod engine;
mod evaluate;
mod expression;
mod fill;
mod filters;
mod formats;
mod held;
mod meter;
mod parse;
mod reads;
mod reference;
mod tags;
mod writing;

use std::ops::Range;

use indexmap::IndexSet;
use serde_json::Value;
use synapse_base::json;
use synapse_base::words::quote;

use expression::Expression;
use fill::Filler;
pub(crate) use parse::Remarks;
use reference::Reference;
pub(crate) use tags::reference_at;

use crate::State;
use crate::reads::Reads;

pub(crate) const VARIABLES_ARE_SECRET: &str =
    "a variable is a secret, and is filled in only in the url, headers, body or auth of an HTTP tool";

/// What went wrong in a tag, as the end of a sentence.
type Why = String;

#[derive(Debug, Clone, Default)]
pub struct Template {
    parts: Vec<Part>,
}

#[derive(Debug, Clone)]
enum Part {
    Text(String),
    Reference(Reference),
    Output(Code),
    Set(String, Code),
    If(Vec<Section>),
    /// The first section is the body, and a second is its `else`.
    For(Box<Each>, Vec<Section>),
    Faulty(Fault),
}

#[derive(Debug, Clone)]
struct Code {
    written: String,
    expression: Expression,
}

/// A tag of a block, and what follows it up to the block's next tag.
#[derive(Debug, Clone)]
struct Section {
    written: String,
    test: Option<Expression>,
    body: Vec<Part>,
}

/// `for names in items if only_if`.
#[derive(Debug, Clone)]
struct Each {
    names: Vec<String>,
    items: Expression,
    only_if: Option<Expression>,
}

/// A tag that names the state and has a mistake.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) written: String,
    pub(crate) why: Why,
}

/// What a tag that needs a missing value becomes. A faulty tag is refused, or else stays as written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    /// A model would take the braces for part of its task.
    Empty,
    /// A person sees that something is wrong. A field that was left out of a form is no mistake, and is empty.
    AsWritten,
    /// A gap must not reach another system.
    Refused,
}

#[derive(Default)]
pub(crate) struct Filled {
    pub(crate) text: String,
    pub(crate) tags_left_as_written: IndexSet<String>,
    /// The places in `text` that tags have filled in.
    pub(crate) values: Vec<Range<usize>>,
}

impl Template {
    /// Adds to `reads` all that the template can read.
    pub(crate) fn parse(source: &str, reads: &mut Reads) -> (Self, Remarks) {
        let (parts, remarks) = parse::parse(source, reads);
        (Self { parts }, remarks)
    }

    pub(crate) fn has_references(&self) -> bool {
        self.parts.iter().any(|part| !matches!(part, Part::Text(_) | Part::Faulty(_)))
    }

    /// Returns its one tag, if it has nothing else but white space.
    pub(crate) fn as_lone_tag(&self) -> Option<Self> {
        let mut parts = self.parts.iter().filter(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        match (parts.next(), parts.next()) {
            (Some(tag @ (Part::Reference(_) | Part::Output(_))), None) => Some(Self { parts: vec![tag.clone()] }),
            _ => None,
        }
    }

    /// Returns the text, or for a lone tag the value in its own type. A missing one is an error.
    pub(crate) fn value(&self, state: &dyn State) -> Result<Value, String> {
        match &self.parts[..] {
            [Part::Reference(reference)] => {
                let value = reference.look_up(state).ok_or_else(|| no_value(&reference.written))?;
                state.count_work(json::byte_size(&value));
                Ok(value.into_owned())
            }
            [Part::Output(code)] => Filler::value(code, state),
            _ => self.render(state, Missing::Refused).map(Value::String),
        }
    }

    pub(crate) fn render(&self, state: &dyn State, missing: Missing) -> Result<String, String> {
        Ok(self.fill(state, missing)?.text)
    }

    /// A tag inside a value is part of that value's text, and is not filled in.
    pub(crate) fn fill(&self, state: &dyn State, missing: Missing) -> Result<Filled, String> {
        Filler::text(&self.parts, state, missing)
    }
}

fn no_value(written: &str) -> String {
    format!(
        "The state has nothing for {}. Check its spelling, and that an earlier step writes it. If it is optional, \
         give it a default, as in `| default('')`.",
        quote(written)
    )
}

fn cannot_be_filled_in(written: &str, why: &str) -> String {
    format!("{} cannot be filled in: {why}.", quote(written))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(source: &str) -> Template {
        Template::parse(source, &mut Reads::default()).0
    }

    fn render(source: &str, missing: Missing) -> String {
        let state = json!({"a": {"b": [10, {"c": true}]}, "none": null, "text": "{\"x\": 1.0}", "größe": "{state.a}"});
        parse(source).render(state.as_object().unwrap(), missing).unwrap()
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
        let value = |source| parse(source).value(json!({"zero": 0}).as_object().unwrap()).unwrap();
        assert_eq!(value("{{ state.zero | default(5) }}"), 0);
        assert_eq!(value("{{ state.nope | default(False) }}"), false);
    }

    #[test]
    fn a_missing_key_is_empty_for_a_model_and_visible_to_a_person() {
        assert_eq!(render("<{{ state.a.nope }}>", Missing::Empty), "<>");
        assert_eq!(render("<{{ state.a.nope }}>", Missing::AsWritten), "<{{ state.a.nope }}>");
    }
}
