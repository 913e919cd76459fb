//! Tools from an OpenAPI document.

mod bodies;
mod parameters;
mod security;
mod whole;

use serde_json::{Value, json};

use crate::support::{Mcp, Output, Provider, Server, assert_says};
use crate::tools::site::{Received, Site, call_once, output, server_for_sites};

/// A server, and the site of the API that is imported into it.
struct Shop {
    site: Site,
    server: Server,
    mcp: Mcp,
}

impl Shop {
    async fn open() -> Self {
        Self::on(server_for_sites().await).await
    }

    async fn on(server: Server) -> Self {
        Self { site: Site::start().await, mcp: server.mcp().await, server }
    }

    async fn import(&self, paths: Value, components: Value) -> Value {
        let mut spec = document(&self.site, paths);
        spec["components"] = components;
        self.mcp.call("import_openapi", json!({"spec_text": spec})).await
    }

    async fn tools(&self) -> Vec<Value> {
        self.mcp.call("list_tools", json!({})).await["tools"].as_array().unwrap().clone()
    }

    async fn call(&self, tool: &str, arguments: Value) -> Received {
        output(&call_once(&self.mcp, tool, arguments).await);
        self.site.only_request()
    }

    /// The error of a call that must send nothing.
    async fn failure(&self, tool: &str, arguments: Value) -> Value {
        let run = call_once(&self.mcp, tool, arguments).await;
        assert!(self.site.take().is_empty());
        run["error"]["message"].clone()
    }

    /// Imports one operation under a new name, and calls it.
    async fn send(&self, method: &str, path: &str, mut operation: Value, arguments: Value) -> Received {
        let name = synapse_base::ids::new_id("tool");
        operation["operationId"] = json!(name);
        self.import(json!({path: {method: operation}}), json!({})).await;
        self.call(&name, arguments).await
    }
}

/// An operation with a body of one type.
fn taking(content_type: &str, media: Value) -> Value {
    json!({"requestBody": {"content": {content_type: media}}})
}

const DESK: &str = "
openapi: 3.0.3
info: {title: Help Desk}
servers: [{url: /v1}]
security: [{key: []}]
paths:
  /clients/{id}/notes:
    parameters: [{$ref: '#/components/parameters/id'}]
    post:
      operationId: addNote
      tags: [notes]
      parameters:
        - {name: notify, in: query, schema: {type: boolean}}
        - {name: cc, in: query, explode: false, schema: {type: array}}
        - {name: on, in: query, style: deepObject, schema: {type: object}}
        - {name: X-Team, in: header, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              allOf: [{$ref: '#/components/schemas/Note'}, {properties: {due: {type: string, nullable: true}}}]
      responses: {200: {description: OK}}
    get: {summary: List notes., responses: {200: {description: OK}}}
  /files:
    post: {requestBody: {content: {multipart/related: {}}}}
components:
  securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}
  parameters: {id: {name: id, in: path, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}}
  schemas:
    Note:
      type: object
      required: [number, text]
      properties: {number: {type: integer, readOnly: true}, text: {type: string}, parent: {$ref: '#/components/schemas/Note'}}
";

