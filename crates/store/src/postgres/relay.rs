//! Carries wake-ups between nodes by `NOTIFY`. They are sent after the commit and in batches, because within it they
//! would make all commits take turns. One that is lost only makes a listener wait out its patience.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::PgListener;
use synapse_base::secret::sha256_hex;
use synapse_base::{Result, json};

use super::{Database, translate};
use crate::wakeups::Wakeups;
use crate::{FromRow, install_sql};

/// A payload must be under 8,000 bytes.
const PAYLOAD_BYTES: usize = 7_000;
const LISTEN_AGAIN: Duration = Duration::from_millis(500);

pub(crate) struct Relay {
    database: Arc<Database>,
    wakeups: Arc<Wakeups>,
    channel: String,
}

impl Relay {
    pub(crate) async fn new(database: Arc<Database>, wakeups: Arc<Wakeups>) -> Result<Self> {
        let schema = database.read(install_sql!("SELECT current_schema()::text")).await?.concat();
        let channel = format!("synapse_{}", &sha256_hex(&String::from_row(schema)?)[..16]);
        Ok(Self { database, wakeups, channel })
    }

    /// Sends what has gathered.
    pub(crate) async fn send(&self) {
        let mut topics = self.wakeups.take_outbox().into_iter().peekable();
        while topics.peek().is_some() {
            let mut bytes = 0;
            let fitting = std::iter::from_fn(|| {
                topics.next_if(|_| bytes < PAYLOAD_BYTES).inspect(|topic| bytes += topic.len() + 3)
            });
            let payload = json::to_text(&(&self.database.name, fitting.collect::<Vec<_>>()));
            if self
                .database
                .read(install_sql!("SELECT 1 FROM pg_notify($1, $2)", &self.channel, payload))
                .await
                .is_err()
            {
                return;
            }
        }
    }

    pub(crate) async fn keep_listening(&self, patience: Duration) {
        loop {
            // A pool of its own each time, since a dead connection may never come back to it.
            let (pool, cut) = self.database.reserve(1).pool();
            if let Some(Err(error)) = cut.run_until_cancelled(self.listen(&pool, patience)).await {
                tracing::debug!("not listening to the other nodes: {error}");
            }
            tokio::time::sleep(LISTEN_AGAIN).await;
        }
    }

    /// Returns when the connection is lost.
    async fn listen(&self, pool: &PgPool, patience: Duration) -> Result<()> {
        let mut listener = PgListener::connect_with(pool).await.map_err(translate)?;
        listener.eager_reconnect(false);
        listener.listen(&self.channel).await.map_err(translate)?;
        self.wakeups.wake_all();
        loop {
            let Ok(heard) = tokio::time::timeout(patience, listener.try_recv()).await else {
                // Silence may be a connection that a firewall has dropped.
                match tokio::time::timeout(patience, sqlx::query("SELECT 1").execute(&mut listener)).await {
                    Ok(Ok(_)) => continue,
                    _ => return Ok(()),
                }
            };
            let Some(heard) = heard.map_err(translate)? else { return Ok(()) };
            let (sender, topics): (String, Vec<String>) = serde_json::from_str(heard.payload()).unwrap_or_default();
            topics.iter().filter(|_| sender != self.database.name).for_each(|topic| self.wakeups.wake_here(topic));
        }
    }
}
