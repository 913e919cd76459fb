//! The placeholders of an HTTP tool: `{{name}}`, `{{args}}` and `{{global.KEY}}`. A URL can also have `{name}`,
//! `{data}` and `{data.a.b}`.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use synapse_base::words::quote;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Escapes `text` as one part of a URL.
pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are tested")
}

pub(crate) static IN_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*[\w.-]+\s*\}\}"));
pub(crate) static IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{}|\{{[\w.-]+\}}", *IN_TEXT)));
static STRING_OR_BARE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#""(?:[^"\\]|\\.)*"|{}"#, *IN_TEXT)));

/// Matches what is meant to be filled in and cannot be: `{{ name | upper }}`, or any tag that names the state. Other
/// braces, such as those of JSON, GraphQL or `{{#each}}`, are text.
static UNFILLABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\{\{-?\s*[\w$][^{}]*\}\}|\{\{[^{}]*\bstate[.\[][^{}]*\}\}|\{%[^%]*\bstate\b[^%]*%\}|\{\s*state[.\[][^{}]*\}",
    )
});

/// The first tag in `text` that would be sent as it is written. `placeholders` are those that its place can have.
pub(crate) fn unfillable_tag(text: &str, placeholders: &Regex) -> Option<String> {
    UNFILLABLE.find(&placeholders.replace_all(text, "\u{fffc}")).map(|tag| tag.as_str().into())
}

/// Whether `text` is one placeholder and nothing else.
pub(crate) fn is_lone(text: &str) -> bool {
    IN_TEXT.find(text).is_some_and(|found| found.len() == text.len())
}

/// Whether a placeholder is written like a workflow's reference, `{{ state.key }}`.
pub(crate) fn reads_the_state(written: &str) -> bool {
    written.trim_start_matches('{').trim_start().starts_with("state.")
}

/// The message for a placeholder that [`reads_the_state`].
pub(crate) fn state_fault(written: &str) -> String {
    format!(
        "A tool cannot read a run's state, as {} tries to. Write {{{{name}}}} there, and give `name` in the step's \
         `tool_arguments`.",
        quote(written)
    )
}

pub(crate) enum Placeholder<'t> {
    AllArguments,
    /// This holds the argument's name, and perhaps a dotted path into it.
    Argument(&'t str),
    Variable(&'t str),
}

impl<'t> Placeholder<'t> {
    pub(crate) fn of(written: &'t str) -> Self {
        let path = written.trim_matches(['{', '}']).trim();
        let all = if written.starts_with("{{") { "args" } else { "data" };
        match path.split_once('.') {
            None if path == all => Self::AllArguments,
            Some(("global", name)) => Self::Variable(name),
            Some((first, rest)) if first == all => Self::Argument(rest),
            _ => Self::Argument(path),
        }
    }
}

/// The names of the variables in `text`.
pub(crate) fn variables_in<'t>(text: &'t str, placeholders: &Regex) -> impl Iterator<Item = &'t str> {
    placeholders.find_iter(text).filter_map(|found| match Placeholder::of(found.as_str()) {
        Placeholder::Variable(name) => Some(name),
        Placeholder::Argument(_) | Placeholder::AllArguments => None,
    })
}

/// Turns `{"n": {{count}}}` into `{"n": "{{count}}"}`, which is JSON and means the same.
pub(crate) fn quote_bare(template: &str) -> String {
    let quoted = |found: &regex::Captures<'_>| match &found[0] {
        text if text.starts_with('"') => text.to_owned(),
        bare => format!("\"{bare}\""),
    };
    STRING_OR_BARE.replace_all(template, quoted).into()
}

pub(crate) fn variable_tag(name: &str) -> String {
    format!("{{{{global.{name}}}}}")
}

/// With `args.` before it, an argument may be called `args`, `global` or `state` too.
pub(crate) fn argument_tag(name: &str) -> String {
    format!("{{{{args.{name}}}}}")
}
