//! The tables that a version of the schema has. They come from the migrations, so a new one cannot be forgotten, and
//! no name in a statement comes from a file.

use rusqlite::Connection;
use synapse_base::Result;

use crate::Value;
use crate::migrations::{self, LOG, SCRIPTS};
use crate::sqlite::translate;

#[derive(Clone)]
pub(super) struct Table {
    pub(super) name: String,
    /// Each with the NULL of its type.
    pub(super) columns: Vec<(String, Value)>,
}

impl Table {
    pub(super) fn column_names(&self) -> String {
        self.columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn select(&self) -> String {
        format!("SELECT {} FROM {}", self.column_names(), self.name)
    }
}

/// What makes the empty tables of `version`, which is that of `what`.
pub(super) fn script(what: &str, version: u32) -> Result<String> {
    migrations::after(what, version)?;
    Ok(format!("{LOG};\n{}", SCRIPTS[..version as usize].concat()))
}

/// Each comes after those that it refers to.
pub(super) fn tables(what: &str, version: u32) -> Result<Vec<Table>> {
    const IN_ORDER: &str = "
        WITH RECURSIVE depths (name, depth) AS (
          SELECT name, 0 FROM sqlite_schema WHERE type = 'table'
          UNION
          SELECT t.name, depth + 1 FROM depths, sqlite_schema t, pragma_foreign_key_list(t.name) f WHERE f.`table` = depths.name)
        SELECT name FROM depths GROUP BY name ORDER BY MAX(depth), name";
    let script = script(what, version)?;
    let read = || {
        let empty = Connection::open_in_memory()?;
        empty.execute_batch(&script)?;
        let column = |row: &rusqlite::Row<'_>| {
            let null = match row.get::<_, String>(1)?.as_str() {
                "BIGINT" => Value::Integer(None),
                "BYTEA" => Value::Bytes(None),
                _ => Value::Text(None),
            };
            Ok((row.get(0)?, null))
        };
        let mut columns = empty.prepare("SELECT name, type FROM pragma_table_info(?)")?;
        let table = |row: &rusqlite::Row<'_>| {
            let name: String = row.get(0)?;
            Ok(Table { columns: columns.query_map([&name], column)?.collect::<rusqlite::Result<_>>()?, name })
        };
        empty.prepare(IN_ORDER)?.query_map([], table)?.collect::<rusqlite::Result<_>>()
    };
    read().map_err(translate)
}
