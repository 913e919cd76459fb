//! What a node on PostgreSQL does all the time: renew its lease, end those of silent nodes, and pass wake-ups on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use synapse_base::{Error, Result, Timestamp};
use synapse_telemetry::metrics::TAKEOVERS;
use tokio::time::{sleep, timeout};

use super::silence::{Peer, Silence};
use super::{Lease, Node, end};
use crate::{Connection, Db, Store, install_sql, migrations, postgres, unavailable};

const BEATS_A_LEASE: u32 = 8;
/// Each node hears all, so with more nodes each gathers for longer, and the batches a second stay the same.
const GATHERING_A_NODE: Duration = Duration::from_millis(2);

/// The schema's version and the secret key's digest, which a node must share with the database.
pub(super) type Terms = (u32, Option<String>);

pub(super) async fn terms(db: &Db) -> Result<Terms> {
    db.one(install_sql!("SELECT (SELECT COUNT(*) FROM migrations), (SELECT digest FROM secret_key)")).await
}

struct Heartbeat {
    node: Arc<Node>,
    /// With a connection of its own.
    reserved: Store,
    database: Arc<postgres::Database>,
    terms: Terms,
    nodes: AtomicU32,
}

pub(super) async fn run(node: Arc<Node>, terms: Terms) {
    let (Connection::Postgres(database), Some(relay)) = (&node.store.db.0, &node.relay) else { return };
    let (database, wakeups) = (Arc::new(database.reserve(1)), &node.store.wakeups);
    let reserved = Store { db: Db(Connection::Postgres(database.clone())), wakeups: wakeups.clone() };
    let heartbeat = Heartbeat { node: node.clone(), reserved, database, terms, nodes: AtomicU32::new(1) };
    let keep_sending = async {
        loop {
            wakeups.has_post.notified().await;
            relay.send().await;
            sleep(GATHERING_A_NODE * heartbeat.nodes.load(Ordering::Relaxed)).await;
        }
    };
    tokio::join!(heartbeat.keep_beating(), relay.keep_listening(node.lease_time), keep_sending);
}

impl Heartbeat {
    async fn keep_beating(&self) {
        let (interval, mut silence, mut was_up) = (self.node.lease_time / BEATS_A_LEASE, Silence::default(), true);
        let mut cut_at = None;
        loop {
            let mut began = Timestamp::now();
            let mut looked = self.beat_in_time().await;
            if let Err(error) = &looked {
                if std::mem::take(&mut was_up) {
                    tracing::error!("cannot renew this node's lease: {error}");
                }
                self.database.cut();
                (began, cut_at) = (Timestamp::now(), Some(Instant::now()));
                looked = self.beat_in_time().await;
            }
            self.node.pulse.send_modify(|pulse| {
                pulse.due = Some(if looked.is_ok() { began } else { Timestamp::now() }.plus(self.node.lease_time));
                pulse.renewed = if looked.is_ok() { Instant::now() } else { pulse.renewed };
            });
            if looked.is_ok() && !was_up {
                tracing::warn!("the database is back");
            }
            was_up = looked.is_ok();
            if let Ok(peers) = looked {
                if let Some(cut_at) = cut_at.take() {
                    self.hang_up_on(&self.database.name, cut_at.elapsed()).await;
                }
                self.nodes.store(peers.len() as u32 + 1, Ordering::Relaxed);
                self.take_over(silence.note(peers, interval)).await;
            }
            sleep(interval).await;
        }
    }

    async fn beat_in_time(&self) -> Result<Vec<Peer>> {
        timeout(self.node.lease_time / 2, self.beat()).await.map_err(|_| unavailable("it does not answer"))?
    }

    /// Returns the other nodes.
    async fn beat(&self) -> Result<Vec<Peer>> {
        let (version, key) = terms(&self.reserved).await?;
        let fault = match migrations::after("The database now", version) {
            Ok(_) if key != self.terms.1 => {
                Some(Error::internal("The database now has another secret key than this node."))
            }
            known => known.err(),
        };
        if fault.is_some() {
            self.node.pulse.send_modify(|pulse| pulse.fault = fault);
        }
        let mut lease = self.node.lease();
        // One statement and no transaction, so that a freeze cannot catch it holding a lock.
        let renew = install_sql!("UPDATE leases SET beats = beats + 1 WHERE id = $1 RETURNING beats", lease.id);
        if self.reserved.first::<i64>(renew).await?.is_none() {
            tracing::warn!("this node's lease was ended, and its jobs are another's; it takes a new one");
            std::mem::replace(&mut lease, Lease::new()).ended.cancel();
            // A try whose answer was lost may have left one.
            let earlier = install_sql!("DELETE FROM leases WHERE process = $1", &self.database.name);
            self.node.take(&self.reserved, &lease, earlier).await?;
            self.node.pulse.send_modify(|pulse| pulse.lease = lease.clone());
        }
        self.reserved
            .all(install_sql!("SELECT id, process, lease_ms, beats FROM leases WHERE id <> $1", lease.id))
            .await
    }

    /// The open transactions of a frozen node, or of a dead connection, hold locks that everyone may be waiting for.
    async fn hang_up_on(&self, process: &str, older_than: Duration) {
        let hang_up = install_sql!(
            "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = $1 AND usename = session_user
             AND application_name <> '' AND backend_start < now() - $2 * interval '1 ms' AND pid <> pg_backend_pid()",
            process,
            older_than.as_millis() as i64,
        );
        _ = timeout(self.node.lease_time / BEATS_A_LEASE, self.reserved.one::<i64>(hang_up)).await;
    }

    async fn take_over(&self, silent: Vec<Peer>) {
        for Peer { lease, process, .. } in silent {
            self.hang_up_on(&process, Duration::ZERO).await;
            let store = self.node.store.clone();
            tokio::spawn(async move {
                if store.write(move |tx| async move { end(&tx, lease).await }).await == Ok(true) {
                    TAKEOVERS.inc();
                    tracing::warn!(process, "a node was silent past its lease, and its jobs are taken over");
                }
            });
        }
    }
}
