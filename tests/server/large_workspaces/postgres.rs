//! PostgreSQL plans by averages, which say little of one large workspace among small ones. It counts the rows that it reads.

use std::time::Duration;

use serde_json::json;
use sqlx::{Connection, PgConnection};
use synapse_store::Location;

use super::call;
use crate::support::Server;

const CALLS: i64 = 50;

const MANY_ROWS: &str = "
    INSERT INTO actors (workspace_id, id, kind, name, created_at)
    SELECT id, 'act_0' || n, 'service', 'Service', 0 FROM generate_series(1, 2000) n, workspaces;
    INSERT INTO api_keys (workspace_id, id, actor_id, name, role, secret_hash, secret_start, created_at)
    SELECT workspace_id, id, id, name, 'viewer', id, '', 0 FROM actors WHERE name = 'Service';
    INSERT INTO definitions (workspace_id, kind, id, version, name, is_current, document)
    SELECT id, 'skill', 'old', n, 'old', 0, '{}' FROM generate_series(1, 2000) n, workspaces
    UNION ALL SELECT id, 'tool', 'tool' || n, 1, 'tool' || n, 0, '{}' FROM generate_series(1, 20000) n, workspaces;
    INSERT INTO audit_log (workspace_id, id, at, actor_id, actor_name, key_id, action, metadata)
    SELECT id, 'aud_0' || n, 0, 'a', 'A', '', 'other', '{}' FROM generate_series(1, 20000) n, workspaces;
    INSERT INTO workspaces (id, name, isolation, lent_providers, created_at, changed_at)
    SELECT 'ws_f' || n, 'Small ' || n, isolation, 0, 0, 0 FROM generate_series(1, 500) n, workspaces;
    ANALYZE actors, api_keys, audit_log, definitions, members, workspaces";

#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES"]
async fn a_call_reads_neither_the_other_actors_nor_the_earlier_versions_and_entries() {
    let mut server = Server::start().await;
    let Location::Postgres(url) = server.location() else { panic!("this is not PostgreSQL") };
    server.behind_its_back(MANY_ROWS).await;
    for edition in 0..CALLS {
        call(&server, "create_skill", json!({"name": "old", "description": "Old.", "body": format!("{edition}.")}))
            .await;
        call(&server, "list_audit_log", json!({})).await;
    }

    // A connection reports its counts at the latest when it ends.
    server.kill();
    let mut connection = PgConnection::connect(&url).await.unwrap();
    for table in ["actors", "audit_log", "definitions"] {
        let select = "SELECT seq_scan + idx_scan, seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables
                      WHERE relid = $1::regclass";
        let rows_read = loop {
            let (scans, rows): (i64, i64) =
                sqlx::query_as(select).bind(table).fetch_one(&mut connection).await.unwrap();
            if scans >= CALLS {
                break rows;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        };
        assert!(rows_read < 200 * CALLS, "{rows_read} rows were read from {table}");
    }
}
