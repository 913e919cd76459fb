//! What a node on PostgreSQL does all the time: renew its lease, end those of silent nodes, and pass wake-ups on.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use synapse_base::{Error, Result, Timestamp};
use synapse_tasks::detach;
use synapse_telemetry::metrics::TAKEOVERS;
use tokio::time::{sleep, timeout};

use super::silence::{Peer, Silence};
use super::{Lease, Node, end_lease};
use crate::db::Database;
use crate::errors::unavailable;
use crate::migrations::Version;
use crate::postgres::relay::Relay;
use crate::{Db, Store, install_sql, postgres, row};

const BEATS_PER_LEASE: u32 = 8;
/// Every node hears every batch of wake-ups. With more nodes each gathers for longer, so that the batches per second
/// stay the same.
const GATHERING_PER_NODE: Duration = Duration::from_millis(2);

row! {
    /// What a node must have in common with the database that it serves.
    pub(super) struct Compatibility {
        schema_version: u32,
        key_digest: Option<String>,
    }
}

impl Compatibility {
    pub(super) async fn read(db: &Db) -> Result<Self> {
        db.one(install_sql!("SELECT (SELECT COUNT(*) FROM migrations), (SELECT digest FROM secret_key)")).await
    }

    fn check_against(&self, at_start: &Self) -> Result<()> {
        Version::check("The database now", self.schema_version)?;
        if self.key_digest != at_start.key_digest {
            return Err(Error::internal("The database now has another secret key than this node."));
        }
        Ok(())
    }
}

struct Heartbeat {
    node: Arc<Node>,
    /// This store has a connection of its own, so that a beat never waits behind other queries.
    reserved: Store,
    /// The database behind `reserved`.
    database: Arc<postgres::Database>,
    at_start: Compatibility,
}

/// What the heartbeat remembers from one beat to the next.
#[derive(Default)]
struct History {
    silence: Silence,
    /// An outage is logged once at its start, and once at its end.
    is_in_outage: bool,
    /// When this node last abandoned its connections. Their sessions may still be open in PostgreSQL.
    abandoned_at: Option<Instant>,
}

/// A beat that has succeeded.
struct Beat {
    began: Timestamp,
    peers: Vec<Peer>,
}

pub(super) async fn run(node: Arc<Node>, at_start: Compatibility) {
    let Some(database) = node.store.postgres() else { return };
    let Some(relay) = &node.relay else { return };
    let database = Arc::new(database.reserve(1));
    let reserved = Store::new(Database::Postgres(database.clone()), node.store.wakeups.clone());
    let heartbeat = Heartbeat { node: node.clone(), reserved, database, at_start };
    tokio::join!(heartbeat.keep_beating(), relay.keep_listening(node.lease_time), heartbeat.keep_sending(relay));
}

impl Heartbeat {
    fn interval(&self) -> Duration {
        self.node.lease_time / BEATS_PER_LEASE
    }

    async fn keep_sending(&self, relay: &Relay) {
        loop {
            self.node.store.wakeups.outbox_filled.notified().await;
            relay.send().await;
            sleep(GATHERING_PER_NODE * self.node.node_count()).await;
        }
    }

    async fn keep_beating(&self) {
        let mut history = History::default();
        loop {
            match self.beat_or_reconnect(&mut history).await {
                Ok(beat) => self.after_beat(beat, &mut history).await,
                // The process is not frozen, so its jobs may go on while the database is unavailable.
                Err(_) => self.node.health.send_modify(|health| {
                    health.next_beat_by = Some(Timestamp::now().plus(self.node.lease_time));
                }),
            }
            sleep(self.interval()).await;
        }
    }

    /// If the beat fails, this abandons all of the node's connections and tries once more.
    async fn beat_or_reconnect(&self, history: &mut History) -> Result<Beat> {
        let error = match self.beat().await {
            Ok(beat) => return Ok(beat),
            Err(error) => error,
        };
        if !history.is_in_outage {
            history.is_in_outage = true;
            tracing::error!("cannot renew this node's lease: {error}");
        }
        self.database.abandon_connections();
        history.abandoned_at = Some(Instant::now());
        self.beat().await
    }

