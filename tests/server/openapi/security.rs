//! Security schemes become `auth` or headers, and no credential becomes an argument.

use axum::Json;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{Shop, document, taking};
use crate::support::assert_says;
use crate::tools::site::{Site, call_once, set_variable};

impl Shop {
    /// Sets each variable that an import asked for to its own name, in lower case.
    async fn set_all(&self, imported: &Value) {
        for name in imported["variables"].as_array().unwrap().iter().filter_map(Value::as_str) {
            set_variable(&self.server, name, &name.to_lowercase(), &[&self.site]).await;
        }
    }

    async fn argument_names(&self) -> Vec<String> {
        let tools = self.tools().await;
        tools.iter().flat_map(|tool| tool["input_schema"]["properties"].as_object().unwrap().keys().cloned()).collect()
    }
}

#[tokio::test]
async fn a_form_goes_with_basic_auth_and_keys_go_where_their_schemes_say() {
    let shop = Shop::open().await;
    let key = |place: &str, name: &str| json!({"type": "apiKey", "in": place, "name": name});
    let schemes = json!({
        "login": {"type": "http", "scheme": "basic"}, "jwt": {"type": "http", "scheme": "Bearer"},
        "h": key("header", "X-App"), "q": key("query", "k"), "c": key("cookie", "sid"),
    });
    let mut text = taking("application/x-www-form-urlencoded", json!({"schema": {"properties": {"To": {}}}}));
    text["security"] = json!([{"login": []}]);
    let paths = json!({
        "/texts": {"post": text},
        "/keys": {"get": {"security": [{"h": [], "q": [], "c": []}], "parameters": [{"name": "k", "in": "query"}]}},
        "/either": {"get": {"security": [{"login": []}, {"jwt": []}]}},
    });
    let imported = shop.import(paths, json!({"securitySchemes": schemes})).await;
    let variables = ["SHOP_LOGIN_USERNAME", "SHOP_LOGIN_PASSWORD", "SHOP_C", "SHOP_H", "SHOP_Q", "SHOP_JWT"];
    assert_eq!((&imported["variables"], imported["warnings"].as_array().unwrap().len()), (&json!(variables), 6));
    shop.set_all(&imported).await;

    let request = shop.call("post_texts", json!({"To": "+1"})).await;
    let basic = "Basic c2hvcF9sb2dpbl91c2VybmFtZTpzaG9wX2xvZ2luX3Bhc3N3b3Jk";
    assert_eq!([request.header("authorization"), &request.body], [basic, "To=%2B1"]);
    let request = shop.call("get_keys", json!({})).await;
    assert_eq!(
        [&request.path, request.header("x-app"), request.header("cookie")],
        ["/keys?k=shop_q", "shop_h", "sid=shop_c"]
    );
    assert_eq!(shop.call("get_either", json!({})).await.header("authorization"), "Bearer shop_jwt");
    assert_eq!(shop.argument_names().await, ["To"]);
}

#[tokio::test]
async fn a_variable_that_holds_a_whole_credential_goes_on_serving_and_auth_can_be_given() {
    let shop = Shop::open().await;
    set_variable(&shop.server, "SHOP_LOGIN", "YTpi", &[&shop.site]).await;
    let paths = json!({"/": {"get": {"security": [{"login": []}]}}});
    let components = json!({"securitySchemes": {"login": {"type": "http", "scheme": "basic"}}});
    assert_eq!(shop.import(paths.clone(), components).await["warnings"], json!([]));
    assert_eq!(shop.call("get", json!({})).await.header("authorization"), "Basic YTpi");

    let auth = json!({"type": "basic", "username": "{{global.SHOP_LOGIN}}"});
    shop.mcp.call("import_openapi", json!({"spec_text": document(&shop.site, paths), "auth": auth})).await;
    assert_eq!(shop.call("get", json!({})).await.header("authorization"), "Basic WVRwaTo=");
}

