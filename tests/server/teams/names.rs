//! A name that picks something out cannot be taken for another.

use serde_json::json;

use super::member;
use crate::support::{Server, assert_says};

#[tokio::test]
async fn a_workspace_or_a_plan_is_refused_a_name_that_looks_like_another_s() {
    let server = Server::start().await;
    let status = async |operation, name: &str| server.operation(&server.key, operation, json!({"name": name})).await.0;
    for operation in ["create_workspace", "set_plan"] {
        assert_eq!([status(operation, "acme").await, status(operation, "Caf\u{e9}").await], [200, 200]);
        for name in [
            "acme ",
            "ACME",
            "ac me",
            "acme\u{a0}",
            "ac\u{200b}me",
            "\u{ff41}cme",
            "\u{430}cme",
            "AC\u{41c}E",
            "cafe\u{301}",
        ] {
            assert_eq!(status(operation, name).await, 409, "{operation} {name:?}");
        }
        for name in ["acme2", "acrne", "cafe", "東京", "京都"] {
            assert_eq!(status(operation, name).await, 200, "{operation} {name:?}");
        }
    }
    assert_eq!([status("set_plan", "acme").await, status("set_plan", "None").await], [200, 422]);
    let id = server.cli(&["workspaces", "create", " padded "]);
    assert_eq!(status("create_workspace", id.trim()).await, 409);
    server.cli(&["keys", "list", "--workspace", "padded"]);
}

#[tokio::test]
async fn nobody_is_invited_under_an_address_that_looks_like_a_member_s() {
    let server = Server::start().await;
    member(&server, "default", "tom", "owner").await;
    for (email, status) in [("t\u{43e}m@example.com", 409), ("tom\u{200b}@example.com", 409), ("torn@example.com", 200)]
    {
        let invitation = json!({"email": email, "role": "viewer"});
        assert_eq!(server.operation(&server.key, "invite_member", invitation).await.0, status, "{email:?}");
    }
}

#[tokio::test]
async fn a_key_is_revoked_by_its_id_or_by_a_name_that_no_other_key_s_looks_like() {
    let server = Server::start().await;
    let call = async |operation, arguments| server.operation(&server.key, operation, arguments).await;
    let id = call("create_key", json!({"name": "laptop"})).await.1["id"].take();
    call("create_key", json!({"name": "Laptop "})).await;
    call("create_key", json!({"name": id})).await;
    assert_says(call("revoke_key", json!({"key": "laptop"})).await.1, "Give an id");
    assert_eq!(call("revoke_key", json!({"key": id})).await.1["name"], "laptop");
}
