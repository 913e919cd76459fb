//! Finds entries of the audit log, by an index wherever the filter allows one.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use synapse_base::ids::{ActorId, KeyId, id_at};
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Json, WorkspaceId, containing, row, sql};

use super::PREFIX;

/// The time in an entry's id is not read at the same moment as its `at`, and does not follow a clock that is set back.
const ID_TIME_ERROR: Duration = Duration::from_hours(1);
/// If more names and addresses than this fit a search, it is cheaper to read the log in order than to look up each.
const FEW_ACTORS: u32 = 16;

row! {
    pub struct Entry {
        pub id: String,
        pub at: Timestamp,
        pub actor_id: ActorId,
        pub actor_name: String,
        /// Names are chosen freely, so the address tells two people apart. It stays when they leave.
        pub email: Option<String>,
        pub key_id: KeyId,
        pub action: String,
        pub metadata: Json<Value>,
    }
}

#[derive(Default)]
pub struct Filter<'f> {
    /// This can be an id, a name or an email address.
    pub actor: Option<&'f str>,
    pub action: Option<&'f str>,
    /// A part of the actor's name or email address, in any case, or the whole of its id.
    pub actor_has: &'f str,
    /// A part of the action or of what it was done to, in any case. A space also stands for an underscore.
    pub entry_has: &'f str,
    pub via: Option<&'f str>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Whether to include the entries about other workspaces.
    pub for_the_operator: bool,
}

/// The entries that one index finds, in the order of their ids.
enum Lookup {
    Action(String),
    ActorId(String),
    ActorName(String),
    ActorEmail(String),
    Transport(String),
    After(String),
}

/// Lists the newest entries first.
pub async fn list(
    db: &Db,
    workspace: &WorkspaceId,
    filter: Filter<'_>,
    before: Option<&str>,
    most: u32,
) -> Result<Vec<Entry>> {
    // Ids sort by age, so a bound on them lets the index skip the entries of later times.
    let mut before = before.unwrap_or("z").to_owned();
    if let Some(until) = filter.until {
        before = before.min(id_at(PREFIX, until.plus(ID_TIME_ERROR)));
    }
    // PostgreSQL drops a filter that is not set only if it is written so. With `COALESCE` it would read the whole log.
    macro_rules! newest {
        ($condition:literal, $argument:expr) => {
            sql!(
                workspace,
                concat!(
                    "SELECT id, at, actor_id, actor_name, actor_email, key_id, action, metadata FROM audit_log
                     WHERE workspace_id = $1 AND id < $2 AND at >= $7 AND at < $8 AND operator_only <= $9
                       AND ($6 IS NULL OR via = $6)
                       AND ($4 IS NULL OR $4 IN (actor_id, actor_name) OR actor_email = $10)
                       AND ($11 IN ('', actor_id) OR LOWER(actor_name) LIKE LOWER($12) ESCAPE '\\'
                                                  OR LOWER(actor_email) LIKE LOWER($12) ESCAPE '\\')
                       AND LOWER(REPLACE(REPLACE(action, 'orchestration', 'workflow') || ' ' || action || metadata,
                                         '_', ' ')) LIKE LOWER($13) ESCAPE '\\' ",
                    $condition,
                    " ORDER BY id DESC LIMIT $3"
                ),
                &before,
                most,
                filter.actor,
                $argument,
                filter.via,
                filter.from.unwrap_or_default(),
                filter.until.unwrap_or(Timestamp(i64::MAX)),
                filter.for_the_operator,
                filter.actor.map(str::to_lowercase).as_deref(),
                filter.actor_has,
                containing(filter.actor_has),
                containing(&filter.entry_has.replace('_', " "))
            )
        };
    }
    let mut entries = BTreeMap::new();
    for lookup in lookups_for(db, workspace, &filter).await? {
        // With both bounds on the id, SQLite would choose the primary key. So only the last statement has both.
        let select = match lookup {
            Lookup::Action(action) => newest!("AND action = $5", action),
            Lookup::ActorId(id) => newest!("AND actor_id = $5", id),
            Lookup::ActorName(name) => newest!("AND actor_name = $5", name),
            Lookup::ActorEmail(email) => newest!("AND actor_email = $5", email),
            Lookup::Transport(via) => newest!("AND via = $5", via),
            Lookup::After(id) => newest!("AND id > $5", id),
        };
        entries.extend(db.all::<Entry>(select).await?.into_iter().map(|entry| (entry.id.clone(), entry)));
    }
    Ok(entries.into_values().rev().take(most as usize).collect())
}

/// Each entry that fits the filter is found by at least one of these.
async fn lookups_for(db: &Db, workspace: &WorkspaceId, filter: &Filter<'_>) -> Result<Vec<Lookup>> {
    if let Some(action) = filter.action {
        return Ok(vec![Lookup::Action(action.into())]);
    }
    if let Some(actor) = filter.actor {
        let email = Lookup::ActorEmail(actor.to_lowercase());
        return Ok(vec![Lookup::ActorId(actor.into()), Lookup::ActorName(actor.into()), email]);
    }
    if !filter.actor_has.is_empty() {
        let actors = actors_having(db, workspace, filter.actor_has).await?;
        if actors.len() <= FEW_ACTORS as usize {
            return Ok(actors);
        }
    }
    if let Some(via) = filter.via {
        return Ok(vec![Lookup::Transport(via.into())]);
    }
    let after = filter.from.map(|from| id_at(PREFIX, from.minus(ID_TIME_ERROR)));
    Ok(vec![Lookup::After(after.unwrap_or_default())])
}

/// Finds the names and the addresses in the log that have `text`. It stops when they are no longer few.
async fn actors_having(db: &Db, workspace: &WorkspaceId, text: &str) -> Result<Vec<Lookup>> {
    // There are far fewer actors than entries, so this jumps from each to the next in the index.
    macro_rules! values_of {
        ($column:literal) => {
            sql!(
                workspace,
                concat!(
                    "WITH RECURSIVE seen (value) AS (
                       SELECT CAST('' AS TEXT) UNION ALL
                       SELECT (SELECT ",
                    $column,
                    " FROM audit_log WHERE workspace_id = $1 AND ",
                    $column,
                    " > value
                               ORDER BY 1 LIMIT 1)
                       FROM seen WHERE value IS NOT NULL)
                     SELECT value FROM seen WHERE LOWER(value) LIKE LOWER($2) ESCAPE '\\' LIMIT $3"
                ),
                containing(text),
                FEW_ACTORS
            )
        };
    }
    let mut lookups = vec![Lookup::ActorId(text.into())];
    lookups.extend(db.all(values_of!("actor_name")).await?.into_iter().map(Lookup::ActorName));
    lookups.extend(db.all(values_of!("actor_email")).await?.into_iter().map(Lookup::ActorEmail));
    Ok(lookups)
}
