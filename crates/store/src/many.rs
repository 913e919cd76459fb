//! Inserts many rows in few statements. On PostgreSQL each statement is a round trip.

use std::sync::OnceLock;

use synapse_base::Result;

use crate::{Query, Tx, Value, WorkspaceId};

/// Few sizes, so that few statements are prepared.
const ROWS_A_STATEMENT: [usize; 3] = [64, 8, 1];

/// An `INSERT` of rows that have the workspace and `N` more columns.
pub struct Insert<const N: usize> {
    before_values: &'static str,
    after_values: &'static str,
    texts: OnceLock<[String; ROWS_A_STATEMENT.len()]>,
}

impl<const N: usize> Insert<N> {
    pub const fn new(before_values: &'static str, after_values: &'static str) -> Self {
        Self { before_values, after_values, texts: OnceLock::new() }
    }

    pub async fn run(&'static self, tx: &Tx, workspace: &WorkspaceId, rows: Vec<[Value; N]>) -> Result<()> {
        let row = |row: usize| {
            format!("($1{})", (0..N).map(|column| format!(", ${}", 2 + row * N + column)).collect::<String>())
        };
        let text = |size| {
            format!(
                "{} VALUES {} {}",
                self.before_values,
                (0..size).map(row).collect::<Vec<_>>().join(", "),
                self.after_values
            )
        };
        let mut rows = rows.into_iter();
        for (sql, size) in self.texts.get_or_init(|| ROWS_A_STATEMENT.map(text)).iter().zip(ROWS_A_STATEMENT) {
            while rows.len() >= size {
                let parameters = [workspace.into()].into_iter().chain(rows.by_ref().take(size).flatten()).collect();
                tx.execute(Query { sql, parameters }).await?;
            }
        }
        Ok(())
    }
}
