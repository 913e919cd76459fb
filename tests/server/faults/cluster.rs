//! The nodes and their database, and what is done to them.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::outside::{Mood, Outside};
use super::postgres::Postgres;
use super::wire::Wire;
use crate::support::Server;

const LEASE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// And a start at once.
    Kill,
    KillForLong,
    Terminate,
    Freeze,
    DatabaseCrash,
    DatabaseRestart,
    Cut,
    CutAfterCommit,
    /// A node's connections carry nothing more, and neither end is told.
    Blackhole,
    ModelHangs,
    ModelRefuses,
    FullDisk,
}

pub struct Cluster {
    pub nodes: Vec<Server>,
    pub urls: Arc<RwLock<Vec<String>>>,
    pub outside: Arc<Outside>,
    /// Held while a node is frozen.
    pub thawed: Arc<tokio::sync::RwLock<()>>,
    wires: Vec<Wire>,
    postgres: Option<Postgres>,
}

impl Cluster {
    pub async fn on_postgres() -> Self {
        let mut cluster = Self::empty().await;
        let postgres = Postgres::new();
        for _ in 0..3 {
            let wire = Wire::to(postgres.port).await;
            cluster.add_node(
                &std::env::temp_dir(),
                &format!("postgres://synapse@127.0.0.1:{}/postgres?sslmode=disable", wire.port),
            );
            cluster.wires.push(wire);
        }
        Self { postgres: Some(postgres), ..cluster }
    }

    pub async fn on_sqlite() -> Self {
        let mut cluster = Self::empty().await;
        cluster.add_node(Path::new(&std::env::var("SYNAPSE_TEST_SMALL_DISK").unwrap()), "");
        cluster
    }

    async fn empty() -> Self {
        let (nodes, urls, thawed, wires, postgres) = Default::default();
        Self { nodes, urls, outside: Outside::start().await, thawed, wires, postgres }
    }

    fn add_node(&mut self, folder: &Path, database: &str) {
        let settings = [
            ("SYNAPSE_SECRET_KEY", &*"1".repeat(64)),
            ("SYNAPSE_LEASE_SECONDS", &LEASE.as_secs().to_string()),
            ("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1"),
            ("SYNAPSE_DEFAULT_MODEL", "openai/test"),
            ("OPENAI_BASE_URL", &format!("{}/v1", self.outside.url)),
            ("OPENAI_API_KEY", "test"),
        ];
        let mut node = Server::in_folder(folder, &settings);
        if !database.is_empty() {
            node.set("SYNAPSE_DATABASE_URL", database);
        }
        self.nodes.push(node);
        self.start(self.nodes.len() - 1);
    }

    fn start(&mut self, node: usize) {
        // A node exits if its first commit gets no answer, and nothing here would start it again.
        if let Some(wire) = self.wires.get(node) {
            wire.lose_answers_to_commits(0);
        }
        block_in_place(|| self.nodes[node].start_again());
        *self.urls.write().unwrap() = self.nodes.iter().map(|node| node.url.clone()).collect();
    }

    pub fn stop_losing_answers(&self) {
        self.wires.iter().for_each(|wire| wire.lose_answers_to_commits(0));
    }

    /// Returns when the cause is gone. The nodes may still be recovering as the next fault comes.
    pub async fn suffer(&mut self, fault: Fault, dice: &mut StdRng) {
        let node = dice.random_range(0..self.nodes.len());
        let a_while = LEASE.mul_f64(dice.random_range(0.1..1.5));
        let past_the_lease = LEASE.mul_f64(dice.random_range(1.5..2.0));
        let mood = match fault {
            Fault::ModelHangs => Mood::ModelHangs,
            Fault::ModelRefuses => Mood::ModelRefuses,
            _ if dice.random_bool(0.6) => Mood::SiteHangs,
            _ => Mood::Usual,
        };
        self.outside.mood.send_replace(mood);
        sleep(if matches!(fault, Fault::ModelHangs | Fault::ModelRefuses) {
            past_the_lease
        } else {
            Duration::from_millis(300)
        })
        .await;
        let outside = self.outside.clone();
        let let_go = || outside.mood.send_replace(Mood::Usual);
        match fault {
            Fault::Kill | Fault::KillForLong => {
                self.nodes[node].kill();
                let_go();
                sleep(if fault == Fault::Kill { Duration::ZERO } else { past_the_lease }).await;
                self.start(node);
            }
            Fault::Terminate => {
                self.nodes[node].signal("TERM");
                let_go();
                assert!(block_in_place(|| self.nodes[node].wait_for_exit()).success());
                self.start(node);
            }
            Fault::Freeze => {
                let _frozen = self.thawed.write().await;
                self.nodes[node].signal("STOP");
                let_go();
                sleep(past_the_lease).await;
                self.nodes[node].signal("CONT");
                sleep(Duration::from_millis(300)).await;
            }
            Fault::DatabaseCrash | Fault::DatabaseRestart => {
                let postgres = self.postgres.as_ref().unwrap();
                assert!(block_in_place(|| postgres.stop(if fault == Fault::DatabaseCrash {
                    "immediate"
                } else {
                    "fast"
                })));
                let_go();
                sleep(a_while).await;
                block_in_place(|| postgres.start());
            }
            Fault::Cut => self.wires[node].cut_after(Duration::ZERO),
            Fault::Blackhole => self.wires[node].cut_after(Duration::from_secs(600)),
            Fault::CutAfterCommit => self.wires.iter().for_each(|wire| wire.lose_answers_to_commits(10)),
            Fault::FullDisk => {
                let _ballast = fill_the_disk_of(&self.nodes[node]);
                let_go();
                // SQLite writes over its old log first, so it takes a while to need more room.
                let failures = || self.nodes[node].log().iter().filter(|line| line.contains("disk is full")).count();
                let before = failures();
                crate::support::eventually(async || (failures() > before).then_some(())).await;
                sleep(a_while).await;
            }
            Fault::ModelHangs | Fault::ModelRefuses => {}
        }
        let_go();
    }
}

/// Until the returned file is closed.
fn fill_the_disk_of(node: &Server) -> std::fs::File {
    let mut ballast = tempfile::tempfile_in(node.data_dir()).unwrap();
    let full = (0..1 << 18).find_map(|_| ballast.write_all(&[1; 4_096]).err());
    assert_eq!(full.map(|error| error.kind()), Some(std::io::ErrorKind::StorageFull), "the disk is not a small one");
    ballast
}
