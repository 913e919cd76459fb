//! Lays plain data out as XML, by the `xml` keywords that OpenAPI puts in a schema.
//!
//! The result has the form that [`xml::write`](super::xml::write) takes.

use serde_json::{Value, json};
use synapse_base::json::{Object, inner_schemas, items};

/// `schema` names the root element.
pub(super) fn document(value: &Value, schema: &Value) -> Value {
    let (name, content) = element("", value, schema);
    json!({name: content})
}

/// Returns the name and the content of the element for `value`. A list that is not wrapped gives an element an item.
fn element(usual_name: &str, value: &Value, schema: &Value) -> (String, Value) {
    let xml = &schema["xml"];
    let mut members = Object::from_iter(namespace(xml));
    match value {
        Value::Array(list) => {
            let is_wrapped = xml["wrapped"] == true;
            let usual_name = xml["name"].as_str().filter(|_| is_wrapped).unwrap_or(usual_name);
            let name = name_of(usual_name, &schema["items"]["xml"]);
            let elements = list.iter().map(|item| element(usual_name, item, &schema["items"]).1).collect();
            if !is_wrapped {
                return (name, elements);
            }
            members.insert(name, elements);
        }
        Value::Object(given) => add_members(&mut members, given, schema),
        scalar if members.is_empty() || scalar.is_null() => return (name_of(usual_name, xml), scalar.clone()),
        scalar => _ = members.insert("#text".into(), scalar.clone()),
    }
    (name_of(usual_name, xml), members.into())
}

/// The order of elements matters to many readers of XML, so it is the schema's.
fn add_members(members: &mut Object, given: &Object, schema: &Value) {
    let options = std::iter::once(schema).chain(items(&schema["anyOf"]));
    let described = options.filter_map(|option| option["properties"].as_object()).flatten();
    let mut left: indexmap::IndexMap<_, _> = given.iter().collect();
    for (name, property) in described {
        let Some(value) = left.shift_remove(name) else { continue };
        let xml = &property["xml"];
        if xml["attribute"] == true {
            members.extend(namespace(xml).filter(|_| xml["prefix"].is_string()));
            members.insert(format!("@{}", name_of(name, xml)), value.clone());
        } else {
            members.extend([element(name, value, property)]);
        }
    }
    members.extend(left.into_iter().map(|(name, value)| (name.clone(), value.clone())));
}

fn name_of(usual_name: &str, xml: &Value) -> String {
    let name = xml["name"].as_str().unwrap_or(usual_name);
    xml["prefix"].as_str().map_or_else(|| name.into(), |prefix| format!("{prefix}:{name}"))
}

/// The attribute that declares the namespace, if there is one.
fn namespace(xml: &Value) -> Option<(String, Value)> {
    let attribute = xml["prefix"].as_str().map_or_else(|| "@xmlns".into(), |prefix| format!("@xmlns:{prefix}"));
    Some((attribute, xml["namespace"].as_str()?.into()))
}

/// A model need not know how a value is laid out.
pub(super) fn remove_keywords(schema: &mut Object) {
    schema.shift_remove("xml");
    inner_schemas(schema).filter_map(Value::as_object_mut).for_each(remove_keywords);
}
