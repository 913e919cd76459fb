//! A node's connections to PostgreSQL, and how they end when either side has gone silent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, Connection, Execute, Executor, PgConnection, PgPool, Postgres};
use synapse_base::ids::new_id;
use synapse_base::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::options::{options_for, set_up};
use super::shared_reads::SharedReads;
use super::translate;
use crate::errors::unavailable;
use crate::waiters::Waiters;

/// How long a caller waits for a free connection.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// sqlx sets no keepalive, so only this ends the wait on a connection that alone has gone silent.
const LONGEST_QUERY: Duration = Duration::from_secs(300);
/// A connection that has been idle for longer than this is pinged before it is used.
const PING_AFTER: Duration = Duration::from_millis(250);

/// This takes the lock that every node's connections share. The wait covers a stopped node whose sessions PostgreSQL
/// has yet to end.
const LOCK_OUT_NODES: &str = "
    SET lock_timeout = '3s';
    SELECT pg_advisory_lock(hashtext('synapse'), hashtext(current_schema()));
    RESET lock_timeout";

pub(crate) struct Database {
    /// This process's `application_name`.
    pub(crate) process_name: String,
    pub(crate) waiters: Waiters,
    pub(super) shared_reads: SharedReads,
    options: PgConnectOptions,
    connections: u32,
    /// Cancelling this token abandons the current pool, and those of all [reserves](Self::reserve), which share it.
    abandon: Arc<Mutex<CancellationToken>>,
    pool: Mutex<Option<Pool>>,
}

#[derive(Clone)]
pub(super) struct Pool {
    pub(super) connections: PgPool,
    /// Once this is cancelled, nobody waits for these connections any longer.
    pub(super) abandoned: CancellationToken,
    /// sqlx pings each connection that it takes back, which doubles the round trips of a read. So a connection stays
    /// here for as long as it needs no ping.
    just_used: Arc<Mutex<Vec<Released>>>,
    /// Callers wait here and not in sqlx, which cannot see the connections in `just_used`.
    turns: Arc<Semaphore>,
}

struct Released {
    connection: PoolConnection<Postgres>,
    at: Instant,
}

impl Pool {
    async fn acquire(self) -> Result<Session> {
        let turn = self.turns.clone().acquire_owned().await.map_err(Error::internal)?;
        let connection = match self.take_just_used() {
            Some(connection) => connection,
            None => Box::pin(self.connections.acquire()).await.map_err(translate)?,
        };
        Ok(Session { connection: Some(connection), pool: self, _turn: turn })
    }

    fn take_just_used(&self) -> Option<PoolConnection<Postgres>> {
        let mut just_used = self.just_used.lock();
        just_used.retain(|released| released.at.elapsed() < PING_AFTER);
        just_used.pop().map(|released| released.connection)
    }
}

impl Database {
    pub(crate) async fn open(url: &str, connections: u32) -> Result<Self> {
        let process_name = new_id("synapse");
        Ok(Self {
            options: options_for(url, &process_name).await?,
            process_name,
            waiters: Waiters::default(),
            shared_reads: SharedReads::default(),
            connections,
            abandon: Arc::default(),
            pool: Mutex::default(),
        })
    }

    /// Returns the same database with connections of its own, for work that must never wait behind the rest.
    pub(crate) fn reserve(&self, connections: u32) -> Self {
        Self {
            process_name: self.process_name.clone(),
            waiters: Waiters::default(),
            shared_reads: SharedReads::default(),
            options: self.options.clone(),
            connections,
            abandon: self.abandon.clone(),
            pool: Mutex::default(),
        }
    }

    /// An abandoned pool is replaced, because it may wait for ever for a connection that it is testing.
    pub(super) fn pool(&self) -> Pool {
        let mut pool = self.pool.lock();
        pool.take_if(|pool| pool.abandoned.is_cancelled());
        pool.get_or_insert_with(|| self.new_pool()).clone()
    }

