//! Each type of body that a document can ask for, as it is sent.

use serde_json::{Value, json};

use super::{Shop, taking};
use crate::support::assert_says;

const FORM: &str = "application/x-www-form-urlencoded";

fn decoded(form: &str) -> Vec<String> {
    url::form_urlencoded::parse(form.as_bytes()).map(|(name, value)| format!("{name}={value}")).collect()
}

#[tokio::test]
async fn a_body_is_sent_in_its_type() {
    let shop = Shop::open().await;
    let object = json!({"properties": {"a": {"type": "string"}}});
    let binary = json!({"type": "string", "format": "binary"});
    let whole = |body: Value| json!({"request_body": body});
    let vendors = "application/vnd.api+json";
    for (offered, schema, arguments, content_type, sent) in [
        (vendors, &object, json!({"a": "b"}), vendors, r#"{"a":"b"}"#),
        ("*/*", &object, json!({"a": "b"}), "application/json", r#"{"a":"b"}"#),
        ("application/json", &json!({"type": "array"}), whole(json!([1])), "application/json", "[1]"),
        ("application/json", &json!({"type": "string"}), whole(json!("a")), "application/json", r#""a""#),
        ("application/x-ndjson", &object, whole(json!([{}, {}])), "application/x-ndjson", "{}\n{}\n"),
        ("text/plain", &json!({}), whole(json!("<a> & b")), "text/plain", "<a> & b"),
        ("text/csv", &json!({"type": "array"}), whole(json!([[1, "a,b"]])), "text/csv", "1,\"a,b\"\r\n"),
        ("application/yaml", &object, whole(json!("a: b")), "application/yaml", "a: b"),
        ("application/xml", &json!({"type": "string"}), whole(json!("<a/>")), "application/xml", "<a/>"),
        ("application/sdp", &json!({"type": "string"}), whole(json!("v=0")), "application/sdp", "v=0"),
        ("*/*", &binary, whole(json!({"content_base64": "UE5H"})), "application/octet-stream", "PNG"),
        ("image/*", &binary, json!({"request_body": "GIF", "content_type": "image/gif"}), "image/gif", "GIF"),
    ] {
        let request = shop.send("post", "/", taking(offered, json!({"schema": schema})), arguments).await;
        assert_eq!((request.header("content-type"), &*request.body), (content_type, sent));
    }
}

#[tokio::test]
async fn an_operation_without_a_body_sends_none() {
    let shop = Shop::open().await;
    let request = shop.send("post", "/cancel", json!({}), json!({})).await;
    assert_eq!([request.header("content-type"), request.header("content-length"), &request.body], ["", "0", ""]);

    let closed = taking(FORM, json!({"schema": {"type": "object", "properties": {}, "additionalProperties": false}}));
    for method in ["get", "delete"] {
        assert_eq!(shop.send(method, "/", closed.clone(), json!({})).await.body, "");
    }
    let (_, bundle) = shop.server.operation(&shop.server.key, "export_bundle", json!({})).await;
    let bundle = json!({"synapse_export": true, "custom_tools": bundle["custom_tools"]});
    assert_eq!(shop.server.operation(&shop.server.key, "import_bundle", json!({"bundle": bundle})).await.0, 200);
    assert!(shop.tools().await.iter().all(|tool| tool["version"] == 1));
}

#[tokio::test]
async fn deep_objects_are_numbered_in_a_form_and_in_the_query() {
    let shop = Shop::open().await;
    let deep = json!({"style": "deepObject", "explode": true});
    let lines = json!({"anyOf": [{"type": "array", "items": {"type": "object"}}, {"type": "string", "enum": [""]}]});
    let form =
        json!({"schema": {"properties": {"lines": lines, "live": {"type": "boolean"}}}, "encoding": {"lines": deep}});
    let mut operation = taking(FORM, form);
    operation["parameters"] =
        json!([{"name": "expand", "in": "query", "style": "deepObject", "schema": {"type": "array"}}]);
    let arguments = json!({"expand": ["a"], "lines": [{"price": {"tax": ["x"]}}, {"n": 2}], "live": true});
    let request = shop.send("post", "/", operation, arguments).await;
    assert_eq!(request.parameter("expand[0]").unwrap(), "a");
    assert_eq!(decoded(&request.body), ["lines[0][price][tax][0]=x", "lines[1][n]=2", "live=true"]);
}

#[tokio::test]
async fn multipart_has_files_and_parts_of_the_stated_types() {
    let shop = Shop::open().await;
    let file = json!({"type": "string", "format": "binary"});
    let fields = json!({
        "scans": {"anyOf": [file, {"type": "array", "items": file}]},
        "logo": {"contentMediaType": "image/png"},
        "offer": {"type": "string"},
        "meta": {"type": "object"},
        "n": {"type": "integer"},
    });
    let media = json!({"schema": {"properties": fields}, "encoding": {"offer": {"contentType": "application/sdp"}}});
    let scan = json!({"filename": "a.pdf", "content_type": "application/pdf", "content_base64": "UERG"});
    let arguments =
        json!({"scans": [scan, "text"], "logo": {"content": "PNG"}, "offer": "v=0", "meta": {"a": 1}, "n": 2});
    let request = shop.send("post", "/", taking("multipart/form-data", media), arguments).await;
    let expected = json!([
        ["scans", "a.pdf", "application/pdf", "PDF"],
        ["scans", "scans", "application/octet-stream", "text"],
        ["logo", "logo", "image/png", "PNG"],
        ["offer", null, "application/sdp", "v=0"],
        ["meta", null, "application/json", "{\"a\":1}"],
        ["n", null, null, "2"],
    ]);
    assert_eq!(request.parts().await, expected);
}

#[tokio::test]
async fn swaggers_form_fields_are_a_form_or_with_a_file_multipart() {
    let shop = Shop::open().await;
    let tags = json!({"name": "tags", "in": "formData", "type": "array", "items": {"type": "string"}});
    let request = shop.send("post", "/", json!({"parameters": [tags]}), json!({"tags": ["a", "b"]})).await;
    assert_eq!((request.header("content-type"), &*request.body), (FORM, "tags=a%2Cb"));

    let operation =
        json!({"parameters": [tags, {"name": "photo", "in": "formData", "type": "file", "required": true}]});
    let arguments = json!({"tags": ["a", "b"], "photo": {"filename": "a.txt", "content": "Hi"}});
    let parts = shop.send("post", "/", operation, arguments).await.parts().await;
    assert_eq!(parts, json!([["tags", null, null, "a,b"], ["photo", "a.txt", "application/octet-stream", "Hi"]]));
}

#[tokio::test]
async fn xml_is_laid_out_as_the_schema_says() {
    let shop = Shop::open().await;
    let pet = json!({"xml": {"prefix": "p", "namespace": "urn:pets"}, "properties": {
        "id": {"type": "integer", "xml": {"attribute": true}},
        "name": {"type": "string", "xml": {"name": "Name"}},
        "toys": {"type": "array", "xml": {"wrapped": true}, "items": {"xml": {"name": "toy"}, "properties": {"n": {"xml": {"attribute": true}}}}},
        "tags": {"type": "array", "items": {"type": "string"}},
    }});
    let operation = taking("application/xml", json!({"schema": {"$ref": "#/components/schemas/Pet"}}));
    shop.import(json!({"/": {"post": operation}}), json!({"schemas": {"Pet": pet}})).await;
    let pet = json!({"tags": ["a", "b"], "toys": [{"n": 1}], "name": "Salt & Pepper", "id": 7});
    let sent = r#"<p:Pet xmlns:p="urn:pets" id="7"><Name>Salt &amp; Pepper</Name><toys><toy n="1"></toy></toys><tags>a</tags><tags>b</tags></p:Pet>"#;
    assert_says(shop.call("post", json!({"request_body": pet})).await.body, sent);
}

#[tokio::test]
async fn a_schema_takes_all_that_the_document_allows() {
    let shop = Shop::open().await;
    let named = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let schemas = json!({
        "Base": {"properties": {"id": {"type": "string", "readOnly": true}, "parent": named("Item")}},
        "Colour": {"type": "string", "enum": ["red"]},
        "Loop": named("Loop"),
        "Item": {"allOf": [named("Base"), {"required": ["id", "size"], "properties": {
            "size": {"type": "int", "required": true, "minimum": "1", "exclusiveMinimum": true},
            "colour": {"allOf": [named("Colour")], "nullable": true},
            "either": {"oneOf": [{"type": "string"}, {"type": "string", "pattern": "(?<"}], "nullable": true},
            "code": {"type": "string", "enum": [1, 2]},
            "any": named("Loop"),
        }}]},
    });
    let operation = taking("application/json", json!({"schema": named("Item")}));
    shop.import(json!({"/": {"post": operation}}), json!({"schemas": schemas})).await;
    let item = json!({"size": 1, "colour": null, "either": null, "code": "1", "any": [], "parent": {"size": 2}});
    assert_eq!(shop.call("post", item.clone()).await.body, item.to_string());
    let schema = &shop.tools().await[0]["input_schema"];
    assert_eq!((&schema["required"], &schema["properties"]["id"]), (&json!(["size"]), &Value::Null));
    assert_says(shop.failure("post", json!({"size": 1, "colour": "blue"})).await, "/colour");
}

#[tokio::test]
async fn a_vast_schema_loses_depth_and_keeps_every_argument() {
    let shop = Shop::open().await;
    let level = |number: usize| {
        let next = json!({"$ref": format!("#/components/schemas/{}", number + 1)});
        let properties: Value = (0..40).map(|member| (format!("member_{member}"), next.clone())).collect();
        (number.to_string(), json!({"type": "object", "description": "Long. ".repeat(99), "properties": properties}))
    };
    let schemas: Value = (0..30).map(level).chain([("30".into(), json!({}))]).collect();
    let operation = taking("application/json", json!({"schema": {"$ref": "#/components/schemas/0"}}));
    shop.import(json!({"/": {"post": operation}}), json!({"schemas": schemas})).await;
    assert_eq!(shop.tools().await[0]["input_schema"]["properties"]["member_39"]["type"], "object");
    let deep = json!({"member_39": {"member_1": {"member_2": {}}}});
    assert_eq!(shop.call("post", deep.clone()).await.body, deep.to_string());
}
