//! The owner of an accounts-payable workflow changes it while it is live.

mod dry_runs;
mod repairs;
mod replays;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::support::{Mcp, Server, assert_says, each};
use crate::tools::site::{Site, json_reply, server_for_sites};

/// A reply is larger than a run's history keeps.
const INVOICE_PADDING: usize = 20_000;

struct Payables {
    server: Server,
    mcp: Mcp,
    /// It has each invoice at `/invoices/AMOUNT`, and takes entries at `/ledger`.
    books: Site,
}

impl Payables {
    async fn start() -> Self {
        let server = server_for_sites().await;
        let books = Site::answering(|request| match request.path.strip_prefix("/invoices/") {
            Some("ten") => json_reply("[]"),
            Some(amount) => json_reply(format!(r#"{{"scan": "{}", "amount": {amount}}}"#, "x".repeat(INVOICE_PADDING))),
            None if request.path == "/ledger" => json_reply(r#"{"entry": 7}"#),
            None => StatusCode::NOT_FOUND.into_response(),
        })
        .await;
        let mcp = server.mcp().await;
        mcp.call("create_http_tool", json!({"name": "fetch", "url": format!("{}/invoices/{{{{id}}}}", books.url)}))
            .await;
        let steps = json!([
            {"id": "fetch", "type": "tool", "forced_tool": "fetch", "tool_arguments": {"id": "{{ state.user_input }}"},
             "output_key": "invoice", "next_step_id": "amount"},
            {"id": "amount", "type": "transform", "transform_code": "result = state.invoice.amount", "output_key": "amount",
             "next_step_id": "check"},
            {"id": "check", "type": "if_else", "if_condition": "state.amount > 1000", "if_true_step_id": "manager",
             "if_false_step_id": "post"},
            {"id": "manager", "type": "human", "approval": true, "input_keys": ["amount"], "output_key": "ok", "next_step_id": "post"},
            {"id": "post", "type": "tool", "forced_tool": "post", "tool_arguments": {"amount": "{{ state.amount }}"},
             "output_key": "posted", "next_step_id": "done"},
            {"id": "done", "type": "transform", "transform_code": "result = f'Entry {state.posted.entry}'", "output_key": "result"},
        ]);
        let payables = Self { server, mcp, books };
        payables.point_the_ledger_at("/ledger").await;
        payables.mcp.create("Payables", steps).await;
        payables
    }

    async fn point_the_ledger_at(&self, path: &str) {
        let tool = json!({"name": "post", "method": "POST", "url": format!("{}{path}", self.books.url)});
        self.mcp.call("create_http_tool", tool).await;
    }

    async fn edit(&self, step_id: &str, patch: Value, draft: bool) -> Value {
        self.mcp
            .call(
                "update_step",
                json!({"orchestration_id": "Payables", "step_id": step_id, "patch": patch, "draft": draft}),
            )
            .await
    }

    /// A manager approves it, if one is asked.
    async fn pay(&self, amount: u32) -> Value {
        let run = self
            .mcp
            .call("run_orchestration", json!({"orchestration_id": "Payables", "message": amount.to_string()}))
            .await;
        if run["status"] == "paused" { self.mcp.answer(&run, json!("yes")).await } else { run }
    }

    async fn replay(&self, mut arguments: Value) -> Value {
        arguments["orchestration_id"] = "Payables".into();
        self.mcp.call("replay_runs", arguments).await
    }

    async fn repair(&self, run: &Value) -> Value {
        self.mcp.call("retry_run", json!({"run_id": run["run_id"], "version": "latest"})).await
    }
}

#[tokio::test]
async fn a_draft_is_proved_on_real_runs_and_published_and_a_run_that_fails_on_a_typo_is_finished() {
    let mut payables = Payables::start().await;
    let mut would_be_asked = Vec::new();
    for amount in (50..=1_500).step_by(50) {
        let run = payables.pay(amount).await;
        assert_eq!(run["response"], "Entry 7");
        if (451..=1_000).contains(&amount) {
            would_be_asked.insert(0, run["run_id"].as_str().unwrap().to_owned());
        }
    }
    payables.mcp = payables.server.kill_and_restart().await;
    payables.edit("check", json!({"if_condition": "state.amount > 450"}), true).await;
    payables.books.take();

    let report = payables.replay(json!({})).await;
    assert_eq!(["version", "different", "same", "incomplete"].map(|count| &report[count]), [2, 11, 19, 0]);
    assert_eq!(each(&report["runs"], "run_id")[..11], would_be_asked);
    let path = json!({"after": "check", "recorded": ["post", "done"], "replayed": ["manager"]});
    assert_eq!(report["runs"][0]["differences"], json!({"path": path}));
    assert_eq!(payables.replay(json!({"version": 1})).await["same"], 30);
    assert!(payables.books.take().is_empty());
    assert_eq!(payables.mcp.call("list_waiting", json!({})).await["items"], json!([]));
    payables.mcp.call("publish_orchestration", json!({"orchestration_id": "Payables"})).await;

    payables.edit("done", json!({"transform_code": "result = f'Entry {state.posted[\"entyr\"]}'"}), false).await;
    let failed = payables.pay(700).await;
    assert_says(&failed["error"]["message"], "entyr");
    payables.edit("done", json!({"transform_code": "result = f'Booked as {state.posted.entry}'"}), false).await;
    let seen_again = payables.mcp.call("get_run", json!({"run_id": failed["run_id"]})).await;
    assert!(seen_again["next"].as_str().unwrap().starts_with("retry_run with version \"latest\""), "{seen_again}");

    let finished = payables.repair(&failed).await;
    assert_eq!((&finished["response"], &finished["orchestration_version"]), (&json!("Booked as 7"), &json!(4)));
    assert_eq!(payables.books.take_lines(), ["GET /invoices/700", "POST /ledger"]);
    let steps = payables.mcp.settled(&finished).await["steps"].take();
    assert_eq!(each(&steps, "step_id"), ["fetch", "amount", "check", "manager", "post", "done", "repair", "done"]);
    assert_says(&steps[6]["output"]["new_versions"], "`Payables`, from version 3 to 4");
    assert_eq!(payables.replay(json!({"run_ids": [failed["run_id"]]})).await["same"], 1);
}
