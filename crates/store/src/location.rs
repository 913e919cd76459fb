//! Where a database is.

use std::fmt;
use std::path::PathBuf;

use sqlx::postgres::PgConnectOptions;

#[derive(Debug, Clone)]
pub enum Location {
    Sqlite(PathBuf),
    /// A connection URL.
    Postgres(String),
}

/// The URL itself is never shown, because a password may be in its user part or in its query.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "SQLite, {}", path.display()),
            Self::Postgres(url) => {
                let Ok(options) = url.parse::<PgConnectOptions>() else { return f.write_str("PostgreSQL") };
                let database = options.get_database().unwrap_or(options.get_username());
                write!(f, "PostgreSQL, {}/{database}", options.get_host())
            }
        }
    }
}
