//! A node's connections to PostgreSQL, and how they end when either side has gone silent.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Execute, Executor, PgConnection, PgPool, Postgres, Row};
use synapse_base::{Error, Result};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{tls, translate, words_of};
use crate::line::Line;
use crate::unavailable;

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// sqlx sets no keepalive, so only this ends the wait on a connection that alone has gone silent.
const LONGEST_QUERY: Duration = Duration::from_secs(300);
/// One that was used more lately than this is lent without a ping.
const SURELY_ALIVE: Duration = Duration::from_millis(250);

/// A transaction whose node is cut off must not keep its locks.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '15s'";
/// Every connection of a node holds this lock shared, so that a restore can have it only when there is no node.
const SHARE: &str = "SELECT pg_try_advisory_lock_shared(hashtext('synapse'), hashtext(current_schema()))";
/// The wait covers a stopped node whose sessions PostgreSQL has yet to end.
const BE_ALONE: &str = "SET lock_timeout = '3s'; SELECT pg_advisory_lock(hashtext('synapse'), hashtext(current_schema())); RESET lock_timeout";

pub(crate) struct Database {
    /// This process's `application_name`.
    pub(crate) name: String,
    pub(crate) line: Line,
    options: PgConnectOptions,
    connections: u32,
    /// Shared with its reserves.
    next_cut: Arc<Mutex<CancellationToken>>,
    /// With the cut that ends it.
    pool: Mutex<Option<(PgPool, CancellationToken)>>,
}

fn cannot_open(cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("Cannot connect to PostgreSQL: {cause}. Check SYNAPSE_DATABASE_URL."))
}

fn failed(cause: sqlx::Error) -> Error {
    let words = words_of(&cause);
    cannot_open(format!("{words}{}", tls::advice(&words)))
}

/// Every connection of this process is made with these. They are tried once, since a pool would hide the cause behind
/// its timeout.
async fn options_for(url: &str, name: &str) -> Result<PgConnectOptions> {
    let url: url::Url = url.parse().map_err(cannot_open)?;
    // Nothing that is stored is a float, and PgBouncer refuses a connection that names this setting.
    let options = PgConnectOptions::from_url(&url).map_err(failed)?.extra_float_digits(None);
    let options = options.application_name(name).disable_statement_logging();
    let tls::Ways { first: mut options, fallback } = tls::ways_to_connect(&url, options).map_err(cannot_open)?;
    let try_out = async {
        let connected = options.connect().await;
        let mut first = match (connected, fallback) {
            (Err(cause), Some(fallback)) if tls::may_be_the_cause(&cause) => {
                options = fallback;
                let both = |second| format!("{}; and on a second try, {}", words_of(&cause), words_of(&second));
                options.connect().await.map_err(|second| cannot_open(both(second)))?
            }
            (connected, _) => connected.map_err(failed)?,
        };
        if !has_its_own_session(&mut first, &options).await.map_err(failed)? {
            return Err(cannot_open(SHARED_SESSIONS));
        }
        set_up(&mut first).await.map_err(failed)?;
        first.close().await.map_err(failed)
    };
    timeout(4 * LONGEST_WAIT, try_out).await.map_err(|_| cannot_open("it does not answer"))??;
    Ok(options)
}

const SHARED_SESSIONS: &str = "a pooler in between shares its sessions among clients, which breaks Synapse's locks and \
    wake-ups. Give PgBouncer pool_mode = session for this database, or connect to PostgreSQL itself";

/// A pooler that lends by the transaction gives one client two sessions in turn, or two clients the same one.
async fn has_its_own_session(connection: &mut PgConnection, options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut other = options.connect().await?;
    let own = session_of(connection).await?;
    let is_kept = session_of(connection).await? == own;
    let is_shared = session_of(&mut other).await? == own;
    other.close().await?;
    Ok(is_kept && !is_shared)
}

async fn session_of(connection: &mut PgConnection) -> sqlx::Result<i32> {
    // Not prepared, so that it leaves nothing behind in a session that others get.
    connection.fetch_one(sqlx::raw_sql("SELECT pg_backend_pid()")).await?.try_get(0)
}

async fn set_up(connection: &mut PgConnection) -> sqlx::Result<()> {
    connection.execute(SETTINGS).await?;
    let refusal = |why| Err(sqlx::Error::Io(std::io::Error::other(why)));
    match sqlx::query_scalar(SHARE).fetch_one(connection).await? {
        Some(true) => Ok(()),
        Some(false) => refusal("a restore, or a server of an earlier version, has the database to itself"),
        None => refusal("its search_path names no schema that exists"),
    }
}

