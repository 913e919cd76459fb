//! The OpenAPI document, made from the catalog and from the same tables that the routes are served from.

use axum::http::Method;
use serde_json::{Value, json};
use synapse_base::Code;
use synapse_operations::{Operations, Signature};

use crate::{OPERATIONS_PATH, memory_api, rest};

/// What is said of a route.
#[derive(Clone, Copy)]
pub(crate) enum Described {
    /// It takes this operation's arguments, less those in its path.
    Like(&'static str, &'static [&'static str]),
    /// A summary, and its body's fields as `name:type`, with `*` after those that are required.
    Own(&'static str, &'static str),
}

fn body_of(fields: &str) -> Value {
    let mut schema = json!({"type": "object", "properties": {}, "required": []});
    for (name, kinds) in fields.split_whitespace().filter_map(|field| field.split_once(':')) {
        let (bare, kinds) = (name.trim_end_matches('*'), Vec::from_iter(kinds.split('|')));
        schema["properties"][bare] = json!({"type": if let [only] = kinds[..] { json!(only) } else { json!(kinds) }});
        schema["required"]
            .as_array_mut()
            .into_iter()
            .for_each(|required| required.extend((bare != name).then(|| bare.into())));
    }
    schema
}

fn without(signature: &Signature, names: &[&str]) -> Value {
    let mut schema = json!(signature.input_schema);
    schema["properties"]
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.retain(|name, _| !names.contains(&name.as_str())));
    schema
        .get_mut("required")
        .and_then(Value::as_array_mut)
        .into_iter()
        .for_each(|all| all.retain(|name| names.iter().all(|gone| name != gone)));
    schema
}

fn in_json(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

/// `refusal` names the shape of its errors.
fn route(method: &Method, path: &str, summary: &str, (arguments, content): (Value, Value), refusal: &str) -> Value {
    let in_path = path.split('{').skip(1).filter_map(|part| part.split('}').next());
    let mut parameters: Vec<_> = in_path
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
        .collect();
    let refused = json!({"description": "A refusal, whose message names the cause and the next step.", "content": in_json(json!({"$ref": format!("#/components/schemas/{refusal}")}))});
    let mut route = json!({"summary": summary, "responses": {"200": {"description": "The result.", "content": content}, "default": refused}});
    if [Method::GET, Method::DELETE].contains(method) {
        let each = arguments["properties"].as_object().into_iter().flatten();
        parameters.extend(each.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})));
    } else {
        route["requestBody"] = json!({"required": true, "content": in_json(arguments)});
    }
    route["parameters"] = parameters.into();
    route
}

fn refusals() -> Value {
    let (code, text) = (
        json!({"type": "string", "enum": Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>()}),
        json!({"type": "string"}),
    );
    let object = |properties: Value| json!({"type": "object", "required": properties.as_object().map(|all| all.keys().collect::<Vec<_>>()), "properties": properties});
    json!({
        "Refusal": object(json!({"error": object(json!({"code": code, "message": text}))})),
        "RestRefusal": object(json!({"detail": text, "code": code})),
        "MemoryRefusal": object(json!({"error": code, "message": text, "detail": object(json!({"code": code, "message": text, "fix": text}))})),
    })
}

pub fn openapi(operations: &Operations) -> Value {
    let named = |name: &str| {
        operations.reference().find(|entry| entry.signature.name == name).expect("a route names an operation").signature
    };
    let mut paths = json!({});
    let mut add = |method: &Method, path: &str, tag: &str, mut route: Value| {
        route["tags"] = json!([tag]);
        paths[path][method.as_str().to_lowercase()] = route;
    };
    for entry in operations.reference() {
        let (Signature { name, description, output_schema, .. }, path) =
            (entry.signature, format!("{OPERATIONS_PATH}/{}", entry.signature.name));
        let mut described = route(
            &Method::POST,
            &path,
            description,
            (without(entry.signature, &[]), in_json(json!(output_schema))),
            "Refusal",
        );
        (described["operationId"], described["description"]) =
            (name.as_str().into(), format!("It needs the role {}.", entry.role).into());
        add(&Method::POST, &path, "Operations", described);
    }
    for (method, path, described, _) in rest::endpoints() {
        let (summary, arguments) = match described {
            Described::Like(operation, in_path) => (&*named(operation).description, without(named(operation), in_path)),
            Described::Own(summary, fields) => (summary, body_of(fields)),
        };
        let is_a_stream = path.ends_with("/stream") || path.ends_with("/approve");
        let content =
            if is_a_stream { json!({"text/event-stream": {}}) } else { in_json(json!({"type": ["object", "array"]})) };
        add(&method, path, "REST", route(&method, path, summary, (arguments, content), "RestRefusal"));
    }
    for (method, path, operation) in memory_api::ENDPOINTS {
        let (signature, in_path) = (named(operation), Vec::from_iter(path.split(['{', '}']).skip(1).step_by(2)));
        let shapes = (without(signature, &in_path), in_json(json!(signature.output_schema)));
        add(method, path, "Memory", route(method, path, &signature.description, shapes, "MemoryRefusal"));
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Synapse", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": operations.public_url()}],
        "security": [{"key": []}],
        "paths": paths,
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}, "schemas": refusals()},
    })
}
