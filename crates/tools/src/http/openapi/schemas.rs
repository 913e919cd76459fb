//! OpenAPI's schemas as plain JSON Schemas that stand alone.

use indexmap::IndexSet;
use serde_json::{Value, json};
use synapse_base::json::{Object, byte_size, items};
use synapse_base::limits::TOOL_BYTES;
use synapse_base::words::shorten;

/// Past these limits, and where a schema refers back to itself, any value is allowed.
const DEEPEST: usize = 8;
const MOST_NODES: usize = 300;
const DESCRIPTION_CHARS: usize = 200;
/// These mean the same in every version of OpenAPI and of JSON Schema. The API itself checks the other keywords.
const PLAIN_KEYWORDS: &[&str] = &[
    "type",
    "enum",
    "const",
    "format",
    "default",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// Follows the `$ref` of `value` within the document, if it has one. Returns null if the target is not there.
pub(super) fn resolved<'d>(document: &'d Value, value: &'d Value) -> &'d Value {
    let follow = |value: &&'d Value| {
        let pointer = percent_encoding::percent_decode_str(value["$ref"].as_str()?).decode_utf8_lossy();
        Some(pointer.strip_prefix('#').and_then(|pointer| document.pointer(pointer)).unwrap_or(&Value::Null))
    };
    std::iter::successors(Some(value), follow).take(DEEPEST).last().unwrap_or(value)
}

/// Copies schemas, and replaces their references with what they refer to.
pub(super) struct Inliner<'d> {
    document: &'d Value,
    /// The schemas that enclose the one that is being copied.
    above: Vec<&'d Value>,
    nodes: usize,
    bytes: usize,
    /// A reference led nowhere.
    pub(super) lacks_a_part: bool,
}

impl<'d> Inliner<'d> {
    pub(super) fn new(document: &'d Value) -> Self {
        Self { document, above: Vec::new(), nodes: 0, bytes: 0, lacks_a_part: false }
    }

    pub(super) fn inline(&mut self, written: &'d Value) -> Value {
        // Many references to one large schema would each get a copy.
        if self.bytes > TOOL_BYTES {
            return json!({});
        }
        let schema = resolved(self.document, written);
        self.lacks_a_part |= schema.is_null() && !written.is_null();
        let mut plain: Object =
            PLAIN_KEYWORDS.iter().filter_map(|key| Some((key.to_string(), schema.get(key)?.clone()))).collect();
        if let Some(description) = written["description"].as_str().or(schema["description"].as_str()) {
            plain.insert("description".into(), shorten(description, DESCRIPTION_CHARS).into());
        }
        if let Some(kind) = plain.get_mut("type").filter(|kind| kind.is_string() && schema["nullable"] == true) {
            *kind = json!([kind, "null"]);
        }
        self.nodes += 1;
        self.bytes += byte_size(&plain);
        let is_recursive = self.above.iter().any(|outer| std::ptr::eq(*outer, schema));
        if self.above.len() < DEEPEST && self.nodes < MOST_NODES && !is_recursive {
            self.above.push(schema);
            self.add_parts(schema, &mut plain);
            self.above.pop();
        }
        plain.into()
    }

    fn add_parts(&mut self, schema: &'d Value, plain: &mut Object) {
        if let Some(items) = schema.get("items") {
            plain.insert("items".into(), self.inline(items));
        }
        // `oneOf` becomes `anyOf`, because whether only one option matches may depend on keywords that are left out.
        if let Some(options) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
            plain.insert("anyOf".into(), options.iter().map(|option| self.inline(option)).collect());
        }
        let mut properties = Object::new();
        let mut required = IndexSet::new();
        for part in items(&schema["allOf"]) {
            let Value::Object(mut part) = self.inline(part) else { continue };
            if let Some(Value::Object(members)) = part.shift_remove("properties") {
                for (name, member) in members {
                    merge(&mut properties, name, member);
                }
            }
            required.extend(names(&part.shift_remove("required").unwrap_or_default()));
            for (key, value) in part {
                plain.entry(key).or_insert(value);
            }
        }
        required.extend(names(&schema["required"]));
        self.bytes += byte_size(&schema["required"]);
        if let Some(members) = schema["properties"].as_object() {
            self.bytes += members.keys().map(String::len).sum::<usize>();
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if resolved(self.document, property)["readOnly"] == true || property["readOnly"] == true {
                required.shift_remove(name);
            } else {
                merge(&mut properties, name.clone(), self.inline(property));
            }
        }
        if !properties.is_empty() {
            plain.insert("properties".into(), properties.into());
        }
        if !required.is_empty() {
            plain.insert("required".into(), required.into_iter().collect());
        }
    }
}

fn names(list: &Value) -> Vec<String> {
    items(list).filter_map(Value::as_str).map(String::from).collect()
}

/// Several parts of an `allOf` may each say something of one property.
fn merge(properties: &mut Object, name: String, more: Value) {
    if let (Value::Object(known), Value::Object(more)) = (properties.entry(name).or_insert(json!({})), more) {
        known.extend(more);
    }
}
