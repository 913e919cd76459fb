//! The rows by which all nodes keep to one limit. Each says that no job of a destination starts before a time: a host's
//! row holds a pause that it asked for, and the row of a destination with limits holds the start of its next call.

use synapse_base::Result;

use super::pace::{self, Micros};
use crate::{Db, Tx, WorkspaceId, install_sql, row, sql};

row! {
    pub(super) struct Throttle {
        pub(super) workspace: WorkspaceId,
        pub(super) destination: String,
        pub(super) not_before: Micros,
    }
}

pub(super) async fn in_force(db: &Db) -> Result<Vec<Throttle>> {
    let select =
        install_sql!("SELECT workspace_id, destination, not_before FROM throttles WHERE not_before > $1", pace::now());
    db.all(select).await
}

/// Moves the time forward, never back, and returns it. The row stays locked until the commit.
pub(super) async fn raise(tx: &Tx, workspace: &WorkspaceId, destination: &str, not_before: Micros) -> Result<Micros> {
    let upsert = sql!(
        workspace,
        "INSERT INTO throttles (workspace_id, destination, not_before) VALUES ($1, $2, $3)
         ON CONFLICT (workspace_id, destination) DO UPDATE
         SET not_before = CASE WHEN throttles.not_before < $3 THEN $3 ELSE throttles.not_before END
         RETURNING not_before",
        destination,
        not_before,
    );
    tx.one(upsert).await
}
