//! Copies one snapshot of PostgreSQL into a SQLite file, row by row.

use futures::TryStreamExt;
use rusqlite::Connection;
use sqlx::AssertSqlSafe;
use synapse_base::{Error, Result};
use synapse_tasks::run_blocking;
use tempfile::TempPath;
use tokio::sync::mpsc;

use super::schema::{Schema, Table};
use crate::migrations::{LOCK_OUT_MIGRATIONS, Version};
use crate::postgres::{Database, Session, decode, translate};
use crate::{FromRow, Value, sqlite};

const ROWS_IN_FLIGHT: usize = 64;
const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                        SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0";

struct Row {
    /// The position of its table in the schema.
    table: usize,
    values: Vec<Value>,
}

pub(super) async fn copy(database: &Database, draft: TempPath) -> Result<TempPath> {
    let mut session = database.acquire().await?;
    session.execute_script(LOCK_OUT_MIGRATIONS).await?;
    session.execute(sqlx::raw_sql(SNAPSHOT)).await?;
    let Some(number) = version_number_in(&mut session).await? else {
        return Err(Error::internal("This database has none of Synapse's tables. Check SYNAPSE_DATABASE_URL."));
    };
    let schema = Schema::of(Version::check("The database", number)?)?;
    let tables = schema.tables.clone();
    let (sender, rows) = mpsc::channel(ROWS_IN_FLIGHT);
    let writing = run_blocking(move || {
        write(&draft, &schema, rows).map_err(sqlite::translate)?;
        Ok(draft)
    });
    let (read, written) = tokio::join!(read(session, &tables, sender), writing);
    read?;
    written?
}

/// Returns `None` if Synapse has never used this database.
pub(super) async fn version_number_in(session: &mut Session) -> Result<Option<u32>> {
    let exists = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'migrations'";
    if session.fetch(sqlx::raw_sql(exists)).await?.is_empty() {
        return Ok(None);
    }
    let rows = session.fetch(sqlx::query("SELECT COUNT(applied_at) FROM migrations")).await?;
    Ok(Some(u32::from_row(decode(&rows[0])?)?))
}

async fn read(mut session: Session, tables: &[Table], rows: mpsc::Sender<Row>) -> Result<()> {
    for (position, table) in tables.iter().enumerate() {
        let mut stream = sqlx::query(AssertSqlSafe(table.select())).fetch(session.connection());
        while let Some(row) = stream.try_next().await.map_err(translate)? {
            if rows.send(Row { table: position, values: decode(&row)? }).await.is_err() {
                // The writer has failed, and says why.
                return Ok(());
            }
        }
    }
    Ok(())
}

fn write(draft: &TempPath, schema: &Schema, mut rows: mpsc::Receiver<Row>) -> rusqlite::Result<()> {
    let file = Connection::open(draft)?;
    // A draft that fails is thrown away, so it needs no journal.
    file.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
    file.execute_batch(&schema.script)?;
    let mut inserts = Vec::new();
    for table in &schema.tables {
        // A migration may have put rows in.
        file.execute(&format!("DELETE FROM {}", table.name), [])?;
        let placeholders = vec!["?"; table.columns.len()].join(", ");
        inserts.push(file.prepare(&table.insert(&format!("({placeholders})")))?);
    }
    while let Some(row) = rows.blocking_recv() {
        inserts[row.table].execute(rusqlite::params_from_iter(row.values))?;
    }
    file.execute_batch("COMMIT")
}
