//! Other names for the arguments that a model's provider would refuse, such as `StartTime<` or `page[size]`.
//!
//! Only a model is shown them. A tool's schema, and so every step, has the API's own names. `synapse-models`
//! renames what some providers refuse beyond this, in any tool, but to names that say less.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::{prefix, quote};

/// This leaves room for a number.
const STEM_CHARS: usize = 58;

/// Anthropic refuses a whole request over one argument whose name has anything else.
fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

/// The alias of each argument that needs one.
fn aliases(schema: &Object) -> HashMap<&str, String> {
    let Some(Value::Object(properties)) = schema.get("properties") else { return HashMap::new() };
    let is_odd = |name: &&String| !(1..=64).contains(&name.len()) || !name.chars().all(is_allowed);
    let mut aliases = HashMap::new();
    for name in properties.keys().filter(is_odd) {
        let spelt = name.replace('<', " lt ").replace('>', " gt ");
        let words: Vec<_> = spelt.split(|c| !is_allowed(c)).filter(|word| !word.is_empty()).collect();
        let stem = if words.is_empty() { "argument".into() } else { prefix(&words.join("_"), STEM_CHARS).to_owned() };
        let mut alias = stem.clone();
        let mut number = 1;
        while properties.contains_key(&alias) || aliases.values().any(|taken| *taken == alias) {
            number += 1;
            alias = format!("{stem}_{number}");
        }
        aliases.insert(name.as_str(), alias);
    }
    aliases
}

/// Puts the aliases into `shown`, which is a copy of `schema` for a model.
pub(crate) fn show_in(shown: &mut Object, schema: &Object) {
    let aliases = aliases(schema);
    if let Some(Value::Array(required)) = shown.get_mut("required") {
        for name in required {
            if let Some(alias) = aliases.get(json::text(name)) {
                *name = alias.as_str().into();
            }
        }
    }
    let Some(Value::Object(properties)) = shown.get_mut("properties") else { return };
    for (name, mut property) in std::mem::take(properties) {
        let alias = aliases.get(name.as_str());
        if alias.is_some() && property.is_object() {
            let description = format!("Sent as {}. {}", quote(&name), json::text(&property["description"]));
            property["description"] = description.trim_end().into();
        }
        properties.insert(alias.cloned().unwrap_or(name), property);
    }
}

/// Gives the arguments their own names back.
pub(crate) fn undone<'a>(arguments: &'a Object, schema: &Object) -> Cow<'a, Object> {
    let names: HashMap<_, _> = aliases(schema).into_iter().map(|(name, alias)| (alias, name)).collect();
    if !arguments.keys().any(|given| names.contains_key(given)) {
        return Cow::Borrowed(arguments);
    }
    let own_name = |given: &String| names.get(given).map_or_else(|| given.clone(), |name| (*name).to_owned());
    Cow::Owned(arguments.iter().map(|(given, value)| (own_name(given), value.clone())).collect())
}
