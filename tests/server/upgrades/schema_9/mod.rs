//! An upgrade in place from schema 9, with a run stopped in every way that one can be.
//!
//! `stored/make_schema_9.py` made the rows, and shows what each run does. The rows are what users have, so a change
//! that fails here needs a migration, not new rows.

mod outside;
mod runs;
mod workspace;

use serde_json::{Value, json};
use synapse_base::Timestamp;
use synapse_secrets::SecretKey;

use crate::support::{Mcp, Server};
use outside::Outside;

pub const TABLES: &str = concat!(
    "CREATE TABLE migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL);",
    include_str!("../../../../crates/store/migrations/0009_first_release.sql"),
);
const ROWS: &str = include_str!("../../stored/schema_9.sql");
const NOTES: &str = include_str!("../../stored/schema_9.json");

/// Minutes of downtime. The stored timers are due an hour after the kill.
const BEFORE_THE_TIMERS: i64 = 10;
const AFTER_THE_TIMERS: i64 = 90;

/// How the stored rows reach today's server.
enum Arrival {
    InPlace,
    FromBackup,
}

/// Today's server on the stored rows.
struct Upgraded {
    server: Server,
    /// The operator's client, and that of the workspace `acme`. Both use stored keys.
    mcp: Mcp,
    acme: Mcp,
    outside: Outside,
    notes: Value,
}

impl Upgraded {
    /// Starts the server as though it had been down for `minutes`.
    async fn after(minutes: i64) -> Self {
        Self::start(minutes, Arrival::InPlace).await
    }

    async fn start(minutes: i64, arrival: Arrival) -> Self {
        let notes: Value = serde_json::from_str(NOTES).unwrap();
        let outside = Outside::start().await;
        let killed_at = Timestamp::now().0 - minutes * 60_000;
        let mut rows = with_times_moved(ROWS, killed_at - notes["killed_at"].as_i64().unwrap());
        rows = with_address(rows, &notes, &outside.url);
        if matches!(arrival, Arrival::InPlace) && std::env::var_os("SYNAPSE_TEST_POSTGRES").is_some() {
            // The two databases spell bytes differently.
            rows = rows.replace(", X'", r", '\x");
        }

        let secret = |name: &str| notes["secrets"][name].as_str().unwrap();
        let model_url = format!("{}/v1", outside.url);
        let settings = [
            ("SYNAPSE_SECRET_KEY", secret("secret_key")),
            ("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1"),
            ("SYNAPSE_DEFAULT_MODEL", "openai/test"),
            ("OPENAI_BASE_URL", &model_url),
            ("OPENAI_API_KEY", "lent-key"),
        ];
        let script = [TABLES, &rows].concat();
        let server = match arrival {
            Arrival::InPlace => Server::start_on(&script, &settings).await,
            Arrival::FromBackup => restore_and_start(&script, &settings).await,
        };
        let mcp = Mcp::connect(&server.url, secret("operator")).await;
        let acme = Mcp::connect(&server.url, secret("acme")).await;
        Self { server, mcp, acme, outside, notes }
    }

    /// Starts the server, and lets it finish the jobs that the kill cut off. After that, nothing moves by itself.
    async fn at_rest() -> Self {
        let upgraded = Self::after(BEFORE_THE_TIMERS).await;
        upgraded.finish_cut_off_jobs().await;
        upgraded.outside.take_requests();
        upgraded
    }

    async fn finish_cut_off_jobs(&self) {
        for name in ["Model call", "Read", "Write", "Python"] {
            self.settled(name).await;
        }
        self.acme.settled(&self.run("Third in line")).await;
    }

    fn secret(&self, name: &str) -> &str {
        self.notes["secrets"][name].as_str().unwrap()
    }

    /// The arguments that name the stored run of this workflow.
    fn run(&self, name: &str) -> Value {
        json!({"run_id": self.notes["runs"][name].as_str().unwrap()})
    }

    async fn settled(&self, name: &str) -> Value {
        self.mcp.settled(&self.run(name)).await
    }

    /// Answers the run's first open question, and returns the run once it has paused again or ended.
    async fn answer(&self, name: &str, answer: Value) -> Value {
        self.mcp.answer(&self.settled(name).await, answer).await;
        self.settled(name).await
    }

    async fn retry(&self, name: &str) -> Value {
        self.mcp.call("retry_run", self.run(name)).await;
        self.settled(name).await
    }

    /// Exactly these requests have left since the last look, in this order.
    #[track_caller]
    fn assert_sent(&self, expected: &[&str]) {
        assert_eq!(self.outside.take_requests(), expected);
    }
}

async fn restore_and_start(script: &str, settings: &[(&str, &str)]) -> Server {
    let mut server = Server::not_started(&[], settings).await;
    let backup = server.file("old.db");
    rusqlite::Connection::open(&backup).unwrap().execute_batch(script).unwrap();
    server.must(&["restore", &backup]);
    server.start_again();
    server
}

#[tokio::test]
async fn a_backup_is_migrated_as_it_is_restored() {
    let upgraded = Upgraded::start(BEFORE_THE_TIMERS, Arrival::FromBackup).await;
    assert_completed(&upgraded.answer("Caller", json!("green")).await, "It is green");
}

#[track_caller]
fn assert_completed(run: &Value, response: impl Into<Value>) {
    assert_eq!((&run["status"], &run["response"]), (&json!("completed"), &response.into()), "{run}");
}

/// Moves every stored time, so that timers, sessions and links have the same age whenever the test runs. A time is a
/// count of milliseconds, and nothing else in the rows has 13 digits.
fn with_times_moved(rows: &str, milliseconds: i64) -> String {
    let ends_a_word = |character: char| !character.is_ascii_alphanumeric();
    let mut moved = String::new();
    for piece in rows.split_inclusive(ends_a_word) {
        let word = piece.trim_end_matches(ends_a_word);
        match word.parse::<i64>() {
            Ok(time) if word.len() == 13 => moved += &piece.replace(word, &(time + milliseconds).to_string()),
            _ => moved += piece,
        }
    }
    moved
}

/// Points the stored tools, app and provider at `url`. The secrets that were sealed for the old port are sealed again
/// for the new one, with their bindings spelt as schema 9 spelt them.
fn with_address(mut rows: String, notes: &Value, url: &str) -> String {
    let old_url = notes["outside"].as_str().unwrap();
    let key: SecretKey = notes["secrets"]["secret_key"].as_str().unwrap().parse().unwrap();
    for secret in notes["sealed_to_an_address"].as_array().unwrap() {
        let sealed = secret["sealed"].as_str().unwrap();
        let binding = secret["binding"].as_str().unwrap();
        let value = key.open(sealed, binding).expect("a stored secret should still open");
        rows = rows.replace(sealed, &key.seal(&value, &binding.replace(old_url, url)).unwrap());
    }
    rows.replace(old_url, url)
}
