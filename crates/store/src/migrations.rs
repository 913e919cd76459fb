//! The schema, as numbered scripts. One that has been released is never edited.

use synapse_base::{Error, Result, Timestamp};

use crate::{Db, Tx, install_sql};

pub(crate) const SCRIPTS: &[&str] = &[
    include_str!("../migrations/0001_workflows.sql"),
    include_str!("../migrations/0002_memory.sql"),
    include_str!("../migrations/0003_tools.sql"),
    include_str!("../migrations/0004_triggers.sql"),
    include_str!("../migrations/0005_agents.sql"),
    include_str!("../migrations/0006_knowledge.sql"),
    include_str!("../migrations/0007_console.sql"),
    include_str!("../migrations/0008_teams.sql"),
    include_str!("../migrations/0009_nodes.sql"),
    include_str!("../migrations/0010_accounts.sql"),
    include_str!("../migrations/0011_restores.sql"),
    include_str!("../migrations/0012_faults_and_usage.sql"),
    include_str!("../migrations/0013_readers.sql"),
];

pub(crate) const LOG: &str =
    "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)";

/// Of nodes that start together, one migrates while the others wait.
const TAKE_TURNS: &str = "SELECT pg_advisory_xact_lock(hashtext('synapse migrations'), hashtext(current_schema()))";

/// No migration begins during a backup, nor the other way round: a snapshot shows a rebuilt table as empty.
pub(crate) const HOLD_OFF: &str =
    "SELECT pg_advisory_lock_shared(hashtext('synapse migrations'), hashtext(current_schema()))";

pub(crate) async fn are_all_applied(db: &Db) -> bool {
    db.one(install_sql!("SELECT COUNT(*) FROM migrations")).await == Ok(SCRIPTS.len() as u32)
}

/// For a database that is about to be filled.
pub(crate) async fn ensure_suitable(db: &Db) -> Result<()> {
    // Ids must sort by age, which they do not where "aa" is a letter, or where digits sort as numbers.
    if db.first::<i64>(install_sql!("SELECT 1 WHERE 'aa' < 'ab' AND '10' < '9'")).await?.is_none() {
        return Err(Error::internal(
            "The database's collation does not sort ids in order. Make one with LOCALE 'C' TEMPLATE template0.",
        ));
    }
    match db.one::<String>(install_sql!("SELECT current_setting('server_encoding')")).await?.as_str() {
        "UTF8" | "SQL_ASCII" => Ok(()),
        other => Err(Error::internal(format!(
            "The database is in {other}, which cannot hold every text. Make one with ENCODING 'UTF8'."
        ))),
    }
}

pub(crate) async fn run(tx: Tx) -> Result<()> {
    if tx.is_postgres() {
        tx.execute_script(TAKE_TURNS).await?;
    }
    tx.execute_script(LOG).await?;
    let applied: u32 = tx.one(install_sql!("SELECT COUNT(*) FROM migrations")).await?;
    if applied == 0 && tx.is_postgres() {
        ensure_suitable(&tx).await?;
    }
    for (version, script) in (applied + 1..).zip(after("The database", applied)?) {
        tx.execute_script(script).await?;
        tx.execute(install_sql!("INSERT INTO migrations VALUES ($1, $2)", version, Timestamp::now())).await?;
    }
    Ok(())
}

/// The scripts that follow `version`, which is that of `what`.
pub(crate) fn after(what: &str, version: u32) -> Result<&'static [&'static str]> {
    SCRIPTS.get(version as usize..).ok_or_else(|| {
        let known = SCRIPTS.len();
        Error::internal(format!(
            "{what} has schema version {version}, but this Synapse knows only {known}. Upgrade Synapse."
        ))
    })
}
