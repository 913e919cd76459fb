//! Backups, and the move between the databases. On PostgreSQL, each goes both ways.

use std::collections::BTreeMap;

use rusqlite::types::Value as Cell;
use serde_json::{Value, json};
use synapse_store::Location;

use crate::support::{Output, Provider, Server, approval, assert_says, each, eventually, llm};
use crate::tools::call;
use crate::upgrades::SCHEMA_4;

fn on_sqlite(settings: &[(&str, &str)]) -> Server {
    Server::in_folder(&std::env::temp_dir(), settings)
}

impl Server {
    /// `backup` or `restore`, with the settings that it would serve with.
    fn offline(&self, arguments: &[&str]) -> Output {
        let mut command = self.command(arguments);
        if let Location::Postgres(url) = self.location() {
            command.env("SYNAPSE_DATABASE_URL", url);
        }
        Output::of(&mut command, "")
    }

    #[track_caller]
    fn must(&self, arguments: &[&str]) -> String {
        let output = self.offline(arguments);
        assert_eq!(output.code, 0, "{output:?}");
        output.stdout
    }

    #[track_caller]
    fn refuses(&self, arguments: &[&str], words: &str) {
        let output = self.offline(arguments);
        assert_eq!(output.code, 1, "{output:?}");
        assert_says(output.stderr, words);
    }
}

/// Each table's rows, but for the leases.
fn contents(file: &str) -> BTreeMap<String, Vec<String>> {
    let database = rusqlite::Connection::open(file).unwrap();
    database.execute_batch("PRAGMA foreign_keys = ON; DELETE FROM leases").unwrap();
    let rows = |select: &str| {
        let cells = |row: &rusqlite::Row<'_>| (0..row.as_ref().column_count()).map(|at| row.get(at)).collect();
        database.prepare(select).unwrap().query_map([], cells).unwrap().map(Result::unwrap).collect::<Vec<Vec<Cell>>>()
    };
    let table = |row: Vec<Cell>| {
        let Cell::Text(name) = &row[0] else { panic!("{row:?}") };
        let mut all: Vec<_> = rows(&format!("SELECT * FROM {name}")).iter().map(|row| format!("{row:?}")).collect();
        all.sort();
        (name.clone(), all)
    };
    rows("SELECT name FROM sqlite_schema WHERE type = 'table'").into_iter().map(table).collect()
}

#[tokio::test]
async fn all_that_a_server_holds_comes_through_and_goes_on() {
    let (provider, mut old) = Provider::with_server().await;
    let mcp = old.mcp().await;
    Output::of(&mut old.command(&["variables", "set", "TOKEN", "--host", "127.0.0.1"]), "s3cret");
    let tool =
        json!({"name": "pay", "method": "POST", "url": provider.url, "headers": {"X-Token": "{{global.TOKEN}}"}});
    mcp.call("create_http_tool", tool).await;
    mcp.create("Pay", json!([approval("ask", Some("pay")), call("pay", json!({}), None)])).await;
    mcp.create("Think", json!([llm("think", None)])).await;
    mcp.call("create_knowledge_base", json!({"name": "Notes"})).await;
    let rows: String = (0..1_200).map(|row| format!("INV-{row},北京 \\ 'x'\n")).collect();
    mcp.call("add_document", json!({"kb": "Notes", "name": "a.csv", "text": format!("id,place\n{rows}")})).await;
    mcp.call("log_exchange", json!({"user_id": "ana", "user_message": "I keep bees", "wait_for_processing": true}))
        .await;
    old.cli(&["workspaces", "create", "acme", "--plan", "free"]);
    old.cli(&["prices", "set", "*", "7", "9"]);
    let (paused, thinking, _under_way) = (mcp.run("Pay").await, mcp.start("Think").await, provider.next().await);
    let file = old.file("first.backup");
    assert_says(old.cli(&["backup", &file]), "The secret key is not in it");
    assert_eq!(old.cli_json(&["call", "list_audit_log"])["items"][0]["action"], "backup");
    assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("s3cret"));
    old.kill();

    let (between, mut new) = (on_sqlite(&[]), Server::not_started(&[], &provider.settings()).await);
    between.must(&["restore", &file]);
    assert_says(new.must(&["restore", between.data_dir().join("synapse.db").to_str().unwrap()]), "It holds secrets");
    new.must(&["backup", &new.file("second.backup")]);
    assert_eq!(contents(&new.file("second.backup")), contents(&file));

    assert_says(Output::of(&mut new.serve_command(), "").stderr, "This database has another secret key");
    new.set("SYNAPSE_SECRET_KEY", &old.secret_key());
    new.start_again();
    let mcp = crate::support::Mcp::connect(&new.url, &old.key).await;
    provider.next().await.say("thought");
    assert_eq!(mcp.settled(&thinking).await["response"], "thought");
    let pay = async {
        let request = provider.next().await;
        assert_eq!(request.headers["x-token"], "s3cret");
        request.respond("paid");
    };
    assert_eq!(tokio::join!(mcp.answer(&paused, json!("yes")), pay).0["response"], "paid");
    assert_says(&mcp.call("search_knowledge", json!({"query": "INV-1100"})).await["passages"][0], "INV-1100");
    assert_says(mcp.call("recall_context", json!({"user_id": "ana", "query": "bees"})).await, "I keep bees");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_under_load_is_of_one_moment() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([crate::support::say("first", Some("ask")), approval("ask", None)])).await;
    let before = mcp.run("Ask").await;
    let load = tokio::spawn(async move {
        loop {
            futures::future::join_all((0..4).map(|_| mcp.run("Ask"))).await;
        }
    });
    eventually(async || (each(&server.cli_json(&["call", "list_runs"])["runs"], "status").len() > 8).then_some(()))
        .await;
    let file = server.file("backup");
    server.cli(&["backup", &file]);
    assert!(!load.is_finished());
    load.abort();
    let tables = contents(&file);
    assert_eq!(["questions", "run_history"].map(|table| tables[table].len()), [tables["runs"].len(); 2]);
    assert_says(tables["runs"].concat(), before["run_id"].as_str().unwrap());
    assert_eq!(std::fs::read_dir(server.data_dir().join("scratch")).unwrap().count(), 0);
}

