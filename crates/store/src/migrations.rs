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
];

pub(crate) async fn run(tx: Tx) -> Result<()> {
    tx.execute_script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)")
        .await?;
    let applied: u32 = tx.one(install_sql!("SELECT COUNT(*) FROM migrations")).await?;
    let Some(pending) = SCRIPTS.get(applied as usize..) else {
        let known = SCRIPTS.len();
        return Err(Error::internal(format!(
            "The database has schema version {applied}, but this Synapse knows only {known}. Upgrade Synapse."
        )));
    };
    for (version, script) in (applied + 1..).zip(pending) {
        tx.execute_script(script).await?;
        tx.execute(install_sql!("INSERT INTO migrations VALUES ($1, $2)", version, Timestamp::now())).await?;
    }
    Ok(())
}
