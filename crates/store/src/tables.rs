//! Every table that holds a workspace's rows, for exporting it and for deleting it.

use serde_json::Value as JsonValue;
use synapse_base::Result;
use synapse_base::json::Object;

use crate::{Db, Query, Tx, Value, WorkspaceId};

struct Table {
    name: &'static str,
    delete: &'static str,
    export: Option<Export>,
}

struct Export {
    /// The key's first. Those that hold JSON end in `*`.
    columns: &'static [&'static str],
    keys: usize,
    first_page: &'static str,
    next_page: &'static str,
}

/// `after` has a parameter for each key. A table with no columns named holds secrets, or what follows from the others.
macro_rules! table {
    ($name:literal) => { table!(@ $name, None) };
    ($name:literal, [$key:literal $(, $keys:literal)*] > $after:literal, $($plain:literal)*, json $($json:literal)*, $rows:literal a page $(where $only:literal)?) => {{
        macro_rules! page {
            ($condition:expr) => {
                concat!(
                    "SELECT ", $key, $(", ", $keys,)* $(", ", $plain,)* $(", ", $json,)* " FROM ", $name, " WHERE workspace_id = $1",
                    $(" AND ", $only,)? $condition, " ORDER BY ", $key, $(", ", $keys,)* " LIMIT ", $rows
                )
            };
        }
        table!(@ $name, Some(Export {
            columns: &[$key, $($keys,)* $($plain,)* $(concat!($json, "*"),)*],
            keys: [$key $(, $keys)*].len(),
            first_page: page!(""),
            next_page: page!(concat!(" AND (", $key, $(", ", $keys,)* ") > (", $after, ")")),
        }))
    }};
    (@ $name:literal, $export:expr) => {
        Table { name: $name, delete: concat!("DELETE FROM ", $name, " WHERE workspace_id = $1"), export: $export }
    };
}

/// Each comes after those that it refers to. Synapse AI's runs have ids before `run`, and are their person's own.
#[rustfmt::skip]
const TABLES: &[Table] = &[
    table!("actors", ["id"] > "$2", "kind" "name" "email" "maker_id" "created_at", json, 500 a page),
    table!("members", ["actor_id"] > "$2", "role" "(SELECT email FROM people WHERE id = actor_id) AS email", json, 500 a page),
    table!("api_keys", ["id"] > "$2", "actor_id" "name" "role" "created_at" "revoked_at", json "granted", 500 a page),
    table!("invitations"),
    table!("passes"),
    table!("confirm_tokens"),
    table!("audit_log", ["id"] > "$2", "at" "actor_id" "actor_name" "actor_email" "key_id" "action", json "metadata", 500 a page where "operator_only = 0"),
    table!("ledger", ["id"] > "$2", "at" "amount" "run_id", json "details", 500 a page),
    table!("balances"),
    table!("daily_usage"),
    table!("variables", ["name"] > "$2", "updated_at", json "hosts", 500 a page),
    table!("apps"),
    table!("app_grants"),
    table!("definitions", ["kind", "id", "version"] > "$2, $3, $4", "name" "is_current", json "document", 50 a page where "kind <> 'tool'"),
    table!("workflows", ["id"] > "$2", "name" "version" "created_at" "updated_at", json, 500 a page),
    table!("workflow_versions", ["workflow_id", "version"] > "$2, $3", "created_at" "actor_id", json "document", 20 a page),
    table!("workflow_children"),
    table!("workflow_tools"),
    table!("workflow_agents"),
    table!("workflow_bases"),
    table!("webhooks", ["workflow_id"] > "$2", "actor_name" "created_at", json, 500 a page),
    table!("schedules", ["id"] > "$2", "name" "target_type" "target_id" "actor_name" "next_run_at", json "settings" "firings", 200 a page),
    table!("runs", ["id"] > "$2", "workflow_id" "workflow_name" "workflow_version" "session_id" "status" "actor_id" "actor_name" "created_at" "updated_at", json "summary" "snapshot", 50 a page where "id > 'run'"),
    table!("run_values", ["run_id", "owner", "name"] > "$2, $3, $4", , json "value", 10 a page where "run_id > 'run'"),
    table!("run_history", ["run_id", "upto"] > "$2, $3", , json "records", 50 a page where "run_id > 'run'"),
    table!("questions", ["run_id", "ticket"] > "$2, $3", "status" "asked_at" "closed_at" "answered_by" "approved", json "question", 50 a page where "run_id > 'run'"),
    table!("chat_turns", ["session_id", "position"] > "$2, $3", "run_id" "customer_id" "user_id" "message", json "transcript", 50 a page where "run_id > 'run'"),
    table!("tasks"),
    table!("places"),
    table!("jobs"),
    table!("memory_scopes", ["scope"] > "$2", "level" "customer_id" "user_id", json, 500 a page),
    table!("memories", ["id"] > "$2", "scope" "kind" "voice" "speaker" "said_at" "day" "document_id" "superseded_by" "superseded_on" "content", json "metadata", 500 a page),
    table!("memory_sources", ["fact_id", "turn_id"] > "$2, $3", , json, 500 a page),
    table!("ingestions"),
    table!("conversations"),
    table!("conversation_messages", ["scope", "conversation_id", "position"] > "$2, $3, $4", "role" "at" "content", json, 100 a page),
    table!("erasures", ["id"] > "$2", , json "receipt", 500 a page),
    table!("knowledge_bases", ["id"] > "$2", "name" "description" "is_active" "created_at", json, 500 a page),
    table!("documents", ["id"] > "$2", "kb_id" "name" "revision" "sha256", json "fields", 500 a page),
    table!("passages", ["revision", "position"] > "$2, $3", "kb_id" "text", json "location", 500 a page),
];

