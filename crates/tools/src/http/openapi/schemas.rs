//! OpenAPI's schemas as plain JSON Schemas that stand alone.

use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::limits::TOOL_BYTES;
use synapse_base::words::shorten;

/// Past these, and where a schema refers back to itself, any value is allowed.
const DEEPEST: usize = 8;
const MOST_NODES: usize = 300;
const DESCRIPTION_CHARS: usize = 200;
/// What means the same in every version of OpenAPI and of JSON Schema. The API itself checks the rest.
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

/// What `value` refers to within the document, or else itself. Null if that is not there.
pub(super) fn resolved<'d>(document: &'d Value, value: &'d Value) -> &'d Value {
    let follow = |value: &&'d Value| {
        let pointer = percent_encoding::percent_decode_str(value["$ref"].as_str()?).decode_utf8_lossy();
        Some(pointer.strip_prefix('#').and_then(|pointer| document.pointer(pointer)).unwrap_or(&Value::Null))
    };
    std::iter::successors(Some(value), follow).take(DEEPEST).last().unwrap_or(value)
}

pub(super) struct Inliner<'d> {
    document: &'d Value,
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
        (self.nodes, self.bytes) = (self.nodes + 1, self.bytes + synapse_base::json::byte_size(&plain));
        if self.above.len() < DEEPEST
            && self.nodes < MOST_NODES
            && !self.above.iter().any(|outer| std::ptr::eq(*outer, schema))
        {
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
        // Whether just one fits may hang on keywords that are left out here.
        if let Some(options) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
            plain.insert("anyOf".into(), options.iter().map(|option| self.inline(option)).collect());
        }
        let (mut properties, mut required) = (Object::new(), indexmap::IndexSet::new());
        for part in schema["allOf"].as_array().into_iter().flatten() {
            let Value::Object(mut part) = self.inline(part) else { continue };
            if let Some(Value::Object(members)) = part.shift_remove("properties") {
                members.into_iter().for_each(|(name, member)| merge(&mut properties, name, member));
            }
            required.extend(names(&part.shift_remove("required").unwrap_or_default()));
            part.into_iter().for_each(|(key, value)| _ = plain.entry(key).or_insert(value));
        }
        required.extend(names(&schema["required"]));
        self.bytes += synapse_base::json::byte_size(&schema["required"])
            + schema["properties"].as_object().map_or(0, |members| members.keys().map(String::len).sum());
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if resolved(self.document, property)["readOnly"] == true || property["readOnly"] == true {
                required.shift_remove(name);
            } else {
                merge(&mut properties, name.clone(), self.inline(property));
            }
        }
        plain.extend((!properties.is_empty()).then(|| ("properties".into(), properties.into())));
        plain.extend((!required.is_empty()).then(|| ("required".into(), required.into_iter().collect())));
    }
}

fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}

/// Several parts of an `allOf` may each say something of one property.
fn merge(properties: &mut Object, name: String, more: Value) {
    if let (Value::Object(known), Value::Object(more)) = (properties.entry(name).or_insert(json!({})), more) {
        known.extend(more);
    }
}
