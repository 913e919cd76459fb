//! The index never hides a run, whenever that starts or completes.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use synapse_store::{Location, install_sql};

use super::{assert_finds, index_all, listed, start};
use crate::support::{Mcp, Server, approval, say};

const WORDS: [&str; 5] = ["red", "green", "blue", "INV-7", "北京"];

async fn with_two_workflows() -> (Server, Mcp) {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Ends", json!([say("noted", None)])).await;
    mcp.create("Waits", json!([approval("ask", Some("paid")), say("paid", None)])).await;
    (server, mcp)
}

/// Copies the only run as the first release would have stored it, with its number in place of `NUMBER`.
macro_rules! copies {
    ($numbers:literal, $id:literal) => {
        concat!(
            "INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision,
                               history_length, actor_id, actor_name, created_at, updated_at, pins, summary, snapshot)
             WITH RECURSIVE numbers (n) AS (",
            $numbers,
            ") SELECT workspace_id, ",
            $id,
            ", workflow_id, workflow_name, 1, status, 1, 0, actor_id, actor_name, created_at, updated_at, pins, summary,
               REPLACE(snapshot, 'NUMBER', CAST(n AS TEXT)) FROM numbers, runs WHERE snapshot LIKE '%NUMBER%'"
        )
    };
}

#[tokio::test]
async fn a_search_gives_what_reading_every_run_would() {
    let (_server, mcp) = with_two_workflows().await;
    let mut dice = StdRng::seed_from_u64(1);
    // Each run is as its last call returned it, beside its message.
    let mut runs: Vec<(Value, String)> = Vec::new();
    for round in 0..260 {
        let [a, b] = [(); 2].map(|()| WORDS[dice.random_range(0..WORDS.len())]);
        let message = format!("{a} {b} {round}");
        runs.push((start(&mcp, ["Ends", "Waits"][dice.random_range(0..2)], &message).await, message));

        let position = dice.random_range(0..runs.len());
        let (run, _) = &mut runs[position];
        let id = json!({"run_id": run["run_id"]});
        match run["status"].as_str().unwrap() {
            "paused" if dice.random_bool(0.5) => *run = mcp.answer(run, json!("yes")).await,
            "paused" => *run = mcp.call("cancel_run", id).await,
            "cancelled" => *run = mcp.call("retry_run", id).await,
            _ => {}
        }

        if round % 3 == 0 {
            let number = (100 + dice.random_range(0..160)).to_string();
            let query = [vec![a], vec![a, b], vec!["paid"], vec![b, "paid"], vec![number.as_str()]];
            let query = &query[dice.random_range(0..query.len())];
            let workflow = ["", "", "Ends", "Waits"][dice.random_range(0..4)];
            let status = ["", "", "completed", "paused", "cancelled"][dice.random_range(0..5)];
            let fits = |(run, message): &&(Value, String)| {
                query.iter().all(|word| message.split(' ').any(|said| said == *word) || run["response"] == *word)
                    && (workflow.is_empty() || run["orchestration_name"] == workflow)
                    && (status.is_empty() || run["status"] == status)
            };
            let expected: Vec<_> = runs.iter().rev().filter(fits).map(|(run, _)| run["run_id"].clone()).collect();
            let mut arguments = json!({"query": query.join(" "), "orchestration_id": workflow, "status": status});
            arguments["limit"] = [4, 15, 50][dice.random_range(0..3)].into();
            assert_eq!(listed(&mcp, arguments.clone()).await, expected, "{arguments} in round {round}");
        }
    }
}

#[tokio::test]
async fn a_run_whose_id_the_index_has_passed_is_found_also_after_a_restore() {
    let (mut server, mcp) = with_two_workflows().await;
    start(&mcp, "Ends", "NUMBER").await;
    // A node whose clock is far ahead made these.
    let ahead = install_sql!(copies!("SELECT 100 UNION ALL SELECT n + 1 FROM numbers WHERE n < 130", "'run_f' || n"));
    server.stop_and_write(|tx| async move { tx.execute(ahead).await });
    let mcp = server.kill_and_restart().await;
    assert_finds(&mcp, "117", &[&json!({"run_id": "run_f117"})]).await;

    let ended = start(&mcp, "Ends", "behind").await;
    let waiting = start(&mcp, "Waits", "behind").await;
    assert_finds(&mcp, "behind", &[&waiting, &ended]).await;
    index_all(&mcp).await;
    mcp.answer(&waiting, json!("yes")).await;

    let backup = server.file("backup.db");
    server.cli(&["backup", &backup]);
    let mut restored = Server::not_started(&[], &[("SYNAPSE_SECRET_KEY", &server.secret_key())]).await;
    restored.must(&["restore", &backup]);
    restored.start_again();
    for mcp in [mcp, restored.mcp().await] {
        assert_finds(&mcp, "behind", &[&waiting, &ended]).await;
        assert_finds(&mcp, "paid", &[&waiting]).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_search_does_not_read_the_runs_that_it_leaves_out() {
    let (mut server, mcp) = with_two_workflows().await;
    start(&mcp, "Ends", "Pay INV-NUMBER by 5 May").await;
    let many =
        install_sql!(copies!("SELECT 10000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 19999", "'run_00' || n"));
    server.stop_and_write(|tx| async move { tx.execute(many).await });
    let mcp = server.kill_and_restart().await;
    assert_finds(&mcp, "zeppelin", &[]).await;
    server.kill_and_restart().await;

    for (arguments, length) in [
        (json!({"query": "inv-12345"}), 1),
        (json!({"query": "zeppelin"}), 0),
        (json!({"query": "pay"}), 10),
        (json!({"query": "pay", "cursor": "run_0010005"}), 5),
        (json!({"query": "INV-5"}), 0),
        (json!({"query": "pay", "status": "failed"}), 0),
        (json!({"query": "pay", "orchestration_id": "Waits"}), 0),
        (json!({"query": "pay", "since": "1h"}), 1),
    ] {
        let before = (server.bytes_read(), crate::large_workspaces::statements(&server).await);
        let (_, page) = server.operation(&server.key, "list_runs", arguments.clone()).await;
        let read = server.bytes_read() - before.0;
        let statements = crate::large_workspaces::statements(&server).await - before.1;
        assert_eq!(page["runs"].as_array().unwrap().len(), length, "{arguments}: {page}");
        assert!(read < 400_000 && statements < 40, "{arguments} read {read} bytes in {statements} statements");
    }
}

#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES"]
async fn a_run_is_found_on_another_node_however_late_its_commit_lands() {
    let (server, here) = with_two_workflows().await;
    let other = server.another_node();
    let there = other.mcp().await;
    start(&here, "Ends", "NUMBER").await;
    let Location::Postgres(url) = server.location() else { panic!("this needs SYNAPSE_TEST_POSTGRES") };
    let mut slow_node = PgConnection::connect(&url).await.unwrap();
    let unfinished = concat!("BEGIN; ", copies!("SELECT 4711", "'run_00' || n"));
    sqlx::raw_sql(unfinished).execute(&mut slow_node).await.unwrap();

    let waiting = start(&here, "Waits", "meanwhile").await;
    index_all(&there).await;
    assert_finds(&there, "meanwhile", &[&waiting]).await;
    sqlx::raw_sql("COMMIT").execute(&mut slow_node).await.unwrap();
    assert_finds(&there, "4711", &[&json!({"run_id": "run_004711"})]).await;

    here.answer(&waiting, json!("yes")).await;
    assert_finds(&there, "meanwhile paid", &[&waiting]).await;
}