    async fn after_beat(&self, beat: Beat, history: &mut History) {
        self.node.health.send_modify(|health| {
            health.next_beat_by = Some(beat.began.plus(self.node.lease_time));
            health.renewed_at = Instant::now();
        });
        if history.is_in_outage {
            history.is_in_outage = false;
            tracing::warn!("the database is back");
        }
        if let Some(abandoned_at) = history.abandoned_at.take() {
            self.end_sessions_of(&self.database.process_name, abandoned_at.elapsed()).await;
        }
        self.node.node_count.store(beat.peers.len() as u32 + 1, Ordering::Relaxed);
        for silent in history.silence.observe(beat.peers, self.interval()) {
            self.take_over(silent).await;
        }
    }

    async fn beat(&self) -> Result<Beat> {
        let began = Timestamp::now();
        let steps = async {
            self.check_compatibility().await?;
            let lease_id = self.renew_lease().await?;
            let others = install_sql!("SELECT id, process, lease_ms, beats FROM leases WHERE id <> $1", lease_id);
            self.reserved.all(others).await
        };
        let peers = timeout(self.node.lease_time / 2, steps).await.map_err(|_| unavailable("it does not answer"))??;
        Ok(Beat { began, peers })
    }

    /// Tells the node to stop if it may no longer serve this database. The beat goes on, so that its jobs can finish.
    async fn check_compatibility(&self) -> Result<()> {
        let current = Compatibility::read(&self.reserved).await?;
        if let Err(fault) = current.check_against(&self.at_start) {
            self.node.health.send_modify(|health| health.fault = Some(fault));
        }
        Ok(())
    }

    /// Takes a new lease if another node has ended this one's. Returns the id of the lease that the node now holds.
    async fn renew_lease(&self) -> Result<i64> {
        let lease = self.node.lease();
        // This is one statement and no transaction, so that a freeze cannot catch it holding a lock.
        let renew = install_sql!("UPDATE leases SET beats = beats + 1 WHERE id = $1 RETURNING beats", lease.id);
        if self.reserved.first::<i64>(renew).await?.is_some() {
            return Ok(lease.id);
        }
        tracing::warn!("this node's lease was ended, and its jobs are another's; it takes a new one");
        lease.ended.cancel();
        let new_lease = Lease::new();
        // An earlier try whose answer was lost may have left a lease.
        let end_earlier = install_sql!("DELETE FROM leases WHERE process = $1", &self.database.process_name);
        self.node.take_lease(&self.reserved, &new_lease, end_earlier).await?;
        self.node.health.send_modify(|health| health.lease = new_lease.clone());
        Ok(new_lease.id)
    }

    /// The open transactions of a frozen node, or of a dead connection, hold locks that everyone may be waiting for.
    async fn end_sessions_of(&self, process: &str, older_than: Duration) {
        let terminate = install_sql!(
            "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity
             WHERE application_name = $1 AND usename = session_user AND application_name <> ''
               AND backend_start < now() - $2 * interval '1 ms' AND pid <> pg_backend_pid()",
            process,
            older_than.as_millis() as i64,
        );
        _ = timeout(self.interval(), self.reserved.one::<i64>(terminate)).await;
    }

    async fn take_over(&self, silent: Peer) {
        let Peer { lease, process, .. } = silent;
        self.end_sessions_of(&process, Duration::ZERO).await;
        let store = self.node.store.clone();
        // The write may wait for a lock, and must not delay the next beat.
        detach(async move {
            if end_lease(&store, lease).await == Ok(true) {
                TAKEOVERS.inc();
                tracing::warn!(process, "a node was silent past its lease, and its jobs are taken over");
            }
        });
    }
}
