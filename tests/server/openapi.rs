//! Tools from an OpenAPI document.

use serde_json::json;

use crate::support::{Output, Provider, Server, assert_says};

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
    post: {requestBody: {content: {multipart/form-data: {}}}}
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
    let (site, server) =
        (Provider::start().await, Server::start_with(&[], &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")]).await);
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
