//! The schema, as numbered scripts. A script that has been released is never edited.
//!
//! The table `migrations` has one row for each version from 1 on, and a database's version is the count of those rows.
//! Running nodes, also those of earlier releases, read that count to notice an upgrade.

use std::ops::RangeInclusive;

use synapse_base::{Error, Result, Timestamp};

use crate::{Db, Tx, install_sql};

pub(crate) struct Migration {
    /// The rows that it adds to `migrations`. The last is the version that it leads to.
    pub(crate) versions: RangeInclusive<u32>,
    pub(crate) script: &'static str,
}

pub(crate) const MIGRATIONS: &[Migration] = &[
    Migration { versions: 1..=9, script: include_str!("../migrations/0009_first_release.sql") },
    Migration { versions: 10..=10, script: include_str!("../migrations/0010_second_release.sql") },
];

const OLDEST_VERSION: u32 = *MIGRATIONS[0].versions.end();
const NEWEST_VERSION: u32 = *MIGRATIONS[MIGRATIONS.len() - 1].versions.end();

pub(crate) const CREATE_LOG: &str =
    "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)";

/// Of nodes that start together, one migrates while the others wait.
const LOCK_TO_MIGRATE: &str =
    "SELECT pg_advisory_xact_lock(hashtext('synapse migrations'), hashtext(current_schema()))";

/// A backup and a migration must not overlap, because a snapshot shows a rebuilt table as empty.
pub(crate) const LOCK_OUT_MIGRATIONS: &str =
    "SELECT pg_advisory_lock_shared(hashtext('synapse migrations'), hashtext(current_schema()))";

/// A version of the schema that this Synapse can open. An empty database has version 0.
#[derive(Clone, Copy)]
pub(crate) struct Version(u32);

impl Version {
    /// `owner` is what has this version, such as "The backup". It begins the message of a refusal.
    pub(crate) fn check(owner: &str, number: u32) -> Result<Self> {
        if number > NEWEST_VERSION {
            return Err(Error::internal(format!(
                "{owner} has schema version {number}, but this Synapse knows only {NEWEST_VERSION}. Upgrade Synapse."
            )));
        }
        if (1..OLDEST_VERSION).contains(&number) {
            return Err(Error::internal(format!(
                "{owner} has schema version {number}, but this Synapse reads only {OLDEST_VERSION} and later. \
                 Open it with the first release of Synapse, which upgrades it to {OLDEST_VERSION}, and then try again."
            )));
        }
        Ok(Self(number))
    }

    pub(crate) fn applied(self) -> &'static [Migration] {
        &MIGRATIONS[..MIGRATIONS.partition_point(|migration| *migration.versions.end() <= self.0)]
    }

    pub(crate) fn pending(self) -> &'static [Migration] {
        &MIGRATIONS[self.applied().len()..]
    }
}

pub(crate) async fn are_all_applied(db: &Db) -> bool {
    version_number(db).await == Ok(NEWEST_VERSION)
}

async fn version_number(db: &Db) -> Result<u32> {
    db.one(install_sql!("SELECT COUNT(*) FROM migrations")).await
}

/// Applies the migrations that the database lacks.
pub(crate) async fn run(tx: Tx) -> Result<()> {
    if tx.is_postgres() {
        tx.execute_script(LOCK_TO_MIGRATE).await?;
    }
    tx.execute_script(CREATE_LOG).await?;
    let number = version_number(&tx).await?;
    if number == 0 && tx.is_postgres() {
        ensure_suitable(&tx).await?;
    }
    for migration in Version::check("The database", number)?.pending() {
        tx.execute_script(migration.script).await?;
        for version in migration.versions.clone() {
            tx.execute(install_sql!("INSERT INTO migrations VALUES ($1, $2)", version, Timestamp::now())).await?;
        }
    }
    Ok(())
}

/// Checks the collation and the encoding of a PostgreSQL database that is about to be filled.
pub(crate) async fn ensure_suitable(db: &Db) -> Result<()> {
    // Ids must sort by age, which they do not where "aa" is a letter, or where digits sort as numbers.
    if db.first::<i64>(install_sql!("SELECT 1 WHERE 'aa' < 'ab' AND '10' < '9'")).await?.is_none() {
        return Err(Error::internal(
            "The database's collation does not sort ids in order. Make one with LOCALE 'C' TEMPLATE template0.",
        ));
    }
    let encoding: String = db.one(install_sql!("SELECT current_setting('server_encoding')")).await?;
    if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        return Err(Error::internal(format!(
            "The database is in {encoding}, which cannot hold every text. Make one with ENCODING 'UTF8'."
        )));
    }
    Ok(())
}