#[tokio::test]
async fn client_credentials_get_a_token_for_the_operations_scopes_from_the_server_that_base_url_names() {
    let mut shop = Shop::open().await;
    let replaced = shop.site;
    shop.site = Site::answering(|_| Json(json!({"access_token": "granted"})).into_response()).await;
    set_variable(&shop.server, "BASE_URL", &shop.site.url, &[&shop.site]).await;
    for (prefix, token_url, base_url) in [
        ("relative", "/token".into(), &*shop.site.url),
        ("absolute", format!("{}/token", replaced.url), &shop.site.url),
        ("variable", format!("{}/token", replaced.url), "{{global.BASE_URL}}"),
    ] {
        let mut spec = document(&replaced, json!({"/orders": {"get": {"security": [{"app": ["read", "list"]}]}}}));
        let scheme = json!({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": token_url}}});
        spec["components"] = json!({"securitySchemes": {"app": scheme}});
        let arguments = json!({"spec_text": spec, "base_url": base_url, "name_prefix": prefix});
        shop.set_all(&shop.mcp.call("import_openapi", arguments).await).await;
        call_once(&shop.mcp, &format!("{prefix}_get_orders"), json!({})).await;
        let [asked, request] = &shop.site.take()[..] else { panic!("{prefix}") };
        assert_eq!([&asked.path, &asked.body], ["/token", "grant_type=client_credentials&scope=read+list"]);
        assert_eq!([&request.path, request.header("authorization")], ["/orders", "Bearer granted"]);
    }
    assert!(replaced.take().is_empty());
}

#[tokio::test]
async fn one_command_binds_a_variable_to_all_of_its_hosts() {
    let shop = Shop::open().await;
    let uploads = json!([{"url": shop.site.url.replace("127.0.0.1", "localhost")}]);
    let security = json!([{"key": []}]);
    let paths = json!({"/a": {"get": {"security": security}, "put": {"security": security, "servers": uploads}}});
    let imported = shop.import(paths, json!({"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}})).await;
    let [warning] = &imported["warnings"].as_array().unwrap()[..] else { panic!("{imported}") };
    assert_says(warning, "`synapse variables set SHOP_KEY --host 127.0.0.1 --host localhost`");
}

#[tokio::test]
async fn credentials_that_are_listed_as_parameters_come_from_variables() {
    let shop = Shop::open().await;
    let needed = |place: &str, name: &str| json!({"name": name, "in": place, "required": true});
    let token =
        |place: &str| json!({"name": "token", "in": place, "required": true, "description": "Authentication token."});
    let user = json!([{"user": []}]);
    let fields = json!({"api_secret": {"type": "string"}, "password": {"type": "string"}, "a b": {}});
    let paths = json!({
        "/plain/{apiKey}": {"get": {"parameters": [needed("header", "Authorization"), needed("query", "access_token")]}},
        "/chat": {"post": {"security": user, "parameters": [token("header"), token("formData"), needed("formData", "text")]}},
        "/spare": {"get": {"security": user, "parameters": [{"name": "api_key", "in": "query"}, needed("query", "page_token")]}},
        "/api_keys/{api_key}": {"delete": {"parameters": [needed("query", "key")]}},
        "/users": {"post": taking("application/json", json!({"schema": {"properties": fields, "required": ["api_secret"]}}))},
    });
    let imported = shop.import(paths, json!({"securitySchemes": {"user": {"type": "oauth2"}}})).await;
    assert_says(&imported["warnings"], "so they are no arguments: `access_token`, `apiKey`, `Authorization`, `token`");
    shop.set_all(&imported).await;
    assert_eq!(shop.argument_names().await, ["key", "api_key", "page_token", "text", "password", "a_b"]);

    let request = shop.call("get_plain_apiKey", json!({})).await;
    let sent = [&request.path, request.header("authorization")];
    assert_eq!(sent, ["/plain/shop_apikey?access_token=shop_access_token", "shop_authorization"]);
    let request = shop.call("post_chat", json!({"text": "Hi"})).await;
    assert_eq!([request.header("token"), &request.body], ["shop_user", "token=shop_user&text=Hi"]);
    assert_eq!(shop.call("get_spare", json!({"page_token": "2"})).await.path, "/spare?page_token=2");
    assert_eq!(shop.call("post_users", json!({"a_b": 1})).await.body, r#"{"api_secret":"shop_api_secret","a b":1}"#);
}