/// Deletes all of the workspace's rows but its own.
pub async fn purge(tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
    for table in TABLES.iter().rev() {
        tx.execute(Query { sql: table.delete, parameters: vec![workspace.into()] }).await?;
    }
    Ok(())
}

/// The rows that follow `last`, which is the [place](place_of) of the last one before. Each names its `table`. Empty at the end.
pub async fn export(db: &Db, workspace: &WorkspaceId, last: Option<&Object>) -> Result<Vec<Object>> {
    let exported = TABLES.iter().filter_map(|table| Some((table.name, table.export.as_ref()?)));
    let is_of = |row: &Object, name: &str| row.get("table").is_some_and(|table| table == name);
    for (name, export) in exported.skip_while(|(name, _)| last.is_some_and(|last| !is_of(last, name))) {
        let mut query = Query { sql: export.first_page, parameters: vec![workspace.into()] };
        if let Some(last) = last.filter(|last| is_of(last, name)) {
            query.sql = export.next_page;
            let value = |key: &JsonValue| key.as_i64().map_or_else(|| key.as_str().into(), Value::from);
            query.parameters.extend(last.values().skip(1).map(value));
        }
        let rows = db.all::<Vec<Value>>(query).await?;
        if !rows.is_empty() {
            return Ok(rows.into_iter().map(|row| export.named(name, row)).collect());
        }
    }
    Ok(Vec::new())
}

/// What [`export`] needs of a row to go on after it.
pub fn place_of(row: &Object) -> Object {
    let table = TABLES.iter().find(|table| row["table"] == table.name).and_then(|table| table.export.as_ref());
    row.iter()
        .take(1 + table.map_or(0, |export| export.keys))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

impl Export {
    fn named(&self, table: &str, row: Vec<Value>) -> Object {
        let cell = |(column, value): (&&str, Value)| {
            let value = match value {
                Value::Text(Some(text)) if column.ends_with('*') => serde_json::from_str(&text).unwrap_or(text.into()),
                Value::Text(text) => text.into(),
                Value::Integer(number) => number.into(),
                Value::Bytes(_) => JsonValue::Null,
            };
            (column.rsplit(' ').next().unwrap_or(column).trim_end_matches('*').into(), value)
        };
        [("table".into(), table.into())].into_iter().chain(self.columns.iter().zip(row).map(cell)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_table_with_a_workspace_is_listed() {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        crate::migrations::SCRIPTS.iter().for_each(|script| database.execute_batch(script).unwrap());
        let select = "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'workspace_id'";
        let mut select = database.prepare(select).unwrap();
        let found: BTreeSet<String> = select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        assert_eq!(found, super::TABLES.iter().map(|table| table.name.into()).collect());
    }
}
