//! Copies one snapshot of PostgreSQL into a SQLite file, row by row.

use futures::TryStreamExt;
use rusqlite::Connection;
use sqlx::AssertSqlSafe;
use synapse_base::{Error, Result};
use tempfile::TempPath;
use tokio::sync::mpsc;

use super::blocking;
use super::schema::{self, Table};
use crate::postgres::{Database, Lent, decode, translate};
use crate::{FromRow, Value, migrations, sqlite};

const ROWS_IN_FLIGHT: usize = 64;
const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                        SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0";

pub(super) async fn copy(database: &Database, draft: TempPath) -> Result<TempPath> {
    let mut lent = database.lend().await?;
    lent.execute_script(migrations::HOLD_OFF).await?;
    lent.execute(sqlx::raw_sql(SNAPSHOT)).await?;
    let version = version_in(&mut lent).await?;
    let version = version
        .ok_or_else(|| Error::internal("This database has none of Synapse's tables. Check SYNAPSE_DATABASE_URL."))?;
    let (script, tables) = (schema::script("The database", version)?, schema::tables("The database", version)?);
    let ((sender, rows), same_tables) = (mpsc::channel(ROWS_IN_FLIGHT), tables.clone());
    let write = blocking(move || write(&draft, &script, &same_tables, rows).map(|()| draft).map_err(sqlite::translate));
    let read = async move {
        for (number, table) in tables.iter().enumerate() {
            let mut stream = sqlx::query(AssertSqlSafe(table.select())).fetch(&mut *lent.connection);
            while let Some(row) = stream.try_next().await.map_err(translate)? {
                // The writer has failed, and says why.
                if sender.send((number, decode(&row)?)).await.is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    };
    let (read, written): (Result<()>, _) = tokio::join!(read, write);
    read.and(written)
}

/// `None` if Synapse has never been there.
pub(super) async fn version_in(lent: &mut Lent) -> Result<Option<u32>> {
    let exists = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'migrations'";
    if lent.fetch(sqlx::raw_sql(exists)).await?.is_empty() {
        return Ok(None);
    }
    u32::from_row(decode(&lent.fetch(sqlx::query("SELECT COUNT(applied_at) FROM migrations")).await?[0])?).map(Some)
}

fn write(
    draft: &TempPath,
    script: &str,
    tables: &[Table],
    mut rows: mpsc::Receiver<(usize, Vec<Value>)>,
) -> rusqlite::Result<()> {
    let file = Connection::open(draft)?;
    // A draft that fails is thrown away, so it needs no journal.
    file.execute_batch(&format!("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; {script}"))?;
    let mut inserts = Vec::new();
    for table in tables {
        // A migration may have put rows in.
        file.execute(&format!("DELETE FROM {}", table.name), [])?;
        let places = vec!["?"; table.columns.len()].join(", ");
        inserts.push(file.prepare(&format!(
            "INSERT INTO {} ({}) VALUES ({places})",
            table.name,
            table.column_names()
        ))?);
    }
    while let Some((number, row)) = rows.blocking_recv() {
        inserts[number].execute(rusqlite::params_from_iter(row))?;
    }
    file.execute_batch("COMMIT")
}
