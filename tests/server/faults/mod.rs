//! Mixed load under seeded faults. Afterwards, what the clients were told is held against what the site and the database
//! saw. `docs/nodes.md` says how to run it for longer.

mod batch;
mod clients;
mod cluster;
mod connecting;
mod limits;
mod outside;
mod postgres;
mod verdict;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use clients::Clients;
use cluster::{Cluster, Fault, Fault::*};

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

/// Goes through `faults` in a random order until there have been enough, and enough runs. Returns what went wrong.
async fn suffer(mut cluster: Cluster, faults: &[Fault]) -> Vec<String> {
    let seed = setting("SYNAPSE_FAULT_SEED", 1);
    let least_runs = setting("SYNAPSE_FAULT_RUNS", 200);
    let least_faults = setting("SYNAPSE_FAULTS", faults.len() as u64);
    let began = Instant::now();
    let clients = Clients::set_up(&cluster, seed).await;
    let working: Vec<_> =
        (0..setting("SYNAPSE_FAULT_CLIENTS", 24)).map(|_| tokio::spawn(Arc::clone(&clients).work())).collect();
    let mut dice = StdRng::seed_from_u64(seed);
    let mut ahead = Vec::new();
    let mut suffered = BTreeMap::<Fault, u64>::new();
    while suffered.values().sum::<u64>() < least_faults || clients.runs.load(Relaxed) < least_runs {
        if ahead.is_empty() {
            ahead = faults.into();
            ahead.shuffle(&mut dice);
        }
        // A fault that meets no work proves nothing.
        let so_far = clients.runs.load(Relaxed);
        let deadline = Instant::now() + Duration::from_secs(60);
        while clients.runs.load(Relaxed) < so_far + least_runs / least_faults && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(dice.random_range(10..100))).await;
        }
        assert!(Instant::now() < deadline, "the work has stopped after {suffered:?}");
        let fault = ahead.pop().unwrap();
        cluster.suffer(fault, &mut dice).await;
        *suffered.entry(fault).or_default() += 1;
    }
    clients.is_over.store(true, Relaxed);
    let orders: Vec<_> = futures::future::join_all(working).await.into_iter().flat_map(Result::unwrap).collect();
    eprintln!("seed {seed}, {:.0?}: {} faults {suffered:?}", began.elapsed(), suffered.values().sum::<u64>());
    verdict::of(&mut cluster, &orders).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SYNAPSE_TEST_POSTGRES_BIN, the folder of initdb and pg_ctl"]
async fn three_nodes_on_postgres_lose_and_repeat_nothing() {
    let faults = [
        Kill,
        KillForLong,
        Terminate,
        Freeze,
        DatabaseCrash,
        DatabaseRestart,
        Cut,
        CutAfterCommit,
        Blackhole,
        ModelHangs,
        ModelRefuses,
    ];
    assert_eq!(suffer(Cluster::on_postgres().await, &faults).await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SYNAPSE_TEST_POSTGRES_BIN, the folder of initdb and pg_ctl"]
async fn with_fencing_off_the_suite_fails() {
    let cluster = Cluster::on_postgres().await;
    // Every claim gets the same fencing number. The product has no switch for this.
    let unfence =
        "CREATE FUNCTION unfence() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.attempt := 1; RETURN NEW; END';
                   CREATE TRIGGER unfence BEFORE UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION unfence()";
    cluster.nodes[0].behind_its_back(unfence).await;
    let wrong = suffer(cluster, &[Freeze; 5]).await;
    assert!(wrong.iter().any(|finding| finding.contains("was paid 2 times")), "{wrong:?}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SYNAPSE_TEST_SMALL_DISK, a folder on a file system of its own of at most 1 GiB"]
async fn one_node_on_sqlite_loses_and_repeats_nothing() {
    let faults = [Kill, Terminate, FullDisk, FullDisk, ModelHangs, ModelRefuses];
    assert_eq!(suffer(Cluster::on_sqlite().await, &faults).await, [""; 0]);
}
