//! Paths and parameters as vendors write them.

use serde_json::json;

use super::{Shop, taking};
use crate::support::{Provider, assert_says};

#[tokio::test]
async fn a_path_may_have_several_segments_in_a_blank_a_query_or_a_fragment() {
    let shop = Shop::open().await;
    let name = json!({"name": "shelves/a b/books/2"});
    let marked = json!([{"name": "name", "in": "path", "x-multi-segment": true}]);
    let shaped = json!([{"name": "name", "in": "path", "schema": {"pattern": "^shelves/[^/]+/books/[^/]+$"}}]);
    let limit = json!([{"name": "limit", "in": "query"}]);
    for (path, parameters, arguments, sent) in [
        ("/v1/{+name}:move", json!([]), &name, "/v1/shelves/a%20b/books/2:move"),
        ("/v1/{name=shelves/*/books/*}", json!([]), &name, "/v1/shelves/a%20b/books/2"),
        ("/v1/{name}", marked, &name, "/v1/shelves/a%20b/books/2"),
        ("/v1/{name}", shaped, &name, "/v1/shelves/a%20b/books/2"),
        ("/v1/{name}", json!([]), &name, "/v1/shelves%2Fa%20b%2Fbooks%2F2"),
        ("/{book.id}/{data}/{global.KEY}", json!([]), &json!({"book.id": 1, "data": 2, "global.KEY": 3}), "/1/2/3"),
        ("/{user id}/{user id}.json", json!([]), &json!({"user_id": 1}), "/1/1.json"),
        ("/files?beta=true#again", limit.clone(), &json!({"limit": 1}), "/files?beta=true&limit=1"),
        ("files{?limit}", limit, &json!({}), "/files"),
    ] {
        assert_eq!(shop.send("get", path, json!({"parameters": parameters}), arguments.clone()).await.path, sent);
    }
    shop.import(json!({"/v1/{+name}": {"get": {"operationId": "read"}}}), json!({})).await;
    for name in ["a/../../admin", "a//b", "a/."] {
        assert_says(shop.failure("read", json!({"name": name})).await, "nothing was sent");
    }
}

#[tokio::test]
async fn parameters_of_one_name_each_get_an_argument() {
    let shop = Shop::open().await;
    let mut operation = taking("application/json", json!({"schema": {"properties": {"id": {}}}}));
    operation["parameters"] =
        ["path", "query", "header", "cookie"].map(|place| json!({"name": "id", "in": place})).into();
    let arguments = json!({"path_id": 1, "id": 2, "header_id": 3, "cookie_id": 4, "request_body": {"id": 5}});
    let request = shop.send("put", "/{id}", operation, arguments).await;
    let sent = [&request.path, request.header("id"), request.header("cookie"), &request.body];
    assert_eq!(sent, ["/1?id=2", "3", "id=4", r#"{"id":5}"#]);
}

#[tokio::test]
async fn optional_headers_and_cookies_go_only_when_given_and_stay_data() {
    let shop = Shop::open().await;
    let operation = json!({
        "parameters": [
            {"name": "If-Match", "in": "header"},
            {"name": "Content-Length", "in": "header", "required": true},
            {"name": "cart", "in": "cookie"},
            {"name": "theme", "in": "cookie"},
        ],
        "responses": {"200": {"content": {"application/xml": {}, "application/json": {}}}},
    });
    let request = shop.send("get", "/", operation.clone(), json!({})).await;
    assert!(!request.headers.contains_key("cookie") && !request.headers.contains_key("if-match"));
    assert_eq!(request.header("accept"), "application/json");
    let request = shop.send("get", "/", operation, json!({"If-Match": "v1", "theme": "a; admin=1"})).await;
    assert_eq!([request.header("if-match"), request.header("cookie")], ["v1", "theme=a%3B%20admin=1"]);
}

#[tokio::test]
async fn a_model_is_shown_names_that_providers_take_and_a_step_uses_the_documents() {
    let (model, server) = Provider::with_server_and(&[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")]).await;
    let shop = Shop::on(server).await;
    let parameters =
        ["Date<", "ids[]", "ids", "$top"].map(|name| json!({"name": name, "in": "query", "required": true}));
    shop.import(json!({"/": {"get": {"parameters": parameters}}}), json!({})).await;
    let sent = "/?Date%3C=1&ids%5B%5D=2&ids=3&%24top=4";
    assert_eq!(shop.call("get", json!({"Date<": 1, "ids[]": [2], "ids": 3, "$top": 4})).await.path, sent);

    shop.mcp
        .create("Ask", json!([{"id": "ask", "type": "tool", "forced_tool": "get", "prompt_template": "Look."}]))
        .await;
    let run = shop.mcp.start("Ask").await;
    let turn = model.next().await;
    assert_eq!(turn.body["tools"][0]["function"]["parameters"]["required"], json!(["Date_lt", "ids_2", "ids", "top"]));
    turn.call(&[("get", json!({"Date_lt": 1, "ids_2": [2], "ids": 3, "top": 4}))]);
    assert_eq!(shop.mcp.settled(&run).await["status"], "completed");
    assert_eq!(shop.site.only_request().path, sent);
}
