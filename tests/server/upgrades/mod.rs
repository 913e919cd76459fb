//! What an earlier version stored opens, whole.

pub mod schema_9;

use synapse_store::Location;

use crate::support::{Output, Server, assert_says};

/// Makes a database that says it has schema 8, which was never released.
pub fn database_of_schema_8() -> String {
    let log: String = (1..=8).map(|version| format!("INSERT INTO migrations VALUES ({version}, 0);")).collect();
    format!("{}{log}", schema_9::TABLES)
}

#[tokio::test]
async fn a_database_from_before_the_first_release_is_refused() {
    let server = Server::not_started(&[], &[]).await;
    std::fs::create_dir_all(server.data_dir()).unwrap();
    let script = database_of_schema_8();
    match server.location() {
        Location::Sqlite(path) => rusqlite::Connection::open(path).unwrap().execute_batch(&script).unwrap(),
        Location::Postgres(_) => server.behind_its_back(&script).await,
    }
    let refusal = Output::of(&mut server.serve_command(), "").stderr;
    assert_says(&refusal, "The database has schema version 8, but this Synapse reads only 9 and later");
    assert_says(&refusal, "Open it with the first release of Synapse");
}
