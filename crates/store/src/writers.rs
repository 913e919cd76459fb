//! Waits for the transactions that may have read something before it was changed.

use std::time::{Duration, Instant};

use synapse_base::Result;

use crate::errors::unavailable;
use crate::{Store, install_sql};

const PAUSE: Duration = Duration::from_millis(2);
const PATIENCE: Duration = Duration::from_secs(1);

impl Store {
    /// Returns once the transactions that are writing to `table` have ended, and holds up none of them. From then on,
    /// each write to `table` is either committed or sees all that was committed before this call.
    ///
    /// PostgreSQL locks a statement's table before it takes its snapshot. SQLite has one writer, and so needs no wait.
    pub async fn outlast_writers_of(&self, table: &str) -> Result<()> {
        if !self.is_postgres() {
            return Ok(());
        }
        let select = install_sql!(
            "SELECT virtualtransaction FROM pg_locks
             WHERE relation = to_regclass($1) AND mode = 'RowExclusiveLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            table,
        );
        let began = Instant::now();
        let mut awaited: Vec<String> = self.all(select.clone()).await?;
        while !awaited.is_empty() {
            if began.elapsed() > PATIENCE {
                return Err(unavailable(format!("a write to {table} does not end")));
            }
            tokio::time::sleep(PAUSE).await;
            let writers: Vec<String> = self.all(select.clone()).await?;
            awaited.retain(|writer| writers.contains(writer));
        }
        Ok(())
    }
}
