//! What `recall_context` costs for a person with 10,000 memories, beside one embedding of the same queries.
//!
//!     cargo bench --bench recall
//!
//! The memories are made up, and embedded by the real model. It takes a few minutes.

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;
use support::{Server, embedding_time, median, new_folder};

const MEMORIES: usize = 10_000;
const OTHER_USERS: [usize; 2] = [200, 2_000];
const QUERIES: usize = 300;
const COLD_STARTS: usize = 5;

const PEOPLE: &str = "sister neighbour manager dentist landlord cousin coach teacher daughter colleague plumber uncle";
const DEEDS: &str = "painted repaired sold bought borrowed lost found cleaned photographed insured measured wrapped";
const THINGS: &str = "bicycle piano laptop kayak sofa telescope violin ladder tent camera boiler aquarium clock drone";
const PLACES: &str = "Oslo Lisbon Graz Kyoto Lima Cairo Perth Quebec Nairobi Seville Tallinn Hanoi";

struct Writer(StdRng);

impl Writer {
    fn one(&mut self, words: &'static str) -> &'static str {
        words.split(' ').collect::<Vec<_>>().choose(&mut self.0).copied().unwrap_or_default()
    }

    fn transcript(&mut self, first: usize, turns: usize) -> String {
        let turn = |number| {
            let [person, deed, thing, place, other] =
                [PEOPLE, DEEDS, THINGS, PLACES, THINGS].map(|words| self.one(words));
            format!(
                "User: My {person} {deed} the {thing} in {place} for {number} euros, and now wants to talk about a {other}.\n"
            )
        };
        (first..first + turns).map(turn).collect()
    }

    fn query(&mut self) -> String {
        format!("Who {} the {} in {}?", self.one(DEEDS), self.one(THINGS), self.one(PLACES))
    }
}

async fn recall(server: &Server, user: &str, query: &str) -> Result<Duration> {
    let request = server.tool_call("recall_context", json!({"user_id": user, "query": query}))?;
    let started = Instant::now();
    let reply = server.http.execute(request).await?.text().await?;
    ensure!(reply.contains("- (episode)") && !reply.contains("words alone"), "a recall went wrong: {reply}");
    Ok(started.elapsed())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().build()?;
    let folder = new_folder()?;
    let mut writer = Writer(StdRng::seed_from_u64(1));
    let queries: Vec<_> = (0..QUERIES).map(|_| writer.query()).collect();
    let mut server = Server::start(&http, folder.path()).await?;
    server.wait_for_embeddings().await?;

    let started = Instant::now();
    for first in (0..MEMORIES).step_by(50) {
        server
            .operation("create_memory", json!({"user_id": "subject", "document": writer.transcript(first, 50)}))
            .await?;
    }
    server.wait_for_embeddings().await?;
    println!("stored and embedded: {:.0} memories/s", MEMORIES as f64 / started.elapsed().as_secs_f64());

    let mut users = 0;
    for wanted in OTHER_USERS {
        for user in users..wanted {
            server
                .operation(
                    "create_memory",
                    json!({"user_id": format!("other {user}"), "document": writer.transcript(0, 10)}),
                )
                .await?;
        }
        users = wanted;
        server.wait_for_embeddings().await?;
        let mut cold = Vec::new();
        let mut warm = Vec::new();
        for query in &queries[..COLD_STARTS] {
            drop(server);
            server = Server::start(&http, folder.path()).await?;
            // Loads the model, which happens once for all users.
            recall(&server, "other 0", "euros").await?;
            cold.push(recall(&server, "subject", query).await?);
        }
        let cpu_before = server.cpu_seconds()?;
        for query in &queries {
            warm.push(recall(&server, "subject", query).await?);
        }
        let cpu_ms = (server.cpu_seconds()? - cpu_before) / QUERIES as f64 * 1000.0;
        let cold = median(cold);
        let warm = median(warm);
        let embedding = embedding_time(&queries).await?;
        let times_warm = warm.div_duration_f64(embedding);
        let times_cold = cold.div_duration_f64(embedding);
        println!(
            "{users} other users: an embedding {embedding:.1?}; warm {warm:.1?} ({times_warm:.1}x, {cpu_ms:.1} ms CPU); \
             cold {cold:.0?} ({times_cold:.0}x); {:.0} MiB resident",
            server.mib("VmRSS")?
        );
    }
    Ok(())
}
