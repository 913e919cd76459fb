//! Reads or deletes the rows of many ids in few statements, because on PostgreSQL each statement is a round trip.

use std::sync::OnceLock;

use synapse_base::Result;

use crate::query::placeholders;
use crate::{Db, FromRow, Query, Reach, Tx, Value, WorkspaceId, check_sql};

pub const IDS_PER_STATEMENT: usize = 100;

/// A statement in one workspace that ends with `IN` and a list of ids.
pub struct InList {
    start: &'static str,
    for_one: OnceLock<String>,
    for_many: OnceLock<String>,
}

impl InList {
    /// `start` is all that comes before `IN`, such as `DELETE FROM runs WHERE workspace_id = $1 AND id`.
    pub const fn new(start: &'static str) -> Self {
        check_sql(start, 1, Reach::Workspace);
        Self { start, for_one: OnceLock::new(), for_many: OnceLock::new() }
    }

    pub async fn execute(&'static self, tx: &Tx, workspace: &WorkspaceId, ids: &[impl AsRef<str>]) -> Result<()> {
        for some in ids.chunks(IDS_PER_STATEMENT) {
            tx.execute(self.query(workspace, some)).await?;
        }
        Ok(())
    }

    pub async fn all<T: FromRow>(
        &'static self,
        db: &Db,
        workspace: &WorkspaceId,
        ids: &[impl AsRef<str>],
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for some in ids.chunks(IDS_PER_STATEMENT) {
            rows.extend(db.all(self.query(workspace, some)).await?);
        }
        Ok(rows)
    }

    /// A short list is filled up with repeats, so that only two statements are prepared. One id has its own, because
    /// PostgreSQL takes a millisecond to plan a long list.
    fn query(&'static self, workspace: &WorkspaceId, ids: &[impl AsRef<str>]) -> Query {
        let (text, length) = if ids.len() == 1 { (&self.for_one, 1) } else { (&self.for_many, IDS_PER_STATEMENT) };
        let sql = text.get_or_init(|| format!("{} IN ({})", self.start, placeholders(2, length)));
        let mut parameters = vec![Value::from(workspace)];
        parameters.extend(ids.iter().cycle().take(length).map(|id| Value::from(id.as_ref())));
        Query { sql, parameters }
    }
}
