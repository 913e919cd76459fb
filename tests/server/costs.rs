//! What a run writes as it grows. These tests look into the database, so they are on SQLite.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Provider, Server, assert_says};

fn server_on_sqlite(provider: &Provider) -> (Server, Connection) {
    let mut server = Server::in_folder(&std::env::temp_dir(), &provider.settings());
    server.start_again();
    let database = Connection::open(server.data_dir().join("synapse.db")).unwrap();
    (server, database)
}

fn number(database: &Connection, select: &str) -> i64 {
    database.query_row(select, [], |row| row.get(0)).unwrap()
}

/// The bytes that each commit writes anew: the run's own row and its jobs.
const REWRITTEN: &str = "SELECT (SELECT SUM(LENGTH(payload)) FROM jobs WHERE class = 'run')
                              + (SELECT SUM(LENGTH(snapshot) + LENGTH(summary)) FROM runs)";
const KEPT: &str =
    "SELECT (SELECT SUM(LENGTH(value)) FROM run_values) + (SELECT SUM(LENGTH(records)) FROM run_history)";

#[tokio::test]
async fn an_agents_turn_writes_its_own_result_and_not_the_conversation() {
    const RESULT_BYTES: i64 = 90_000;
    let model = Provider::start().await;
    let site = Provider::start().await;
    let (mut server, database) = server_on_sqlite(&model);
    let mcp = server.mcp().await;
    mcp.call("create_http_tool", json!({"name": "page", "url": site.url})).await;
    mcp.call("create_agent", json!({"name": "Clerk", "tools": ["page"]})).await;
    let run = mcp.call("chat_with_agent", json!({"agent": "Clerk", "message": "Read.", "wait_seconds": 0})).await;
    let mut request = model.next().await;
    for turn in 1..=10 {
        request.call(&[("page", json!({}))]);
        site.next().await.respond("x".repeat(RESULT_BYTES as usize));
        request = model.next().await;
        assert!(number(&database, REWRITTEN) < 6_000, "turn {turn}");
        assert!(number(&database, KEPT) < turn * RESULT_BYTES * 11 / 10, "turn {turn}");
        assert!(number(&database, "SELECT MAX(bytes) FROM jobs") > turn * RESULT_BYTES, "the job weighs what it sends");
    }

    let mcp = server.kill_and_restart().await;
    let again = model.next().await;
    assert!(again.body == request.body, "the call is built from the stored rows as it was");
    again.say("Read.");
    assert_eq!(mcp.settled(&run).await["response"], "Read.");
}

#[tokio::test]
async fn a_long_prompt_and_a_large_state_for_python_are_not_copied_into_jobs() {
    let model = Provider::start().await;
    let (mut server, database) = server_on_sqlite(&model);
    let steps = json!([
        {"id": "read", "type": "llm", "input_keys": ["rows"], "output_key": "said", "next_step_id": "sum"},
        {"id": "sum", "type": "transform", "transform_code": "result = sum(state.rows)", "output_key": "sum"},
    ]);
    let mcp = server.mcp().await;
    mcp.create("Sum", steps).await;
    // Python's jobs are gone at once, so the database notes their sizes.
    let spy = "CREATE TABLE payloads (bytes);
               CREATE TRIGGER spy AFTER INSERT ON jobs WHEN new.class = 'run'
               BEGIN INSERT INTO payloads VALUES (LENGTH(new.payload)); END";
    database.execute_batch(spy).unwrap();
    let inputs = json!({"rows": vec![1; 50_000]});
    let run =
        mcp.call("run_orchestration", json!({"orchestration_id": "Sum", "inputs": inputs, "wait_seconds": 0})).await;
    let first = model.next().await;
    let mcp = server.kill_and_restart().await;
    let again = model.next().await;
    assert!(again.prompt().len() > 100_000 && again.body == first.body);
    again.say("Many.");
    assert_eq!(mcp.settled(&run).await["response"], "50000");
    assert_eq!(number(&database, "SELECT COUNT(*) FROM payloads"), 2);
    assert!(number(&database, "SELECT MAX(bytes) FROM payloads") < 100);
}

#[tokio::test]
async fn a_question_to_the_clients_model_leaves_no_prompt_behind() {
    let (server, database) = server_on_sqlite(&Provider::start().await);
    let mcp = server.mcp().await;
    let steps = json!([
        {"id": "each", "type": "loop", "loop_over": "state.items", "loop_step_ids": ["label"]},
        {"id": "label", "type": "llm", "model": "caller", "prompt_template": "{{ state.loop_item }}", "output_key": "label"},
    ]);
    mcp.create("Label", steps).await;
    let items: Value = (0..5).map(|number| format!("Item {number}: {}", "word ".repeat(400))).collect();
    let mut run = mcp.call("run_orchestration", json!({"orchestration_id": "Label", "inputs": {"items": items}})).await;
    for number in 0..5 {
        assert_says(&run["human_input_required"]["prompt"], &format!("Item {number}"));
        run = mcp.answer(&run, json!("fine")).await;
    }
    assert_eq!(run["status"], "completed");
    assert!(number(&database, "SELECT SUM(LENGTH(question)) FROM questions") < 100);
}
