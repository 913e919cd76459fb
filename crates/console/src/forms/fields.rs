//! The fields of a form that was sent, read as an operation's arguments.
//!
//! A field's name is a [`Kind`] and a JSON pointer, such as `flag/answer/approve`. A name with no `/` is an argument
//! of plain text. A name that starts with `_` is no argument: it steers the console.

use axum::body::Body;
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};
use synapse_http::Room;

/// In a pointer, this comes before the index of a list's item. Items are sent in their order.
const INDEX: char = '#';
/// A pointer has at most this many parts. The last one takes the rest of the name.
const DEPTH: usize = 24;
const FIELDS_OF_A_LARGE_FORM: usize = 16;

/// The names of the fields that steer the console.
pub(crate) mod steering {
    /// The proof that the form is from this console.
    pub(crate) const TOKEN: &str = "_token";
    /// The page to go to when the form has worked.
    pub(crate) const THEN: &str = "_then";
    /// The page that the form is on.
    pub(crate) const FROM: &str = "_from";
    /// A question to ask before anything is done. Any further lines explain it.
    pub(crate) const CONFIRM: &str = "_confirm";
    /// The keys of the things that may be replaced, one a line.
    pub(crate) const REPLACE: &str = "_replace";
    /// The name of a secret in the result, a space, and the title to show it under.
    pub(crate) const REVEAL: &str = "_reveal";
    /// If this is present, the result's warnings are not shown.
    pub(crate) const QUIET: &str = "_quiet";
    /// If this is present, the browser is sent to the result's `url`.
    pub(crate) const LEAVE: &str = "_leave";
}

/// How the text of a field becomes a value.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Kind {
    Text,
    /// A text that is left out if it is blank.
    Optional,
    /// One item of a list, whose other items are in fields of the same name.
    Many,
    /// A list with an item on each line. It is left out if it is blank.
    Lines,
    Flag,
    /// JSON, which is null if it is blank.
    Json,
    /// JSON, which is an empty object if it is blank.
    Object,
}

/// Each field's name and text, in the order in which they were sent.
pub(crate) struct Fields {
    sent: Vec<(String, String)>,
    room: Room,
}

/// Returns the name of the field for `key` within `parent`. The key may hold any character.
pub(crate) fn nested_name(parent: &str, key: &str) -> String {
    let escaped = key.replace('~', "~0").replace('/', "~1").replace(INDEX, "~2");
    format!("{parent}/{escaped}")
}

pub(crate) fn item_name(list: &str, index: usize) -> String {
    format!("{list}/{INDEX}{index}")
}

/// Undoes [`item_name`].
pub(crate) fn split_item_name(name: &str) -> Option<(&str, usize)> {
    let (list, last) = name.rsplit_once('/')?;
    Some((list, index_in(last)?))
}

fn index_in(key: &str) -> Option<usize> {
    key.strip_prefix(INDEX)?.parse().ok()
}

fn unescaped(key: &str) -> String {
    key.replace("~2", "#").replace("~1", "/").replace("~0", "~")
}

impl Fields {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        let pairs = url::form_urlencoded::parse(encoded);
        let sent = pairs.map(|(name, text)| (name.into(), text.replace("\r\n", "\n"))).collect();
        Self { sent, room: Room::Usual }
    }

    pub(crate) async fn read(body: Body) -> Result<Self> {
        Self::read_within(body, Room::Usual).await
    }

    pub(crate) async fn read_within(body: Body, room: Room) -> Result<Self> {
        let bytes = synapse_http::read_bytes(body, room).await?;
        // Only the bundle or the document may be large. Many fields would take many times their size in memory.
        if room != Room::Usual && bytes.split(|byte| *byte == b'&').count() > FIELDS_OF_A_LARGE_FORM {
            return Err(synapse_http::too_large());
        }
        Ok(Self { room, ..Self::parse(&bytes) })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.sent.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.iter().filter(move |(other, _)| *other == name).map(|(_, text)| text)
    }

    /// Returns the first text of this name that is not empty.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).find(|text| !text.is_empty())
    }

    /// Returns the text of this name, which is empty if there is none.
    pub(crate) fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default().into()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(crate) fn add(&mut self, name: &str, text: String) {
        self.sent.push((name.into(), text));
    }

    pub(crate) fn arguments(&self) -> Result<Object> {
        let mut arguments = json!({});
        for (name, text) in self.iter().filter(|(name, _)| !name.starts_with('_')) {
            let (kind, pointer) = name.split_once('/').unwrap_or(("text", name));
            let Ok(kind) = kind.parse::<Kind>() else {
                refuse!(BadRequest, "The form has a field of no known kind. Load the page again.");
            };
            let room = if pointer == "bundle" { self.room } else { Room::Usual };
            let Some(value) = kind.read(text, pointer, room)? else { continue };
            match (place(&mut arguments, pointer), value) {
                (Value::Array(items), Value::Array(more)) if kind == Kind::Many => items.extend(more),
                (place, value) => *place = value,
            }
        }
        match arguments {
            Value::Object(arguments) => Ok(arguments),
            // A pointer that starts with an index names no argument.
            _ => Ok(Object::new()),
        }
    }
}

impl Kind {
    /// Returns `None` for a field that is left out.
    fn read(self, text: &str, pointer: &str, room: Room) -> Result<Option<Value>> {
        let is_blank = text.trim().is_empty();
        let value = match self {
            Self::Optional | Self::Lines if is_blank => return Ok(None),
            Self::Text | Self::Optional => text.into(),
            Self::Many if is_blank => json!([]),
            Self::Many => json!([text]),
            Self::Lines => text.lines().map(str::trim).filter(|line| !line.is_empty()).collect(),
            Self::Flag => Value::Bool(text == "true"),
            Self::Json if is_blank => Value::Null,
            Self::Object if is_blank => json!({}),
            Self::Json | Self::Object => parse_json(text, pointer, room)?,
        };
        Ok(Some(value))
    }
}

fn parse_json(text: &str, pointer: &str, room: Room) -> Result<Value> {
    // A text that was read from a file may start with a byte order mark.
    let text = text.trim_start_matches('\u{feff}');
    room.parse(text.as_bytes()).map_err(|error| {
        let field = quote(pointer.rsplit('/').next().unwrap_or_default());
        Error::new(Code::InvalidArguments, error.message.replace("The body", &field))
    })
}

/// Finds the place that `pointer` names, and makes the lists and objects on the way to it.
pub(crate) fn place<'v>(arguments: &'v mut Value, pointer: &str) -> &'v mut Value {
    let mut place = arguments;
    for key in pointer.splitn(DEPTH, '/') {
        if let Some(index) = index_in(key) {
            let items = list_in(place);
            if index >= items.len() {
                items.push(Value::Null);
            }
            let index = index.min(items.len() - 1);
            place = &mut items[index];
        } else {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[unescaped(key)];
        }
    }
    place
}

/// Makes a list at `place` if there is none.
pub(crate) fn list_in(place: &mut Value) -> &mut Vec<Value> {
    if !place.is_array() {
        *place = json!([]);
    }
    place.as_array_mut().expect("it was made a list")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_key_arrives_as_it_is_whatever_else_the_form_holds(
            key in "[#~/012a ]{0,6}",
            other_names in prop::collection::vec("(many|flag|json)(/(#0|#9|a)){0,5}", 0..4),
        ) {
            let mut fields = Fields::parse(b"");
            for name in other_names {
                fields.add(&name, "1".into());
            }
            fields.add(&nested_name("text/inputs", &key), "1".into());
            prop_assert_eq!(&fields.arguments().unwrap()["inputs"][&key], "1");
        }
    }
}