    fn new_pool(&self) -> Pool {
        let connections = PgPoolOptions::new()
            .max_connections(self.connections)
            .acquire_timeout(LONGEST_WAIT)
            .after_connect(|connection, _| Box::pin(set_up(connection)))
            .test_before_acquire(false)
            .before_acquire(|connection, about| {
                Box::pin(async move {
                    if about.idle_for > PING_AFTER {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            .connect_lazy_with(self.options.clone());
        let turns = Arc::new(Semaphore::new(self.connections as usize));
        Pool { connections, abandoned: self.abandon.lock().clone(), just_used: Arc::default(), turns }
    }

    /// If the pool is abandoned, the wait goes on in the next one. So a short outage refuses nobody who had not begun.
    pub(crate) async fn acquire(&self) -> Result<Session> {
        let _waiter = self.waiters.join();
        let acquire = async {
            loop {
                let pool = self.pool();
                if let Some(session) = pool.abandoned.clone().run_until_cancelled(pool.acquire()).await {
                    return session;
                }
            }
        };
        timeout(LONGEST_WAIT, acquire).await.map_err(|_| unavailable("no connection came free in time"))?
    }

    /// Gives up on every connection. After a failover, a query on an old one may never be answered.
    pub(crate) fn abandon_connections(&self) {
        std::mem::take(&mut *self.abandon.lock()).cancel();
    }
}

/// Fails while a node is connected. Otherwise, it keeps all nodes out for as long as the session lives.
pub(crate) async fn connect_alone(url: &str) -> Result<Session> {
    let database = Database::open(url, 1).await?;
    let mut session = database.acquire().await?;
    session.execute(sqlx::raw_sql(LOCK_OUT_NODES)).await.map_err(|_| {
        Error::internal("A server is using this database, so nothing was restored. Stop every node first.")
    })?;
    Ok(session)
}

/// A connection from the pool. Unless it is [released](Self::release), it may be in the middle of anything, and so it
/// is closed when dropped.
pub(crate) struct Session {
    /// It is there until the session is released.
    connection: Option<PoolConnection<Postgres>>,
    pool: Pool,
    _turn: OwnedSemaphorePermit,
}

impl Session {
    pub(crate) fn connection(&mut self) -> &mut PgConnection {
        self.connection.as_mut().expect("releasing a session consumes it")
    }

    pub(crate) async fn fetch(&mut self, query: impl Execute<'static, Postgres> + 'static) -> Result<Vec<PgRow>> {
        answer(&self.pool.abandoned.clone(), LONGEST_QUERY, self.connection().fetch_all(query)).await
    }

    pub(crate) async fn execute(&mut self, query: impl Execute<'static, Postgres> + 'static) -> Result<u64> {
        let done = answer(&self.pool.abandoned.clone(), LONGEST_QUERY, self.connection().execute(query)).await?;
        Ok(done.rows_affected())
    }

    /// A script may take as long as it needs, as a migration or a new index does.
    pub(crate) async fn execute_script(&mut self, script: &str) -> Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(script));
        answer(&self.pool.abandoned.clone(), Duration::MAX, self.connection().execute(script)).await?;
        Ok(())
    }

    /// Returns the connection to the pool.
    pub(crate) fn release(mut self) {
        if let Some(connection) = self.connection.take() {
            self.pool.just_used.lock().push(Released { connection, at: Instant::now() });
        }
    }
}

/// Waits for the answer to `query`, until `limit` has passed or the connection is abandoned.
async fn answer<T>(
    abandoned: &CancellationToken,
    limit: Duration,
    query: impl Future<Output = sqlx::Result<T>>,
) -> Result<T> {
    match abandoned.run_until_cancelled(timeout(limit, query)).await {
        Some(Ok(answer)) => answer.map_err(translate),
        Some(Err(_)) | None => Err(unavailable("it stopped answering")),
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(connection) = &mut self.connection {
            connection.close_on_drop();
        }
    }
}
