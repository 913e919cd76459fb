//! Copies a SQLite file into PostgreSQL and migrates it, in one transaction.

use rusqlite::Connection as Sqlite;
use sqlx::AssertSqlSafe;
use synapse_base::limits::MIB;
use synapse_base::{Error, Result};
use tokio::sync::mpsc;

use super::from_postgres::version_in;
use super::schema::{self, Table};
use super::{IfThereIsData, Source, blocking, has_data};
use crate::postgres::{Transaction, bind_one, connect_alone, transact};
use crate::{Connection, Db, Rows, Tx, Value, migrations, sqlite};

/// With the widest table, this is well under a statement's 65,535 parameters.
const ROWS_A_STATEMENT: usize = 500;
const BYTES_A_STATEMENT: usize = 8 * MIB;

pub(super) async fn copy(
    backup: Sqlite,
    version: u32,
    source: Source,
    url: &str,
    if_there_is_data: IfThereIsData,
) -> Result<()> {
    let mut lent = connect_alone(url).await?;
    let old_tables = match version_in(&mut lent).await? {
        Some(_) if if_there_is_data == IfThereIsData::Refuse => return Err(has_data("The database")),
        Some(old) => schema::tables("The database", old)?.into_iter().map(|table| table.name).collect(),
        None => Vec::new(),
    };
    let tables = schema::tables("The backup", version)?;
    let work = async |transaction: Transaction| {
        let tx = Tx { db: Db(Connection::PostgresTx(transaction.clone())), afterwards: Default::default() };
        tx.execute_script("SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        migrations::ensure_suitable(&tx).await?;
        if !old_tables.is_empty() {
            tx.execute_script(&format!("DROP TABLE {}", old_tables.join(", "))).await?;
        }
        tx.execute_script(&schema::script("The backup", version)?).await?;
        // A migration may have put rows in.
        let names: Vec<_> = tables.iter().map(|table| table.name.as_str()).collect();
        tx.execute_script(&format!("TRUNCATE {}", names.join(", "))).await?;
        let ((sender, mut batches), same_tables) = (mpsc::channel(1), tables.clone());
        let write = async {
            while let Some((number, rows)) = batches.recv().await {
                insert(&transaction, &tables[number], rows).await?;
            }
            Ok::<_, Error>(())
        };
        tokio::try_join!(write, blocking(move || read(&backup, &same_tables, &sender).map_err(sqlite::translate)))?;
        // Until it has counted them, the planner takes the tables for empty.
        tx.execute_script(&format!("ANALYZE {}", names.join(", "))).await?;
        migrations::run(tx.clone()).await?;
        tx.execute_script(&source.script()).await
    };
    transact(lent, work, |_| ()).await
}

fn read(backup: &Sqlite, tables: &[Table], batches: &mpsc::Sender<(usize, Rows)>) -> rusqlite::Result<()> {
    for (number, table) in tables.iter().enumerate() {
        let mut select = backup.prepare(&table.select())?;
        let mut rows = select.query_map([], sqlite::decode)?.peekable();
        while rows.peek().is_some() {
            let (mut batch, mut bytes) = (Rows::new(), 0);
            while let Some(row) =
                rows.next_if(|_| batch.len() < ROWS_A_STATEMENT && bytes < BYTES_A_STATEMENT).transpose()?
            {
                bytes += row.iter().map(size).sum::<usize>();
                batch.push(row);
            }
            // The writer has failed, and says why.
            if batches.blocking_send((number, batch)).is_err() {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn size(value: &Value) -> usize {
    match value {
        Value::Text(Some(text)) => text.len(),
        Value::Bytes(Some(bytes)) => bytes.len(),
        _ => 8,
    }
}

async fn insert(transaction: &Transaction, table: &Table, rows: Rows) -> Result<()> {
    let width = table.columns.len();
    let places =
        |row: usize| (1..=width).map(|column| format!("${}", row * width + column)).collect::<Vec<_>>().join(", ");
    let values = (0..rows.len()).map(places).collect::<Vec<_>>().join("), (");
    let insert =
        sqlx::query(AssertSqlSafe(format!("INSERT INTO {} ({}) VALUES ({values})", table.name, table.column_names())));
    // SQLite's NULL has no type.
    let typed =
        |(value, (_, null)): (Value, &(String, Value))| if value == Value::Text(None) { null.clone() } else { value };
    let cells = rows.into_iter().flatten().zip(table.columns.iter().cycle()).map(typed);
    transaction.0.lock().await.execute(cells.fold(insert, bind_one)).await.map(drop)
}
