//! Lists what is stored, for the people who manage a workspace.

use synapse_base::{Result, refuse};
use synapse_store::{Db, Joined, WorkspaceId, containing, sql};

use crate::rows::record::{RECORD_COLUMNS, select_records};
use crate::{FixedIds, Level, Record, Scope};

/// Lists the scopes after `from`, which is a user id and a key, each with its number of memories. Shared scopes have
/// no user id, so they come first. A scope must have the ids that are fixed, and one of its ids must have `text`.
pub async fn scopes(
    db: &Db,
    workspace: &WorkspaceId,
    fixed_ids: &FixedIds,
    text: &str,
    from: (&str, &str),
    most: u32,
) -> Result<Vec<(Scope, u32)>> {
    let (user_id, key) = from;
    macro_rules! page {
        ($condition:literal $(, $argument:expr)*) => {
            sql!(
                workspace,
                concat!(
                    "SELECT level, customer_id, user_id,
                            (SELECT COUNT(*) FROM memories m WHERE m.workspace_id = $1 AND m.scope = s.scope)
                     FROM memory_scopes s WHERE workspace_id = $1 AND (user_id, scope) > ($2, $3)
                       AND LOWER(user_id || ' ' || customer_id) LIKE LOWER($5) ESCAPE '\\' ",
                    $condition,
                    " ORDER BY user_id, scope LIMIT $4"
                ),
                user_id,
                key,
                most,
                containing(text)
                $(, $argument)*
            )
        };
    }
    let select = match (fixed_ids.ids().user_id.as_deref(), fixed_ids.ids().customer_id.as_deref()) {
        (Some(user), customer) => page!("AND user_id = $6 AND customer_id = $7", user, customer.unwrap_or_default()),
        (None, Some(customer)) => page!("AND customer_id = $6", customer),
        (None, None) => page!(""),
    };
    let mut scopes = Vec::new();
    for (level, customer, user, memories) in db.all::<(Level, String, String, u32)>(select).await? {
        scopes.push((Scope::new(workspace.clone(), level, customer, user), memories));
    }
    Ok(scopes)
}

impl Scope {
    /// The key stands for the ids where they should not show, as in an address.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub async fn with_key(db: &Db, workspace: &WorkspaceId, fixed_ids: &FixedIds, key: &str) -> Result<Self> {
        match Self::find(db, workspace, key).await?.filter(|scope| fixed_ids.allow(scope)) {
            Some(scope) => Ok(scope),
            None => refuse!(NotFound, "Nothing is kept in this scope. It may have been erased."),
        }
    }

    /// Lists its memories with their generations, newest first. `before` is the generation and id to continue from.
    pub async fn records(&self, db: &Db, before: (i64, &str), most: u32) -> Result<Vec<(Record, i64)>> {
        let (generation, id) = before;
        let select = sql!(
            self.workspace,
            select_records!(
                ", generation FROM memories WHERE workspace_id = $1 AND scope = $2 AND (generation, id) < ($3, $4)
                 ORDER BY generation DESC, id DESC LIMIT $5"
            ),
            &self.key,
            generation,
            id,
            most,
        );
        let rows: Vec<Joined<RECORD_COLUMNS, Record, i64>> = db.all(select).await?;
        Ok(rows.into_iter().map(|Joined(record, generation)| (record, generation)).collect())
    }
}

impl Record {
    /// Returns the episode that it was drawn from.
    pub async fn source(&self, db: &Db, scope: &Scope) -> Result<Option<Self>> {
        let Some(id) = &self.source_id else { return Ok(None) };
        Self::find(db, scope, id).await
    }

    /// Returns the memories that it superseded.
    pub async fn predecessors(&self, db: &Db, scope: &Scope) -> Result<Vec<Self>> {
        db.all(sql!(
            scope.workspace,
            select_records!(" FROM memories WHERE workspace_id = $1 AND superseded_by = $2 LIMIT 20"),
            &self.id
        ))
        .await
    }
}
