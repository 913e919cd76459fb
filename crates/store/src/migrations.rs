//! The schema, as numbered scripts. One that has been released is never edited.

use synapse_base::{Error, Result, Timestamp};

use crate::{Tx, install_sql};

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
];

pub(crate) const LOG: &str =
    "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)";

/// Of nodes that start together, one migrates while the others wait.
const TAKE_TURNS: &str = "SELECT pg_advisory_xact_lock(hashtext('synapse migrations'), hashtext(current_schema()))";

pub(crate) async fn run(tx: Tx) -> Result<()> {
    if tx.is_postgres() {
        tx.execute_script(TAKE_TURNS).await?;
    }
    tx.execute_script(LOG).await?;
    let applied: u32 = tx.one(install_sql!("SELECT COUNT(*) FROM migrations")).await?;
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
