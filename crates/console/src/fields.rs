//! A form's fields as an operation's arguments.
//!
//! A field's name is a kind and a JSON pointer, such as `flag/answer/approve`. A name that starts with `_` steers the
//! console, and is no argument.

use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};

/// In a pointer, the one item of a list.
pub(crate) const ONLY_ITEM: &str = "-";
const DEPTH: usize = 4;

pub(crate) struct Fields(pub(crate) Vec<(String, String)>);

/// `parent`, which is a kind and perhaps a pointer, and below it a key that may hold any character.
pub(crate) fn below(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1").replace('-', "~2"))
}

impl Fields {
    pub(crate) fn read(body: &[u8]) -> Self {
        Self(
            url::form_urlencoded::parse(body).map(|(name, value)| (name.into(), value.replace("\r\n", "\n"))).collect(),
        )
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn object(&self) -> Result<Object> {
        match self.arguments()? {
            Value::Object(arguments) => Ok(arguments),
            _ => Ok(Object::new()),
        }
    }

    pub(crate) fn arguments(&self) -> Result<Value> {
        let mut arguments = json!({});
        for (name, text) in self.0.iter().filter(|(name, _)| !name.starts_with('_')) {
            let ((kind, pointer), is_blank) = (name.split_once('/').unwrap_or(("text", name)), text.trim().is_empty());
            let value = match kind {
                "optional" | "lines" if is_blank => continue,
                "text" | "optional" | "many" => text.as_str().into(),
                "lines" => text.lines().map(str::trim).filter(|line| !line.is_empty()).collect(),
                "flag" => (text == "true").into(),
                "json" if is_blank => Value::Null,
                "object" if is_blank => json!({}),
                "json" | "object" => {
                    synapse_http::parse_json(text.trim_start_matches('\u{feff}').as_bytes()).map_err(|error| {
                        let field = quote(pointer.rsplit('/').next().unwrap_or_default());
                        Error::new(Code::InvalidArguments, error.message.replace("The body", &field))
                    })?
                }
                _ => refuse!(BadRequest, "The form has a field of no known kind. Load the page again."),
            };
            match (kind, place(&mut arguments, pointer)) {
                ("many", Value::Array(items)) => items.extend((!is_blank).then_some(value)),
                ("many", place) => *place = (!is_blank).then_some(value).into_iter().collect(),
                (_, place) => *place = value,
            }
        }
        Ok(arguments)
    }
}

fn place<'v>(arguments: &'v mut Value, pointer: &str) -> &'v mut Value {
    pointer.splitn(DEPTH, '/').fold(arguments, |parent, key| {
        if key == ONLY_ITEM {
            if parent.get(0).is_none() {
                *parent = json!([null]);
            }
            return &mut parent[0];
        }
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[key.replace("~2", "-").replace("~1", "/").replace("~0", "~")]
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_key_arrives_as_it_is_whatever_else_the_form_holds(key in "[-~/012a ]{0,6}", others in prop::collection::vec("(many|flag|json)(/[-a]){0,5}", 0..4)) {
            let fields = others.into_iter().chain([below("text/inputs", &key)]).map(|name| (name, "1".into())).collect();
            prop_assert_eq!(&Fields(fields).arguments().unwrap()["inputs"][&key], "1");
        }
    }
}
