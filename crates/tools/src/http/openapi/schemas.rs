//! OpenAPI's schemas as plain JSON Schemas that stand alone.
//!
//! A copy may allow more than the original, since the API checks its own requests. It must never allow less.

use indexmap::IndexSet;
use serde_json::{Value, json};
use synapse_base::json::{self, Object, byte_size, inner_schemas, items, names_type};
use synapse_base::words::shorten;

use super::document::{members, target};
use super::operation::DESCRIPTION_CHARS;

/// What the schemas of one tool's arguments may come to. A model reads them at every turn.
pub(super) const SCHEMA_BYTES: usize = 40 * 1024;
/// These are tried in turn, until a tool's schemas fit.
pub(super) const DETAILS: [Detail; 8] = [
    Detail { levels: 8, described: 8 },
    Detail { levels: 8, described: 1 },
    Detail { levels: 4, described: 1 },
    Detail { levels: 3, described: 1 },
    Detail { levels: 2, described: 1 },
    Detail { levels: 1, described: 1 },
    Detail { levels: 1, described: 0 },
    Detail { levels: 0, described: 0 },
];
/// How many schemas may enclose one, and how many of those may show as such in the copy.
const MOST_ABOVE: usize = 64;
const MOST_NESTED: usize = 14;
/// Visiting a schema counts as this much, so that the limit in bytes bounds the work too.
const VISIT_BYTES: usize = 4;
const INNER_DESCRIPTION_CHARS: usize = 200;
const LONGEST_VALUE: usize = 200;
const MOST_CHOICES: usize = 500;
const TYPES: &[&str] = &["array", "boolean", "integer", "null", "number", "object", "string"];

/// How much of a schema is copied. An argument is at level 1, its members are at level 2, and so on.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// An object at this level has no members in the copy.
    levels: usize,
    /// The last level that has descriptions.
    described: usize,
}

/// Where in a copy a schema goes.
#[derive(Clone, Copy)]
struct Depth {
    level: usize,
    nested: usize,
}

/// Copies schemas, and replaces their references with what they refer to.
pub(super) struct Inliner<'d> {
    document: &'d Value,
    detail: Detail,
    keeps_xml: bool,
    /// The schemas that enclose the one that is being copied.
    above: Vec<&'d Value>,
    bytes: usize,
    /// A reference led nowhere.
    pub(super) lacks_a_part: bool,
}

impl<'d> Inliner<'d> {
    pub(super) fn new(document: &'d Value, detail: Detail) -> Self {
        Self { document, detail, keeps_xml: false, above: Vec::new(), bytes: 0, lacks_a_part: false }
    }

    /// From here on, the copies are not whole.
    pub(super) fn is_full(&self) -> bool {
        self.bytes > SCHEMA_BYTES
    }

    pub(super) fn argument(&mut self, schema: &'d Value) -> Value {
        self.whole(schema, 1, false)
    }

    pub(super) fn body(&mut self, schema: &'d Value, keeps_xml: bool) -> Value {
        self.whole(schema, 0, keeps_xml)
    }

    /// Gives `copy` the description of the parameter or the body that it is for.
    pub(super) fn describe(&self, copy: &mut Value, owner: &Value) {
        if let Some(description) = owner["description"].as_str().filter(|_| self.detail.described > 0) {
            copy["description"] = shorten(description, DESCRIPTION_CHARS).into();
        }
    }

    fn whole(&mut self, schema: &'d Value, level: usize, keeps_xml: bool) -> Value {
        self.keeps_xml = keeps_xml;
        let mut copy = self.copy(schema, Depth { level, nested: 0 }).into();
        settle(&mut copy);
        copy
    }

    /// Where a schema refers back to itself, the copy has only its own keywords.
    fn copy(&mut self, schema: &'d Value, depth: Depth) -> Object {
        let mut own = self.keywords(schema, depth.level);
        self.bytes += VISIT_BYTES + byte_size(&own);
        let is_recursive = self.above.iter().any(|outer| std::ptr::eq(*outer, schema));
        if self.is_full() || is_recursive || self.above.len() == MOST_ABOVE || schema["readOnly"] == true {
            return own;
        }
        self.above.push(schema);
        let referred = target(self.document, schema);
        self.lacks_a_part |= referred.is_some_and(Value::is_null);
        let mut copy = Object::new();
        for part in referred.into_iter().chain(items(&schema["allOf"])) {
            merge(&mut copy, self.copy(part, depth));
        }
        if depth.nested < MOST_NESTED {
            self.add_inner(schema, &mut own, Depth { nested: depth.nested + 1, ..depth });
        }
        self.above.pop();
        merge(&mut copy, own);
        if schema["nullable"] == true || schema["x-nullable"] == true {
            allow_null(&mut copy);
        }
        copy
    }

