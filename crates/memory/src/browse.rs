//! Looking through what is kept, for those who answer for it.

use synapse_base::{Result, refuse};
use synapse_store::{Db, Joined, WorkspaceId, sql};

use crate::record::{RECORD_COLUMNS, select_records};
use crate::{FixedIds, Level, Record, Scope};

/// Those whose user id is `from` or after it, each with how many memories it has. The shared ones have none, so come first.
pub async fn scopes(db: &Db, workspace: &WorkspaceId, from: (&str, &str), most: u32) -> Result<Vec<(Scope, u32)>> {
    let select = sql!(
        workspace,
        "SELECT level, customer_id, user_id, (SELECT COUNT(*) FROM memories m WHERE m.workspace_id = $1 AND m.scope = s.scope)
         FROM memory_scopes s WHERE workspace_id = $1 AND (user_id, scope) > ($2, $3) ORDER BY user_id, scope LIMIT $4",
        from.0,
        from.1,
        most,
    );
    let found = db.all::<(Level, String, String, u32)>(select).await?.into_iter();
    Ok(found
        .map(|(level, customer, user, count)| (Scope::new(workspace.clone(), level, customer, user), count))
        .collect())
}

impl Scope {
    /// It stands for the ids where they should not show, as in an address.
    pub fn digest(&self) -> &str {
        &self.key
    }

    pub async fn with_digest(db: &Db, workspace: &WorkspaceId, pins: &FixedIds, digest: &str) -> Result<Self> {
        match Self::find(db, workspace, digest).await?.filter(|scope| pins.allow(scope)) {
            Some(scope) => Ok(scope),
            None => refuse!(NotFound, "Nothing is kept in this scope. It may have been erased."),
        }
    }

    /// Its memories, those written last first, each with its place in that order.
    pub async fn records(&self, db: &Db, before: (i64, &str), most: u32) -> Result<Vec<(Record, i64)>> {
        let select = sql!(
            self.workspace,
            select_records!(
                ", generation FROM memories WHERE workspace_id = $1 AND scope = $2 AND (generation, id) < ($3, $4)
                 ORDER BY generation DESC, id DESC LIMIT $5"
            ),
            &self.key,
            before.0,
            before.1,
            most,
        );
        Ok(db
            .all::<Joined<RECORD_COLUMNS, _, _>>(select)
            .await?
            .into_iter()
            .map(|Joined(record, place)| (record, place))
            .collect())
    }
}

impl Record {
    /// The turn that it was drawn from.
    pub async fn source(&self, db: &Db, scope: &Scope) -> Result<Option<Self>> {
        let Some(id) = &self.source_id else { return Ok(None) };
        Self::find(db, scope, id).await
    }

    /// What it took the place of.
    pub async fn predecessors(&self, db: &Db, scope: &Scope) -> Result<Vec<Self>> {
        db.all(sql!(
            scope.workspace,
            select_records!(" FROM memories WHERE workspace_id = $1 AND superseded_by = $2 LIMIT 20"),
            &self.id
        ))
        .await
    }
}