#[tokio::test]
async fn each_operation_becomes_a_tool_that_puts_its_arguments_where_the_document_says() {
    let site = Provider::start().await;
    let server = Server::start_with(&[], &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")]).await;
    let mcp = server.mcp().await;
    assert_says(
        mcp.refused("import_openapi", json!({"spec_text": DESK}), "invalid_arguments").await,
        "https://api.example.com/v1",
    );
    let saved_on_windows = format!("\u{feff}{}", DESK.replace('\n', "\r\n"));
    let imported = mcp
        .call("import_openapi", json!({"spec_text": saved_on_windows, "base_url": format!("{}/v1/", site.url)}))
        .await;
    assert_eq!(imported["tools"], json!(["get_clients_id_notes", "addNote"]));
    assert_says(&imported["warnings"][0], "POST `/files` was left out");
    assert_says(&imported["warnings"][1], "synapse variables set HELP_DESK_KEY --host 127.0.0.1");
    Output::of(&mut server.command(&["variables", "set", "HELP_DESK_KEY", "--host", "127.0.0.1"]), "a-key");

    let arguments = json!({"id": 7, "notify": true, "cc": [1, 2], "on": {"day": "mon"}, "X-Team": "blue", "text": "Hello", "due": null});
    mcp.create("Flow", json!([{"id": "s", "type": "tool", "forced_tool": "addNote", "tool_arguments": arguments}]))
        .await;
    mcp.start("Flow").await;
    let sent = site.next().await;
    assert_eq!(
        (sent.path.as_str(), &sent.body),
        ("/v1/clients/7/notes?notify=true&cc=1%2C2&on%5Bday%5D=mon", &json!({"text": "Hello", "due": null}))
    );
    assert_eq!([&sent.headers["x-key"], &sent.headers["x-team"]], ["a-key", "blue"]);
}

#[tokio::test]
async fn swagger_is_read_too_and_what_is_no_document_is_refused() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let body = json!({"name": "ids", "in": "body", "schema": {"type": "array"}});
    let swagger = json!({"swagger": "2.0", "host": "api.test", "basePath": "/v2", "paths": {"/tags": {"put": {"parameters": [body]}}}});
    mcp.call("import_openapi", json!({"spec_text": swagger, "name_prefix": "old"})).await;
    let tool = &mcp.call("list_tools", json!({})).await["tools"][0];
    assert_eq!(
        (&tool["name"], &tool["url"], &tool["body"]),
        (&json!("old_put_tags"), &json!("https://api.test/v2/tags"), &json!("{{request_body}}"))
    );

    let bomb = (1..12).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))
    });
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1_000_000), vec!["*a"; 100_000].join(","));
    for (spec_text, tags, words) in [
        ("https://api.test/openapi.json", "notes", "not its address"),
        ("{\"paths\":", "notes", "neither JSON nor YAML"),
        (&bomb, "notes", "neither"),
        (&wide, "notes", "past the limit of 16 MiB"),
        (DESK, "nots", "among: `notes`"),
    ] {
        let arguments = json!({"spec_text": spec_text, "base_url": "https://api.test", "tags": [tags]});
        assert_says(mcp.refused("import_openapi", arguments, "invalid_arguments").await, words);
    }
}

fn document(site: &Site, paths: Value) -> Value {
    json!({"openapi": "3.1.0", "info": {"title": "Shop"}, "servers": [{"url": site.url}], "paths": paths})
}

#[tokio::test]
async fn an_operation_goes_to_its_own_server() {
    let main = Site::start().await;
    let other = Site::start().await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let paths = json!({
        "/files": {
            "servers": [{"url": format!("{}/{{version}}", other.url), "variables": {"version": {"default": "v2"}}}],
            "delete": {"operationId": "remove"},
            "get": {"operationId": "list", "servers": [{"url": "/v3"}]},
            "head": {},
        },
        "/same": {"servers": [{"url": main.url}], "get": {"operationId": "same"}},
    });
    let spec = document(&main, paths);
    let imported = mcp.call("import_openapi", json!({"spec_text": spec})).await;
    call_once(&mcp, "remove", json!({})).await;
    assert_eq!(other.only_request().path, "/v2/files");
    call_once(&mcp, "list", json!({})).await;
    assert_eq!(main.only_request().path, "/v3/files");
    assert_says(&imported["warnings"], "HEAD `/files` was left out");

    let staging = Site::start().await;
    let imported =
        mcp.call("import_openapi", json!({"spec_text": spec, "base_url": staging.url, "name_prefix": "test"})).await;
    assert_eq!(imported["tools"], json!(["test_list", "test_same"]));
    assert_says(&imported["warnings"][0], "DELETE `/files` was left out. It is on a server of its own");
    call_once(&mcp, "test_same", json!({})).await;
    assert_eq!(staging.only_request().path, "/same");
}