impl Database {
    pub(crate) async fn open(url: &str, connections: u32) -> Result<Self> {
        let name = synapse_base::ids::new_id("synapse");
        let (options, (line, next_cut, pool)) = (options_for(url, &name).await?, Default::default());
        Ok(Self { name, line, options, connections, next_cut, pool })
    }

    /// The same database through connections of its own, for what must never wait behind the rest.
    pub(crate) fn reserve(&self, connections: u32) -> Self {
        let (name, options, next_cut) = (self.name.clone(), self.options.clone(), self.next_cut.clone());
        Self { name, line: Line::default(), options, connections, next_cut, pool: Mutex::default() }
    }

    /// A new one after each cut: the old one may wait for ever for a connection that it is testing.
    pub(crate) fn pool(&self) -> (PgPool, CancellationToken) {
        let mut pool = self.pool.lock();
        pool.take_if(|(_, cut)| cut.is_cancelled());
        let new = || {
            let options = PgPoolOptions::new()
                .max_connections(self.connections)
                .acquire_timeout(LONGEST_WAIT)
                .after_connect(|connection, _| Box::pin(set_up(connection)))
                .test_before_acquire(false)
                .before_acquire(|connection, about| {
                    Box::pin(async move {
                        if about.idle_for > SURELY_ALIVE {
                            connection.ping().await?;
                        }
                        Ok(true)
                    })
                });
            (options.connect_lazy_with(self.options.clone()), self.next_cut.lock().clone())
        };
        pool.get_or_insert_with(new).clone()
    }

    /// A wait for a connection goes on after a cut, so a short outage refuses nobody who had not begun.
    pub(crate) async fn lend(&self) -> Result<Lent> {
        let _waiting = self.line.join();
        let lend = async {
            loop {
                let (pool, cut) = self.pool();
                if let Some(connection) = cut.run_until_cancelled(Box::pin(pool.acquire())).await {
                    return Ok(Lent { connection: connection.map_err(translate)?, cut, is_clean: false });
                }
            }
        };
        timeout(LONGEST_WAIT, lend).await.map_err(|_| unavailable("no connection came free in time"))?
    }

    /// Gives up on every connection. After a failover, a query on an old one may never be answered.
    pub(crate) fn cut(&self) {
        std::mem::take(&mut *self.next_cut.lock()).cancel();
    }
}

/// Refuses while a node is connected, and keeps all out for as long as it lives.
pub(crate) async fn connect_alone(url: &str) -> Result<Lent> {
    let database = Database::open(url, 1).await?;
    let mut lent = database.lend().await?;
    lent.execute(sqlx::raw_sql(BE_ALONE)).await.map_err(|_| {
        Error::internal("A server is using this database, so nothing was restored. Stop every node first.")
    })?;
    Ok(lent)
}

/// A connection. Unless it is given back, it may be in the middle of anything, and is closed.
pub(crate) struct Lent {
    pub(crate) connection: PoolConnection<Postgres>,
    cut: CancellationToken,
    is_clean: bool,
}

impl Lent {
    pub(crate) async fn fetch(&mut self, query: impl Execute<'static, Postgres> + 'static) -> Result<Vec<PgRow>> {
        answer(&self.cut, LONGEST_QUERY, self.connection.fetch_all(query)).await
    }

    pub(crate) async fn execute(&mut self, query: impl Execute<'static, Postgres> + 'static) -> Result<u64> {
        answer(&self.cut, LONGEST_QUERY, self.connection.execute(query)).await.map(|done| done.rows_affected())
    }

    /// It may take as long as it needs, as a migration or a new index does.
    pub(crate) async fn execute_script(&mut self, script: &str) -> Result<()> {
        answer(&self.cut, Duration::MAX, self.connection.execute(sqlx::raw_sql(AssertSqlSafe(script)))).await.map(drop)
    }

    pub(crate) fn give_back(mut self) {
        self.is_clean = true;
    }
}

async fn answer<T>(cut: &CancellationToken, time: Duration, query: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let answer = cut.run_until_cancelled(timeout(time, query)).await.and_then(Result::ok);
    answer.ok_or_else(|| unavailable("it stopped answering"))?.map_err(translate)
}

impl Drop for Lent {
    fn drop(&mut self) {
        if !self.is_clean {
            self.connection.close_on_drop();
        }
    }
}
