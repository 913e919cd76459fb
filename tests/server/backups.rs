//! Backups, and the move between the databases. On PostgreSQL, each goes both ways.

use std::collections::BTreeMap;

use rusqlite::types::Value as Cell;
use serde_json::{Value, json};
use synapse_store::Location;

use crate::support::{Output, Provider, Server, approval, assert_says, each, eventually, llm};
use crate::tools::{call, create_tool};
use crate::upgrades::database_of_schema_8;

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
    pub fn must(&self, arguments: &[&str]) -> String {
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
    let paused = mcp.run("Pay").await;
    let thinking = mcp.start("Think").await;
    let _under_way = provider.next().await;
    let file = old.file("first.backup");
    assert_says(old.cli(&["backup", &file]), "The secret key is not in it");
    assert_eq!(old.cli_json(&["call", "list_audit_log"])["items"][0]["action"], "backup");
    assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("s3cret"));
    old.kill();

    let between = on_sqlite(&[]);
    let mut new = Server::not_started(&[], &provider.settings()).await;
    between.must(&["restore", &file, "--moved"]);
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
    let file = server.file("backup");
    let bad = server.file("bad");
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
    let mut old = on_sqlite(&[]);
    let mut new = Server::not_started(&[], &[]).await;
    old.start_again();
    old.mcp().await.create("Kept", json!([approval("ask", None)])).await;
    let database = old.data_dir().join("synapse.db");
    new.refuses(&["restore", database.to_str().unwrap()], "Stop that server first");
    old.kill();
    assert_says(new.must(&["restore", database.to_str().unwrap()]), "It holds no secrets");
    assert_eq!(new.kill_and_restart().await.run("Kept").await["status"], "paused");
}

#[tokio::test]
async fn a_backup_from_before_the_first_release_is_refused() {
    let server = Server::not_started(&[], &[]).await;
    let file = server.file("old.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch(&database_of_schema_8()).unwrap();
    server.refuses(&["restore", &file], "The backup has schema version 8, but this Synapse reads only 9 and later");
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_clean_stop_the_database_file_is_whole_by_itself() {
    let mut old = on_sqlite(&[("SYNAPSE_RETENTION_DAYS", ""), ("SYNAPSE_PUBLIC_URL", "")]);
    let mut new = Server::not_started(&[], &[]).await;
    old.start_again();
    old.mcp().await.create("Last", json!([approval("ask", None)])).await;
    old.signal("TERM");
    old.wait_for_exit();
    std::fs::copy(old.data_dir().join("synapse.db"), new.file("copy.db")).unwrap();
    new.must(&["restore", &new.file("copy.db")]);
    assert_eq!(new.kill_and_restart().await.run("Last").await["status"], "paused");
    old.refuses(&["backup", old.data_dir().join("secret.key").to_str().unwrap(), "--replace"], "is no backup");
}

/// A server that is restored from a backup, in which two runs wait for an approval before two payments.
async fn restored_with_two_runs(site: &Provider) -> (Server, [Value; 2]) {
    let mut server = Server::start_with(&[], &site.settings()).await;
    let mcp = server.mcp().await;
    for name in ["pay", "tip"] {
        create_tool(&mcp, name, "POST", format!("{}/{name}", site.url)).await;
    }
    let steps = [approval("ask", Some("pay")), call("pay", json!({}), Some("tip")), call("tip", json!({}), None)];
    mcp.create("Pay", json!(steps)).await;
    mcp.create("Rent", json!([call("pay", json!({}), None)])).await;
    let schedule = json!({"name": "Daily", "target_id": "Rent", "interval_value": 1, "interval_unit": "days"});
    mcp.call("create_schedule", schedule).await;
    let runs = [mcp.run("Pay").await, mcp.run("Pay").await];
    let file = server.file("backup");
    server.cli(&["backup", &file]);
    server.kill();
    server.must(&["restore", &file, "--replace"]);
    (server, runs)
}

#[tokio::test]
async fn a_restored_run_asks_before_each_write_until_one_had_not_been_sent() {
    let site = Provider::start().await;
    let (mut server, [ahead, behind]) = restored_with_two_runs(&site).await;
    let mcp = server.kill_and_restart().await;
    let mut run = mcp.answer(&ahead, json!("yes")).await;
    for tool in ["pay", "tip"] {
        let question = &run["human_input_required"];
        assert_eq!((&question["kind"], &question["context"]["tool"]), (&json!("unknown_outcome"), &json!(tool)));
        assert_says(&question["prompt"], "restored from a backup");
        run = mcp.answer(&run, json!("happened")).await;
    }
    assert_eq!(run["status"], "completed");
    site.assert_no_more_calls().await;

    let asked = mcp.answer(&behind, json!("yes")).await;
    let receive = async {
        site.next().await.respond("paid");
        site.next().await.respond("tipped");
    };
    assert_eq!(tokio::join!(mcp.answer(&asked, json!("try_again")), receive).0["response"], "tipped");
}

#[tokio::test]
async fn one_command_releases_all_restored_runs() {
    let site = Provider::start().await;
    let (mut server, [asked, unasked]) = restored_with_two_runs(&site).await;
    let mcp = server.kill_and_restart().await;
    assert_eq!(mcp.answer(&asked, json!("yes")).await["status"], "paused");
    assert_eq!(server.cli_json(&["call", "release_restored_runs"]), json!({"runs": 2, "writes": 1}));
    let receive = async {
        for _ in 0..4 {
            site.next().await.respond("done");
        }
    };
    assert_eq!(tokio::join!(mcp.answer(&unasked, json!("yes")), receive).0["status"], "completed");
    assert_eq!(mcp.settled(&asked).await["status"], "completed");
}

#[tokio::test]
async fn a_schedule_asks_about_a_time_that_passed_before_the_restore() {
    let site = Provider::start().await;
    let (mut server, _) = restored_with_two_runs(&site).await;
    let mcp = server.restart_after_days(2).await;
    let fired = async || mcp.call("list_runs", json!({"orchestration_id": "Rent"})).await["runs"].get(0).cloned();
    assert_eq!(mcp.settled(&eventually(fired).await).await["questions"][0]["kind"], "unknown_outcome");
    site.assert_no_more_calls().await;
}

#[tokio::test]
async fn the_copy_of_a_killed_restore_is_gone_after_the_next_restore_or_start() {
    let mut old = on_sqlite(&[]);
    old.start_again();
    let mcp = old.mcp().await;
    mcp.create("Ask", json!([approval("ask", None)])).await;
    mcp.call("run_orchestration", json!({"orchestration_id": "Ask", "message": "private ".repeat(400_000)})).await;
    let file = old.file("backup");
    old.cli(&["backup", &file]);
    for starts in [true, false] {
        let mut new = on_sqlite(&[]);
        let folder = new.data_dir();
        let has_a_copy = || {
            let mut files = std::fs::read_dir(&folder).into_iter().flatten().flatten();
            files.any(|file| file.file_name().to_string_lossy().contains("draft"))
        };
        // A restore may end before it is seen at work.
        while !has_a_copy() {
            let mut restore = new.command(&["restore", &file, "--replace"]).spawn().unwrap();
            while !has_a_copy() && restore.try_wait().unwrap().is_none() {}
            _ = restore.kill();
            restore.wait().unwrap();
        }
        if starts {
            new.start_again()
        } else {
            _ = new.must(&["restore", &file, "--replace"])
        }
        assert!(!has_a_copy());
    }
}