/// The values and their spellings are those of "Style Examples" in the OpenAPI 3.1 specification.
#[tokio::test]
async fn parameters_are_written_in_their_style() {
    let site = Site::start().await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let list = json!(["blue", "black", "brown"]);
    let object = json!({"R": 100, "G": 200, "B": 150});
    let as_json = json!({"application/json": {"schema": {"type": "object"}}});
    for (mut parameter, value, sent) in [
        (json!({"in": "path", "schema": {"type": "array"}}), &list, "/blue,black,brown"),
        (json!({"in": "path", "schema": {"type": "array"}}), &json!(["a,b", "c/d"]), "/a%2Cb,c%2Fd"),
        (json!({"in": "path", "schema": {"type": "object"}}), &object, "/R,100,G,200,B,150"),
        (json!({"in": "path", "explode": true, "schema": {"type": "object"}}), &object, "/R=100,G=200,B=150"),
        (json!({"in": "path", "style": "matrix", "schema": {"type": "array"}}), &list, "/;color=blue,black,brown"),
        (json!({"in": "path", "style": "label", "schema": {"type": "string"}}), &json!("blue"), "/.blue"),
        (json!({"in": "path", "style": "matrix", "explode": true}), &list, "/;color=blue;color=black;color=brown"),
        (json!({"in": "path", "style": "matrix", "explode": true}), &object, "/;R=100;G=200;B=150"),
        (json!({"in": "path", "style": "label", "explode": true}), &list, "/.blue.black.brown"),
        (json!({"in": "path", "style": "label", "explode": true}), &object, "/.R=100.G=200.B=150"),
        (json!({"in": "query", "content": as_json}), &json!({"R": [1]}), "/?color=%7B%22R%22%3A%5B1%5D%7D"),
        (json!({"in": "header", "required": true, "schema": {"type": "array"}}), &list, "/blue,black,brown"),
    ] {
        parameter["name"] = "color".into();
        let path = if parameter["in"] == "path" { "/{color}" } else { "/" };
        let spec = document(&site, json!({path: {"get": {"operationId": "paint", "parameters": [parameter]}}}));
        let prefix = synapse_base::ids::new_id("a");
        mcp.call("import_openapi", json!({"spec_text": spec, "name_prefix": prefix})).await;
        call_once(&mcp, &format!("{prefix}_paint"), json!({"color": value})).await;
        let request = site.only_request();
        assert_eq!(request.path + request.headers.get("color").map_or("", |color| color.to_str().unwrap()), sent);
    }
}

#[tokio::test]
async fn a_form_is_sent_with_the_key_that_is_optional() {
    let site = Site::start().await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let fields = json!({"To": {"type": "string"}, "Url": {"type": "array"}, "Extra": {"type": "object"}, "meta": {"type": "object"}});
    let form = json!({"schema": {"properties": fields}, "encoding": {"meta": {"style": "deepObject"}}});
    let operation = json!({"operationId": "text", "security": [{}, {"key": []}],
        "requestBody": {"content": {"multipart/form-data": {}, "application/x-www-form-urlencoded": form}}});
    let mut spec =
        document(&site, json!({"/texts": {"post": operation}, "/me": {"get": {"security": [{}, {"key": []}]}}}));
    spec["components"] = json!({"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}});
    mcp.call("import_openapi", json!({"spec_text": spec})).await;
    Output::of(&mut server.command(&["variables", "set", "SHOP_KEY", "--host", "127.0.0.1"]), "a-key");

    call_once(&mcp, "get_me", json!({})).await;
    assert_eq!(site.only_request().headers.get("x-key").unwrap(), "a-key");
    call_once(&mcp, "text", json!({"To": "+1", "Url": ["a", "b"], "Extra": {"n": 1}, "meta": {"n": 1}})).await;
    assert_eq!(site.only_request().body, "To=%2B1&Url=a&Url=b&Extra=%7B%22n%22%3A1%7D&meta%5Bn%5D=1");
}

#[tokio::test]
async fn an_operation_that_a_tool_would_get_wrong_is_left_out_by_name() {
    let site = Site::start().await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let spec_text = include_str!("parameter-in-capitals.yaml");
    assert_says(
        mcp.refused("import_openapi", json!({"spec_text": spec_text}), "invalid_arguments").await,
        "`in: Path`",
    );
    for (operation, words) in [
        (json!({"parameters": [{"$ref": "common.yaml#/id"}]}), "not in this document"),
        (json!({"parameters": [{"name": "a b", "in": "header"}]}), "that HTTP does not allow"),
        (taking("multipart/mixed", json!({})), "Its body is `multipart/mixed`"),
        (json!({"security": [{"certificate": []}]}), "It needs `certificate`"),
    ] {
        let mut spec = document(&site, json!({"/{id}": {"get": {}, "put": operation}}));
        spec["components"] = json!({"securitySchemes": {"certificate": {"type": "mutualTLS"}}});
        let imported = mcp.call("import_openapi", json!({"spec_text": spec})).await;
        assert_says(&imported["warnings"][0], "PUT `/{id}` was left out");
        assert_says(&imported["warnings"][0], words);
    }
}

#[tokio::test]
async fn yaml_may_hold_an_integer_past_64_bits_and_merge_mappings() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let imported = mcp.call("import_openapi", json!({"spec_text": include_str!("big-integer.yaml")})).await;
    assert_eq!(imported["tools"], json!(["list_pets"]));
    let merging = "host: api.example.com\nx: &x {operationId: shared, summary: Merged}\npaths: {/a: {get: {<<: *x, operationId: a}}}";
    mcp.call("import_openapi", json!({"spec_text": merging})).await;
    assert_eq!(mcp.call("list_tools", json!({})).await["tools"][0]["description"], "Merged");
}
