//! What the audit log holds, and how it is read.

use serde_json::{Value, json};

use super::{Team, exported, member};
use crate::console::{NO, form_in, words_in};
use crate::support::{Output, Server, approval, assert_says, each};

#[tokio::test]
async fn it_has_who_did_what_through_which_transport_and_no_secret() {
    let server = Server::start().await;
    let team = Team::new(&server, "acme", "none").await;
    let person = member(&server, "acme", "finance", "admin").await;
    let secret = "a-secret-of-some-length";
    team.mcp.create("=SUM(A1)", json!([approval("first", Some("second")), approval("second", None)])).await;
    team.mcp.refused("create_orchestration", json!({"name": "=SUM(A1)"}), "name_taken").await;
    let run = team.mcp.run("=SUM(A1)").await;
    team.call(&server, "answer_run", json!({"run_id": run["run_id"], "answer": {"approve": true, "reason": secret}}))
        .await;
    person.send("/", "answer_run", &[NO]).await;
    let address = format!("http://127.0.0.1:1/{secret}");
    for command in [
        &["variables", "set", "TOKEN", "--host", "example.com"][..],
        &["providers", "set", "openai", "--url", &address],
    ] {
        assert_eq!(Output::of(server.command(command).args(["--workspace", "acme"]), secret).code, 0);
    }

    let listed = async |filter: Value| {
        let log = team.call(&server, "list_audit_log", filter).await;
        assert!(!log.to_string().contains(secret));
        let brief = |entry: &Value| {
            json!([
                entry["action"],
                entry["actor"]["name"],
                entry["metadata"]["via"],
                entry["metadata"]["target"]["approved"]
            ])
        };
        log["items"].as_array().unwrap().iter().rev().map(brief).collect::<Vec<_>>()
    };
    let all = listed(json!({})).await;
    let expected = json!([
        ["create_key", "operator", "cli", null],
        ["invite_member", "operator", "cli", null],
        ["join", "finance", "console", null],
        ["create_orchestration", "own", "mcp", null],
        ["answer_run", "own", "rest", true],
        ["answer_run", "finance", "console", false],
        ["set_variable", "operator", "cli", null],
        ["set_provider", "operator", "cli", null],
    ]);
    assert_eq!(json!(all), expected);
    assert_eq!(listed(json!({"action": "answer_run", "actor": "finance@example.com"})).await, all[5..6]);
    assert_eq!(listed(json!({"via": "mcp", "from": "2000-01-01", "to": "2999-01-01"})).await, all[3..4]);
    assert_eq!(listed(json!({"who": "FINANCE@", "what": "answer run"})).await, all[5..6]);
    assert_eq!(listed(json!({"who": "own", "via": "rest"})).await, all[4..5]);
    assert_eq!(listed(json!({"to": "2000-01-01"})).await, all[..0]);

    assert_eq!(server.cli_json(&["call", "list_audit_log"])["items"][0]["metadata"]["target"]["workspace"], "acme");
    assert_says(words_in(&person.read("/settings/audit?action=Answer+run&via=console").await, ".entries"), "Declined");
    let file = person.read("/settings/audit/export?via=mcp").await;
    assert_eq!(file.lines().count(), 2);
    assert_says(file, r#""create_orchestration","mcp","'=SUM(A1)","#);
}

#[tokio::test]
async fn an_entry_keeps_the_address_of_someone_who_has_left() {
    let server = Server::start().await;
    let team = Team::new(&server, "acme", "none").await;
    let leaver = member(&server, "acme", "ops", "admin").await;
    let owner = member(&server, "acme", "boss", "owner").await;
    leaver.send("/account", "create_own_key", &[("name", "laptop")]).await;
    let (_, mut fields) = form_in(&leaver.read("/").await, "form.who");
    fields.push(("email".into(), "ops@example.com".into()));
    leaver.post("/do/remove_member", &fields).send().await.unwrap();

    let log = team.call(&server, "list_audit_log", json!({"actor": "Ops@example.com"})).await;
    assert_eq!(each(&log["items"], "action"), ["remove_member", "create_own_key", "join"]);
    let file = owner.read("/settings/audit/export?action=create_own_key").await;
    assert_says(file, r#""ops","ops@example.com","#);
    let rows = exported(&server, "acme");
    assert!(rows.iter().any(|row| row["action"] == "create_own_key" && row["actor_email"] == "ops@example.com"));
}

#[tokio::test]
async fn only_the_operator_sees_what_was_done_to_other_workspaces() {
    let server = Server::start().await;
    server.cli(&["plans", "set", "acme-deal", "--credits-a-month", "300"]);
    let team = Team::new(&server, "acme", "acme-deal").await;
    member(&server, "acme", "acme-boss", "owner").await;
    server.cli(&["members", "reset", "acme-boss@example.com"]);
    server.cli(&["workspaces", "grant", "acme", "5000"]);
    let preview = team.call(&server, "delete_workspace", json!({})).await;
    team.call(&server, "delete_workspace", json!({"confirm_token": preview["confirm_token"]})).await;

    let owner = member(&server, "default", "ops", "owner").await;
    server.cli(&["members", "reset", "ops@example.com"]);
    for path in ["/settings/audit", "/settings/audit/export", "/settings/export"] {
        let page = owner.read(path).await;
        assert!(!page.contains("acme") && page.contains("ops@example.com"), "{path}: {page}");
    }
    assert_says(owner.read("/settings/audit/export").await, "create_password_link");
    let log = server.cli_json(&["call", "list_audit_log"]);
    let actions = each(&log["items"], "action");
    assert!(
        ["set_plan", "create_workspace", "grant_credits", "delete_workspace"].iter().all(|one| actions.contains(one))
    );
}
