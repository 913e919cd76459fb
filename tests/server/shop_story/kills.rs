//! The story with a kill at each commit, and at each request that follows one. Senders try again, as real ones do.

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use serde_json::{Value, json};

use super::{SETTINGS, Shop};
use crate::support::Server;

/// A page of SQLite's log, with its header.
const FRAME_BYTES: u64 = 4_096 + 24;
/// Each commit of the story writes at least this many pages, so steps of this size miss none.
const SMALLEST_COMMIT: u64 = 3;

#[derive(Clone, Copy)]
enum Carrier {
    ComesFirst,
    ComesLast,
}

impl Shop {
    async fn on_sqlite() -> Self {
        let mut server = Server::in_folder(&std::env::temp_dir(), SETTINGS);
        server.start_again();
        Self::on(server).await
    }

    fn process(&self) -> Pid {
        Pid::from_raw(self.server.process_id() as i32).unwrap()
    }

    /// The kernel ends a process that writes past its limit on the size of files. That is in the middle of a commit,
    /// when all that followed from the one before has been done.
    fn die_after_writing(&self, pages: u64) {
        let database = rusqlite::Connection::open(self.server.data_dir().join("synapse.db")).unwrap();
        while database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0)).unwrap() {}
        for (resource, bytes) in [(Resource::Core, 0), (Resource::Fsize, pages * FRAME_BYTES)] {
            prlimit(Some(self.process()), resource, Rlimit { current: Some(bytes), maximum: Some(bytes) }).unwrap();
        }
    }

    /// Plays the story from its start. Returns `None` if the server dies.
    async fn play(&self, order: &str, carrier: Carrier) -> Option<Value> {
        if let Carrier::ComesFirst = carrier {
            self.carrier_says_shipped(order).await?;
        }
        let run_id = self.stripe_says_paid(order).await?;
        let run = self.at_rest(&run_id).await?;
        if run["status"] == "paused" {
            // A person looks in Twilio's log.
            assert_eq!(run["human_input_required"]["kind"], "unknown_outcome", "{run}");
            let answer = if self.outside.texts_about(order).is_empty() { "try_again" } else { "happened" };
            self.call("answer_run", json!({"run_id": run_id, "answer": answer})).await?;
        }
        self.carrier_says_shipped(order).await?;
        self.call("get_run", json!({"run_id": run_id, "wait_seconds": 60})).await
    }

    /// Returns whether the server died on the way.
    async fn play_to_the_end(&mut self, order: &str, carrier: Carrier) -> bool {
        let unbroken = self.play(order, carrier).await;
        let has_died = unbroken.is_none();
        self.server.kill_and_restart().await;
        self.assert_done(order, &self.play(order, carrier).await.unwrap());
        has_died
    }
}

async fn kill_in_each_commit(carrier: Carrier) {
    let mut shop = Shop::on_sqlite().await;
    let mut kills = 0;
    loop {
        shop.die_after_writing(kills * SMALLEST_COMMIT);
        if !shop.play_to_the_end(&kills.to_string(), carrier).await {
            break;
        }
        kills += 1;
    }
    // There is a commit for the start, for each of the four calls, for the event and for the end.
    assert!(kills >= 7, "{kills}");
    assert_eq!(shop.count_runs().await as u64, kills + 1);
}

#[tokio::test]
async fn a_kill_in_any_commit_loses_and_repeats_nothing() {
    kill_in_each_commit(Carrier::ComesLast).await;
}

#[tokio::test]
async fn a_kill_in_any_commit_loses_no_event_that_came_first() {
    kill_in_each_commit(Carrier::ComesFirst).await;
}

#[tokio::test]
async fn a_kill_before_any_request_arrives_loses_and_repeats_nothing() {
    let mut shop = Shop::on_sqlite().await;
    // The requests are for the token, for two pages and for the text.
    for fatal in 1..=4 {
        let process = shop.process();
        let mut requests = 0;
        shop.outside.before_each_request(move || {
            requests += 1;
            if requests == fatal {
                kill_process(process, Signal::KILL).unwrap();
            }
            requests != fatal
        });
        assert!(shop.play_to_the_end(&fatal.to_string(), Carrier::ComesLast).await);
        // The next order starts with no token.
        shop.server.kill_and_restart().await;
    }
    assert_eq!(shop.count_runs().await, 4);
}