#[tokio::test]
async fn nothing_is_overwritten_unasked_or_by_what_is_no_backup() {
    let mut server = Server::start().await;
    let names = |listed: Value| each(&listed["orchestrations"], "name").join(" ");
    server.mcp().await.create("Old", json!([approval("ask", None)])).await;
    let (file, bad) = (server.file("backup"), server.file("bad"));
    server.cli(&["backup", &file]);
    server.mcp().await.create("New", json!([approval("ask", None)])).await;
    server.refuses(&["backup", &file], "add --replace");
    server.refuses(&["restore", &file, "--replace"], "server is using");
    let owner = server.cli(&["keys", "create", "--name", "own", "--role", "owner"]);
    let as_owner = Output::of(server.command(&["backup", &bad]).env("SYNAPSE_API_KEY", owner.trim()), "");
    assert_says(as_owner.stderr, "needs the role operator");

    server.kill();
    server.refuses(&["restore", &bad], "No such file");
    server.refuses(&["restore", &file], "already holds data");
    let whole = std::fs::read(&file).unwrap();
    for bytes in [&whole[..whole.len() / 2], &whole[..whole.len() - 4_096], b"{}", b""] {
        std::fs::write(&bad, bytes).unwrap();
        server.refuses(&["restore", &bad, "--replace"], "damaged, or no backup");
    }
    std::fs::write(&bad, &whole).unwrap();
    rusqlite::Connection::open(&bad).unwrap().execute_batch("INSERT INTO migrations VALUES (1000, 0)").unwrap();
    server.refuses(&["restore", &bad, "--replace"], "Upgrade Synapse");
    assert_eq!(names(server.kill_and_restart().await.call("list_orchestrations", json!({})).await), "New Old");

    server.kill();
    assert_says(server.must(&["restore", &file, "--replace"]), "The secret key here is the one");
    assert_eq!(names(server.kill_and_restart().await.call("list_orchestrations", json!({})).await), "Old");
}

#[tokio::test]
async fn the_file_of_a_running_server_is_not_moved_and_one_with_no_secrets_takes_any_key() {
    let (mut old, mut new) = (on_sqlite(&[]), Server::not_started(&[], &[]).await);
    old.start_again();
    old.mcp().await.create("Kept", json!([approval("ask", None)])).await;
    let database = old.data_dir().join("synapse.db");
    new.refuses(&["restore", database.to_str().unwrap()], "Stop that server first");
    old.kill();
    assert_says(new.must(&["restore", database.to_str().unwrap()]), "It holds no secrets");
    assert_eq!(new.kill_and_restart().await.run("Kept").await["status"], "paused");
}

#[tokio::test]
async fn a_database_of_an_earlier_schema_is_migrated_as_it_is_restored() {
    let mut server = Server::not_started(&[], &[("SYNAPSE_SECRET_KEY", &"1".repeat(64))]).await;
    rusqlite::Connection::open(server.file("old.db")).unwrap().execute_batch(SCHEMA_4).unwrap();
    server.must(&["restore", &server.file("old.db")]);
    let mcp = server.kill_and_restart().await;
    let run = mcp.settled(&mcp.call("list_waiting", json!({})).await["items"][0]).await;
    assert_eq!(mcp.answer(&run, json!("no")).await["response"], "Done: stored");
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_clean_stop_the_database_file_is_whole_by_itself() {
    let (mut old, mut new) =
        (on_sqlite(&[("SYNAPSE_RETENTION_DAYS", ""), ("SYNAPSE_PUBLIC_URL", "")]), Server::not_started(&[], &[]).await);
    old.start_again();
    old.mcp().await.create("Last", json!([approval("ask", None)])).await;
    old.signal("TERM");
    old.wait_for_exit();
    std::fs::copy(old.data_dir().join("synapse.db"), new.file("copy.db")).unwrap();
    new.must(&["restore", &new.file("copy.db")]);
    assert_eq!(new.kill_and_restart().await.run("Last").await["status"], "paused");
    old.refuses(&["backup", old.data_dir().join("secret.key").to_str().unwrap(), "--replace"], "is no backup");
}
