//! Inserts many rows in few statements, because on PostgreSQL each statement is a round trip.

use std::sync::OnceLock;

use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_base::Result;

use crate::query::placeholders;
use crate::{Query, Tx, Value, WorkspaceId};

/// There are few sizes, so that few statements are prepared.
const ROWS_PER_STATEMENT: [usize; 3] = [64, 8, 1];

/// An `INSERT` of rows that have the workspace and `N` more columns.
pub struct Insert<const N: usize>(Statements);

impl<const N: usize> Insert<N> {
    pub const fn new(before_values: &'static str, after_values: &'static str) -> Self {
        Self(Statements { before_values, after_values, columns: N, texts: OnceLock::new() })
    }

    pub async fn run(&'static self, tx: &Tx, workspace: &WorkspaceId, rows: Vec<[Value; N]>) -> Result<()> {
        self.0.run(tx, workspace, rows.into_flattened()).await
    }
}

/// The part of an [`Insert`] that is not generic, and so is compiled once.
struct Statements {
    before_values: &'static str,
    after_values: &'static str,
    columns: usize,
    /// There is one text for each size in [`ROWS_PER_STATEMENT`].
    texts: OnceLock<[String; ROWS_PER_STATEMENT.len()]>,
}

impl Statements {
    fn run<'a>(&'static self, tx: &'a Tx, workspace: &'a WorkspaceId, cells: Vec<Value>) -> BoxFuture<'a, Result<()>> {
        let texts = self.texts.get_or_init(|| ROWS_PER_STATEMENT.map(|rows| self.text_for(rows)));
        let mut cells = cells.into_iter();
        let insert_all = async move {
            for (sql, rows) in texts.iter().zip(ROWS_PER_STATEMENT) {
                let cells_per_statement = rows * self.columns;
                while cells.len() >= cells_per_statement {
                    let mut parameters = vec![Value::from(workspace)];
                    parameters.extend(cells.by_ref().take(cells_per_statement));
                    tx.execute(Query { sql, parameters }).await?;
                }
            }
            Ok(())
        };
        insert_all.boxed()
    }

    /// Every row starts with the workspace, which is `$1`.
    fn text_for(&self, rows: usize) -> String {
        let values: Vec<String> =
            (0..rows).map(|row| format!("($1, {})", placeholders(2 + row * self.columns, self.columns))).collect();
        format!("{} VALUES {} {}", self.before_values, values.join(", "), self.after_values)
    }
}