    fn add_inner(&mut self, schema: &'d Value, copy: &mut Object, depth: Depth) {
        if schema["items"].is_object() && schema["prefixItems"].is_null() {
            copy.insert("items".into(), self.copy(&schema["items"], depth).into());
        }
        // `oneOf` becomes `anyOf`, because whether only one option matches may depend on keywords that are left out.
        if let Some(options) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()).filter(|all| !all.is_empty()) {
            copy.insert("anyOf".into(), options.iter().map(|option| Value::from(self.copy(option, depth))).collect());
        }
        if depth.level >= self.detail.levels {
            return;
        }
        let depth = Depth { level: depth.level + 1, ..depth };
        let mut properties = Object::new();
        for (name, property) in members(&schema["properties"]) {
            self.bytes += name.len();
            if self.is_full() {
                return;
            }
            properties.insert(name.into(), self.copy(property, depth).into());
        }
        // An empty `properties` is left only to an object that can have no members.
        if !properties.is_empty() || (schema["additionalProperties"] == false && schema["patternProperties"].is_null())
        {
            copy.insert("properties".into(), properties.into());
        } else if schema["additionalProperties"].is_object() && schema["allOf"].is_null() {
            copy.insert("additionalProperties".into(), self.copy(&schema["additionalProperties"], depth).into());
        }
        let required: IndexSet<_> = items(&schema["required"]).filter_map(Value::as_str).collect();
        self.bytes += byte_size(&required);
        if !required.is_empty() {
            copy.insert("required".into(), json!(required));
        }
    }

    /// The keywords that hold no schema. One that is not written as JSON Schema says is left out.
    fn keywords(&self, schema: &Value, level: usize) -> Object {
        let is_small =
            |value: &Value| !value.is_array() && !value.is_object() && json::text(value).len() <= LONGEST_VALUE;
        let is_a_type = |name: &Value| TYPES.contains(&json::text(name));
        let are_all = |list: &Value, most, test: &dyn Fn(&Value) -> bool| {
            list.as_array().is_some_and(|list| (1..=most).contains(&list.len()) && list.iter().all(test))
        };
        let mut kept = Object::new();
        for (keyword, value) in members(schema) {
            let is_kept = match keyword {
                "type" => is_a_type(value) || are_all(value, TYPES.len(), &is_a_type),
                "enum" => self.detail.described > 0 && are_all(value, MOST_CHOICES, &is_small),
                "const" | "default" => is_small(value),
                "format" => value.is_string() && is_small(value),
                "contentMediaType" => value.is_string() && is_small(value) && schema["contentEncoding"].is_null(),
                "minimum" | "maximum" => value.is_number(),
                "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
                "readOnly" => *value == true,
                "xml" => self.keeps_xml && value.as_object().is_some_and(|xml| xml.values().all(is_small)),
                _ => false,
            };
            if is_kept {
                kept.insert(keyword.into(), value.clone());
            }
        }
        if schema["type"] == "file" {
            kept.extend([("type".into(), "string".into()), ("format".into(), "binary".into())]);
        }
        if let Some(description) = schema["description"].as_str().filter(|_| level <= self.detail.described) {
            kept.insert("description".into(), shorten(description, INNER_DESCRIPTION_CHARS).into());
        }
        kept
    }
}

/// Adds what one more part of an `allOf` says. Where two parts differ, the later counts.
fn merge(copy: &mut Object, part: Object) {
    for (keyword, more) in part {
        match (keyword.as_str(), copy.get_mut(&keyword), more) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, member) in more {
                    if let (Value::Object(known), Value::Object(more)) =
                        (known.entry(name).or_insert(json!({})), member)
                    {
                        merge(known, more);
                    }
                }
            }
            ("required", Some(known), more) => {
                let names: IndexSet<_> = items(known).chain(items(&more)).map(json::text).collect();
                *known = json!(names);
            }
            (_, _, more) => _ = copy.insert(keyword, more),
        }
    }
}

fn allow_null(copy: &mut Object) {
    if let Some(kind) = copy.get_mut("type").filter(|kind| kind.is_string()) {
        *kind = json!([kind]);
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        if let Some(Value::Array(allowed)) = copy.get_mut(keyword)
            && !allowed.contains(&null)
        {
            allowed.push(null);
        }
    }
}

/// Does what must wait until all parts are merged: it takes out the members that only a reply has, and keywords that
/// contradict each other.
fn settle(copy: &mut Value) {
    let choices_fit = copy["type"].is_null() || items(&copy["enum"]).any(|choice| has_the_type_of(copy, choice));
    let is_read_only = |(_, member): &(&str, &Value)| member["readOnly"] == true;
    let read_only: IndexSet<String> =
        members(&copy["properties"]).filter(is_read_only).map(|(name, _)| name.into()).collect();
    let Value::Object(copy) = copy else { return };
    copy.shift_remove("readOnly");
    if !choices_fit {
        copy.shift_remove("enum");
    }
    if let Some(Value::Object(properties)) = copy.get_mut("properties") {
        properties.retain(|name, _| !read_only.contains(name));
    }
    if let Some(Value::Array(required)) = copy.get_mut("required") {
        required.retain(|name| !read_only.contains(json::text(name)));
    }
    inner_schemas(copy).for_each(settle);
}

fn has_the_type_of(schema: &Value, value: &Value) -> bool {
    match value {
        Value::String(_) => may_be(schema, "string"),
        Value::Number(_) => may_be(schema, "number") || may_be(schema, "integer"),
        Value::Bool(_) => may_be(schema, "boolean"),
        _ => false,
    }
}

/// Whether a copy, or one of its options, says that it takes this type.
pub(super) fn may_be(schema: &Value, kind: &str) -> bool {
    let is_implied = match kind {
        "object" => schema["properties"].is_object() || schema["additionalProperties"].is_object(),
        "array" => schema["items"].is_object(),
        _ => false,
    };
    match &schema["type"] {
        Value::Null => is_implied || items(&schema["anyOf"]).any(|option| may_be(option, kind)),
        stated => names_type(stated, kind),
    }
}

/// Whether a copy rules out lists and objects.
pub(super) fn is_scalar(schema: &Value) -> bool {
    !schema["type"].is_null() && !may_be(schema, "array") && !may_be(schema, "object")
}
