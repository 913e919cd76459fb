//! One connection to SQLite: its settings, its statements, and their values and errors.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{CachedStatement, Connection, ErrorCode};
use synapse_base::{Error, Result};

use crate::errors::unavailable;
use crate::value::Rows;
use crate::{Query, Value};

/// How long to wait for a lock that another program holds.
pub(super) const LOCK_WAIT: Duration = Duration::from_secs(5);

/// The writer's connection, on which a caller's work runs.
#[derive(Clone)]
pub(crate) struct Transaction(pub(super) Arc<Mutex<Connection>>);

impl Transaction {
    pub(crate) fn rows(&self, query: Query) -> Result<Rows> {
        rows(&self.0.lock(), &query).map_err(translate)
    }

    pub(crate) fn execute(&self, query: Query) -> Result<u64> {
        let changed = bind(&self.0.lock(), &query).and_then(|mut statement| statement.raw_execute());
        changed.map(|rows| rows as u64).map_err(translate)
    }

    pub(crate) fn execute_script(&self, script: &str) -> Result<()> {
        self.0.lock().execute_batch(script).map_err(translate)
    }

    pub(super) fn command(&self, sql: &'static str) -> Result<()> {
        self.execute(Query { sql, parameters: Vec::new() })?;
        Ok(())
    }
}

pub(super) fn connect(path: &Path, settings: &str) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_prepared_statement_cache_capacity(128);
    // Without this SQLite compiles a statement again whenever a parameter might suit a partial index.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // SQLite's own `LOWER` knows only ASCII, so a search for "østby" would miss "Østby".
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("lower", 1, flags, |call| {
        Ok(call.get_raw(0).as_str_or_null()?.map(str::to_lowercase))
    })?;
    connection.execute_batch(settings)?;
    Ok(connection)
}

fn bind<'c>(connection: &'c Connection, query: &Query) -> rusqlite::Result<CachedStatement<'c>> {
    let mut statement = connection.prepare_cached(query.sql)?;
    // To SQLite `$2` is a name, numbered by where it first appears. Asking for a name is a search through them all.
    let mut is_bound = vec![false; query.parameters.len()];
    let mut sqlite_index = 0;
    for number in parameter_numbers(query.sql) {
        if !is_bound[number - 1] {
            is_bound[number - 1] = true;
            sqlite_index += 1;
            statement.raw_bind_parameter(sqlite_index, &query.parameters[number - 1])?;
        }
    }
    Ok(statement)
}

/// Yields the `N` of each `$N` in `sql`, in the order of the text.
fn parameter_numbers(sql: &str) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'$', sql.as_bytes())
        .filter_map(|dollar| sql[dollar + 1..].split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

pub(super) fn rows(connection: &Connection, query: &Query) -> rusqlite::Result<Rows> {
    bind(connection, query)?.raw_query().mapped(decode).collect()
}

pub(crate) fn decode(row: &rusqlite::Row<'_>) -> rusqlite::Result<Vec<Value>> {
    let value = |column| match row.get_ref(column)? {
        ValueRef::Integer(number) => Ok(Value::Integer(Some(number))),
        ValueRef::Blob(bytes) => Ok(Value::Bytes(Some(bytes.into()))),
        _ => row.get(column).map(Value::Text),
    };
    (0..row.as_ref().column_count()).map(value).collect()
}

impl ToSql for Value {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(place),
            Self::Bytes(bytes) => bytes.to_sql(place),
            Self::Text(text) => text.to_sql(place),
        }
    }
}

pub(crate) fn translate(cause: rusqlite::Error) -> Error {
    use ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, ReadOnly, SystemIoFailure};
    match cause.sqlite_error_code() {
        Some(CannotOpen | DatabaseBusy | DiskFull | ReadOnly | SystemIoFailure) => unavailable(cause),
        _ => Error::internal(format!("SQLite: {cause}")),
    }
}
