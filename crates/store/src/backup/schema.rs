//! The tables that a version of the schema has. They come from the migrations, so a new one cannot be forgotten, and
//! no name in a statement comes from a file.

use rusqlite::Connection;
use synapse_base::Result;

use crate::Value;
use crate::migrations::{CREATE_LOG, Version};
use crate::sqlite::translate;

/// Lists the tables so that each comes after those that it refers to.
const TABLES_IN_ORDER: &str = "
    WITH RECURSIVE depths (name, depth) AS (
      SELECT name, 0 FROM sqlite_schema WHERE type = 'table'
      UNION
      SELECT t.name, depth + 1 FROM depths, sqlite_schema t, pragma_foreign_key_list(t.name) f
      WHERE f.`table` = depths.name)
    SELECT name FROM depths GROUP BY name ORDER BY MAX(depth), name";

#[derive(Clone)]
pub(super) struct Schema {
    /// This script makes the tables. A migration in it may also put rows in.
    pub(super) script: String,
    /// Each table comes after those that it refers to.
    pub(super) tables: Vec<Table>,
}

#[derive(Clone)]
pub(super) struct Table {
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    name: String,
    /// The NULL of this column's type.
    pub(super) null: Value,
}

impl Schema {
    pub(super) fn of(version: Version) -> Result<Self> {
        let mut script = format!("{CREATE_LOG};\n");
        for migration in version.applied() {
            script += migration.script;
        }
        let tables = tables_made_by(&script).map_err(translate)?;
        Ok(Self { script, tables })
    }

    pub(super) fn table_names(&self) -> String {
        self.tables.iter().map(|table| table.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}

impl Table {
    fn column_names(&self) -> String {
        self.columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn select(&self) -> String {
        format!("SELECT {} FROM {}", self.column_names(), self.name)
    }

    /// `values` has one list of placeholders in brackets for each row.
    pub(super) fn insert(&self, values: &str) -> String {
        format!("INSERT INTO {} ({}) VALUES {values}", self.name, self.column_names())
    }
}

fn tables_made_by(script: &str) -> rusqlite::Result<Vec<Table>> {
    let database = Connection::open_in_memory()?;
    database.execute_batch(script)?;
    let mut select_tables = database.prepare(TABLES_IN_ORDER)?;
    let mut select_columns = database.prepare("SELECT name, type FROM pragma_table_info(?)")?;
    let mut tables = Vec::new();
    for name in select_tables.query_map([], |row| row.get::<_, String>(0))? {
        let name = name?;
        let columns = select_columns.query_map([&name], read_column)?.collect::<rusqlite::Result<_>>()?;
        tables.push(Table { name, columns });
    }
    Ok(tables)
}

fn read_column(row: &rusqlite::Row<'_>) -> rusqlite::Result<Column> {
    let null = match row.get::<_, String>(1)?.as_str() {
        "BIGINT" => Value::Integer(None),
        "BYTEA" => Value::Bytes(None),
        _ => Value::Text(None),
    };
    Ok(Column { name: row.get(0)?, null })
}
