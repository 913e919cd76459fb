//! The options of whoever keeps the server running: its database, its nodes and its backups.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum, value_parser};
use synapse_secrets::SecretKey;
use synapse_store::{Location, USUAL_CONNECTIONS};

use super::seconds;
use crate::data_dir::DataDir;

#[derive(Args)]
pub struct Database {
    /// postgres://… [default: SQLite in the data folder]
    #[arg(long, env = "SYNAPSE_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

impl Database {
    pub fn postgres(&self) -> Result<Option<Location>> {
        match self.database_url.as_deref().filter(|url| !url.is_empty()) {
            None => Ok(None),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Ok(Some(Location::Postgres(url.into())))
            }
            Some(_) => bail!(
                "SYNAPSE_DATABASE_URL must start with postgres://. For SQLite leave it out, and set SYNAPSE_DATA_DIR."
            ),
        }
    }

    /// SQLite's file is made if it is not there.
    pub fn locate(&self, data_dir: &DataDir) -> Result<Location> {
        self.postgres()?.map_or_else(|| data_dir.create_database().map(Location::Sqlite), Ok)
    }
}

#[derive(Args)]
pub struct Secret {
    /// 64 hex digits that encrypt stored secrets; the same on every node [default: made in the data folder]
    #[arg(long, env = "SYNAPSE_SECRET_KEY", hide_env_values = true, value_name = "KEY")]
    secret_key: Option<String>,
}

impl Secret {
    /// The one that was given, or else the data folder's, if it has one.
    pub fn key(&self, data_dir: &DataDir) -> Result<Option<SecretKey>> {
        let digits = self
            .secret_key
            .clone()
            .filter(|key| !key.is_empty())
            .map_or_else(|| data_dir.secret_key(), |key| Ok(Some(key)))?;
        digits
            .map(|digits| digits.parse())
            .transpose()
            .map_err(|why| anyhow!("SYNAPSE_SECRET_KEY, or else secret.key in the data folder: {why}."))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running it")]
pub struct Running {
    /// On PostgreSQL, how long a node may be silent before the others take over its work
    #[arg(long, env = "SYNAPSE_LEASE_SECONDS", default_value = "20", value_name = "SECONDS", value_parser = lease)]
    pub lease_seconds: Duration,
    /// After SIGTERM, how long calls under way get to finish
    #[arg(long, env = "SYNAPSE_DRAIN_SECONDS", default_value = "5", value_name = "SECONDS", value_parser = seconds)]
    pub drain_seconds: Duration,
    /// Connections to PostgreSQL for queries; a node has three more
    #[arg(long, env = "SYNAPSE_DATABASE_CONNECTIONS", default_value_t = USUAL_CONNECTIONS, value_name = "COUNT", value_parser = value_parser!(u32).range(1..=1_000))]
    pub database_connections: u32,
    /// Past so many requests at once, a new one gets a 503
    #[arg(long, env = "SYNAPSE_MAX_REQUESTS", default_value_t = 10_000, value_name = "COUNT", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub max_requests: u32,
    /// Remove runs and chat turns so long after they ended [default: keep them]
    #[arg(long, env = "SYNAPSE_RETENTION_DAYS", value_name = "DAYS", value_parser = days)]
    pub retention_days: Option<Duration>,
    /// With json, runs that start, pause and end are logged too
    #[arg(long, env = "SYNAPSE_LOG_FORMAT", default_value = "text", ignore_case = true, value_name = "FORMAT")]
    pub log_format: LogFormat,
    /// A bearer token that opens /metrics and nothing else [default: only the operator's key does]
    #[arg(long, env = "SYNAPSE_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub metrics_token: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn lease(text: &str) -> Result<Duration, &'static str> {
    seconds(text).ok().filter(|time| (1..=3_600).contains(&time.as_secs())).ok_or("it must be 1 to 3600 seconds")
}

fn days(text: &str) -> Result<Duration, &'static str> {
    let days = text.parse::<f64>().ok().filter(|days| *days > 0.0 && *days <= 36_500.0);
    days.map(|days| Duration::from_secs_f64(days * 86_400.0))
        .ok_or("it must be a number of days above 0, up to 36500; leave it out to keep every run")
}

#[derive(Args)]
#[command(
    after_help = "It asks the running server. With --database-url, or with no server, it reads the database itself."
)]
pub struct Backup {
    pub file: PathBuf,
    /// Overwrite FILE if it is there
    #[arg(long)]
    pub replace: bool,
    #[command(flatten)]
    pub database: Database,
}

#[derive(Args)]
#[command(after_help = "No server may be using the database that is filled.")]
pub struct Restore {
    /// A backup, or the synapse.db of a server that has been stopped
    pub file: PathBuf,
    /// The server did nothing after this backup, so its runs need not ask before they write
    #[arg(long)]
    pub moved: bool,
    /// Delete what the database holds now
    #[arg(long)]
    pub replace: bool,
    #[command(flatten)]
    pub database: Database,
    #[command(flatten)]
    pub secret: Secret,
}
