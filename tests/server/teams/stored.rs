//! Who made a key, who has left and what is the operator's alone are worked out for what an earlier version stored.

use serde_json::json;

use super::{PASSWORD, sign_in};
use crate::console::Visitor;
use crate::support::{Server, assert_says, each};
use crate::upgrades::schema_9::TABLES;

const ROWS: &str = include_str!("../stored/accounts_9.sql");

#[tokio::test]
async fn stored_keys_get_their_makers_and_stored_entries_their_addresses_and_readers() {
    let server = Server::start_on(&[TABLES, ROWS].concat(), &[]).await;
    let admin = Visitor::unknown(&server).with_cookie_of(&sign_in(&server, "ops@example.com", PASSWORD).await);
    let mcp = server.mcp().await;
    let run = mcp.settled(&mcp.call("list_waiting", json!({})).await["items"][0]).await;
    assert_says(admin.read("/").await, "This waits for another approver.");
    let answer = json!({"run_id": run["run_id"], "answer": {"approve": true}});
    assert_eq!(admin.send_unoffered("answer_run", answer).await.status(), 403);
    assert_eq!(mcp.answer(&run, json!("yes")).await["status"], "completed");

    let log = server.cli_json(&["call", "list_audit_log", r#"{"actor": "left@example.com"}"#]);
    assert_eq!(each(&log["items"], "action"), ["join"]);
    let log = server.cli_json(&["call", "list_audit_log", r#"{"via": "console", "who": "LEFT@"}"#]);
    assert_eq!(each(&log["items"], "action"), ["join"]);
    let file = admin.read("/settings/audit/export").await;
    assert!(!file.contains("acme"), "{file}");
    assert_says(&file, r#""ops","ops@example.com","#);
    assert_says(&file, "create_password_link");
    assert_says(server.cli(&["call", "list_audit_log"]), "acme-boss@example.com");
}
