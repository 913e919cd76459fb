//! This server as one of the database's nodes. It holds a lease, under which it claims jobs.
//!
//! On SQLite it is the only one, so its lease needs no renewing.

mod heartbeat;
mod silence;

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use synapse_base::{Error, Result, Timestamp};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::jobs::{ALL_QUEUES, Queue};
use crate::postgres::relay::Relay;
use crate::{Connection, Query, Store, Tx, install_sql};

macro_rules! is_connected {
    () => {
        "EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = process)"
    };
}

/// A beat that is this late is no longer put down to load.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);

pub struct Node {
    pub store: Store,
    /// Once cancelled, no job is claimed.
    pub stopping: CancellationToken,
    /// The queues and their jobs.
    pub(crate) tasks: TaskTracker,
    pub(crate) queues: Mutex<Vec<Queue>>,
    name: String,
    lease_time: Duration,
    pulse: watch::Sender<Pulse>,
    relay: Option<Relay>,
    left: CancellationToken,
}

#[derive(Clone)]
pub(crate) struct Lease {
    pub(crate) id: i64,
    ended: CancellationToken,
}

struct Pulse {
    lease: Lease,
    /// If the heartbeat has not run by then, this process was frozen, and its jobs may be another node's. It is the
    /// wall clock's time, since the other stands still in a suspend.
    due: Option<Timestamp>,
    renewed: Instant,
    /// Why this node must stop.
    fault: Option<Error>,
}

impl Node {
    pub async fn any_is_running(store: &Store) -> Result<bool> {
        let any = install_sql!(concat!("SELECT id FROM leases WHERE ", is_connected!()));
        Ok(store.is_postgres() && store.first::<i64>(any).await?.is_some())
    }

    /// An earlier server of this `name` has ended, so its jobs are free at once. One that is still connected is another,
    /// with a copy of the same folder.
    pub async fn join(store: &Store, name: &str, lease_time: Duration) -> Result<Arc<Self>> {
        let relay = match &store.db.0 {
            Connection::Postgres(database) => {
                Some(Relay::new(database.reserve(1).into(), store.wakeups.clone()).await?)
            }
            _ => None,
        };
        if relay.is_some() {
            _ = store.wakeups.patience.set(lease_time / 4);
        }
        let lease = Lease::new();
        let node = Arc::new(Self {
            store: store.clone(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            queues: Mutex::default(),
            name: name.into(),
            lease_time,
            pulse: watch::Sender::new(Pulse { lease: lease.clone(), due: None, renewed: Instant::now(), fault: None }),
            relay,
            left: CancellationToken::new(),
        });
        let earlier = match store.is_postgres() {
            true => install_sql!(concat!("DELETE FROM leases WHERE node = $1 AND NOT ", is_connected!()), name),
            false => install_sql!("DELETE FROM leases"),
        };
        node.take(store, &lease, earlier).await?;
        if node.relay.is_some() {
            let background = heartbeat::run(node.clone(), heartbeat::terms(store).await?);
            tokio::spawn(node.left.clone().run_until_cancelled_owned(background));
        }
        Ok(node)
    }

    async fn take(&self, store: &Store, lease: &Lease, end_earlier: Query) -> Result<()> {
        let process = match &store.db.0 {
            Connection::Postgres(database) => database.name.as_str(),
            _ => "",
        };
        let insert = install_sql!(
            "INSERT INTO leases (id, node, process, lease_ms, beats) VALUES ($1, $2, $3, $4, 0)",
            lease.id,
            &self.name,
            process,
            self.lease_time.as_millis() as i64
        );
        let take = |tx: Tx| async move {
            tx.wake(ALL_QUEUES);
            tx.execute(end_earlier).await?;
            tx.execute(insert).await.map(drop)
        };
        store.write(take).await
    }

    pub(crate) fn lease(&self) -> Lease {
        self.pulse.borrow().lease.clone()
    }

    /// Whether the database has answered of late. The heartbeat has its own connection, so load does not show here.
    pub fn is_connected(&self) -> bool {
        self.relay.is_none() || self.pulse.borrow().renewed.elapsed() < (self.lease_time / 4).max(LEAST_PATIENCE)
    }

    /// Runs `work` until the node stops.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Runs `work` until `lease` ends. After a freeze it takes no further step until the heartbeat has looked.
    pub(crate) async fn under<T>(&self, lease: &Lease, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut pulse) = (pin!(work), self.pulse.subscribe());
        let guarded = async {
            loop {
                let steps = std::future::poll_fn(|context| {
                    let is_overdue = pulse.borrow_and_update().due.is_some_and(|due| due < Timestamp::now());
                    if is_overdue || lease.ended.is_cancelled() {
                        Poll::Ready(None)
                    } else {
                        work.as_mut().poll(context).map(Some)
                    }
                });
                match steps.await {
                    Some(result) => return result,
                    None => _ = pulse.changed().await,
                }
            }
        };
        lease.ended.run_until_cancelled(guarded).await
    }

    /// Waits until the database is no longer one that this node may serve.
    pub async fn fault(&self) -> Error {
        let mut pulse = self.pulse.subscribe();
        let faulty = pulse.wait_for(|pulse| pulse.fault.is_some()).await;
        faulty.ok().and_then(|pulse| pulse.fault.clone()).expect("the sender is this node's")
    }

    /// Stops claiming, and gives the jobs under way `time` to finish. False if some did not.
    pub async fn drain(&self, time: Duration) -> bool {
        self.stopping.cancel();
        self.tasks.close();
        tokio::time::timeout(time, self.tasks.wait()).await.is_ok()
    }

    /// Hands what is left to the other nodes. If that fails, they take it when the lease runs out.
    pub async fn leave(&self) {
        self.left.cancel();
        let Lease { id, ended } = self.lease();
        ended.cancel();
        _ = self.store.write(move |tx| async move { end(&tx, id).await }).await;
        if let Some(relay) = &self.relay {
            relay.send().await;
        }
    }
}

impl Lease {
    fn new() -> Self {
        Self { id: rand::random_range(1..i64::MAX), ended: CancellationToken::new() }
    }
}

/// Its jobs are free from this commit on.
async fn end(tx: &Tx, lease: i64) -> Result<bool> {
    tx.wake(ALL_QUEUES);
    Ok(tx.execute(install_sql!("DELETE FROM leases WHERE id = $1", lease)).await? == 1)
}
