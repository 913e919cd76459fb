//! Copies a SQLite file into PostgreSQL and migrates it, in one transaction.

use std::sync::Arc;

use rusqlite::Connection as Sqlite;
use sqlx::AssertSqlSafe;
use synapse_base::limits::MIB;
use synapse_base::{Error, Result};
use synapse_tasks::run_blocking;
use tokio::sync::mpsc;

use super::from_postgres::version_number_in;
use super::schema::{Schema, Table};
use super::{CheckedBackup, IfThereIsData, Source, has_data};
use crate::migrations::Version;
use crate::postgres::{Transaction, bind_one, connect_alone, transact};
use crate::query::placeholders;
use crate::value::Rows;
use crate::{Tx, Value, db, migrations, sqlite};

/// With the widest table, this is well under a statement's 65,535 parameters.
const ROWS_PER_STATEMENT: usize = 500;
const BYTES_PER_STATEMENT: usize = 8 * MIB;

/// The rows of one `INSERT`.
struct Batch {
    /// The position of their table in the schema.
    table: usize,
    rows: Rows,
}

pub(super) async fn copy(
    backup: CheckedBackup,
    source: Source,
    url: &str,
    if_there_is_data: IfThereIsData,
) -> Result<()> {
    let mut session = connect_alone(url).await?;
    let old_schema = match version_number_in(&mut session).await? {
        Some(_) if if_there_is_data == IfThereIsData::Refuse => return Err(has_data("The database")),
        Some(number) => Some(Schema::of(Version::check("The database", number)?)?),
        None => None,
    };
    let schema = Schema::of(backup.version)?;
    let work = async |transaction: Transaction| {
        let tx = Tx::new(db::Transaction::Postgres(transaction.clone()), Arc::default());
        tx.execute_script("SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        migrations::ensure_suitable(&tx).await?;
        if let Some(old_schema) = &old_schema {
            tx.execute_script(&format!("DROP TABLE {}", old_schema.table_names())).await?;
        }
        tx.execute_script(&schema.script).await?;
        // A migration may have put rows in.
        tx.execute_script(&format!("TRUNCATE {}", schema.table_names())).await?;
        copy_rows(backup.database, &transaction, &schema.tables).await?;
        // Until it has counted their rows, the planner assumes that the tables are empty.
        tx.execute_script(&format!("ANALYZE {}", schema.table_names())).await?;
        migrations::run(tx.clone()).await?;
        tx.execute_script(&source.script()).await
    };
    transact(session, work, |_| ()).await
}

async fn copy_rows(backup: Sqlite, transaction: &Transaction, tables: &[Table]) -> Result<()> {
    let (sender, mut batches) = mpsc::channel(1);
    let tables_to_read = tables.to_vec();
    let reading =
        async { run_blocking(move || read(&backup, &tables_to_read, &sender)).await?.map_err(sqlite::translate) };
    let writing = async {
        while let Some(Batch { table, rows }) = batches.recv().await {
            insert(transaction, &tables[table], rows).await?;
        }
        Ok::<_, Error>(())
    };
    tokio::try_join!(writing, reading)?;
    Ok(())
}

fn read(backup: &Sqlite, tables: &[Table], batches: &mpsc::Sender<Batch>) -> rusqlite::Result<()> {
    for (position, table) in tables.iter().enumerate() {
        let mut select = backup.prepare(&table.select())?;
        let mut rows = select.query_map([], sqlite::decode)?.peekable();
        while rows.peek().is_some() {
            if batches.blocking_send(Batch { table: position, rows: next_batch(&mut rows)? }).is_err() {
                // The writer has failed, and says why.
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Takes as many rows as fit in one statement.
fn next_batch(rows: &mut impl Iterator<Item = rusqlite::Result<Vec<Value>>>) -> rusqlite::Result<Rows> {
    let mut batch = Rows::new();
    let mut bytes = 0;
    while batch.len() < ROWS_PER_STATEMENT && bytes < BYTES_PER_STATEMENT {
        let Some(row) = rows.next().transpose()? else { break };
        bytes += row.iter().map(Value::bytes).sum::<usize>();
        batch.push(row);
    }
    Ok(batch)
}

async fn insert(transaction: &Transaction, table: &Table, rows: Rows) -> Result<()> {
    let width = table.columns.len();
    let values: Vec<String> =
        (0..rows.len()).map(|row| format!("({})", placeholders(1 + row * width, width))).collect();
    let mut insert = sqlx::query(AssertSqlSafe(table.insert(&values.join(", "))));
    for row in rows {
        for (value, column) in row.into_iter().zip(&table.columns) {
            // SQLite's NULL has no type, and PostgreSQL asks for one.
            let typed = if value == Value::Text(None) { column.null.clone() } else { value };
            insert = bind_one(insert, typed);
        }
    }
    transaction.session().await?.execute(insert).await?;
    Ok(())
}
