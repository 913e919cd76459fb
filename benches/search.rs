//! What indexing costs beside the embedder alone, and `search_knowledge` beside one embedding of the same queries.
//!
//!     cargo bench --bench search
//!
//! The text is made up, with words as unevenly common as in real text. The large bases get made-up vectors.

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use support::{Server, embedder, embedding_time, median, new_folder};
use synapse_search::Priority;
use synapse_store::{Location, Store, Tx, install_sql};

const SIZES: [usize; 2] = [10_000, 100_000];
const REALLY_EMBEDDED: usize = 1_000;
const PASSAGES_A_DOCUMENT: usize = 10;
const WORDS_A_PASSAGE: usize = 120;
const VOCABULARY: f64 = 100_000.0;
const DIMENSIONS: usize = 384;
const QUERIES: usize = 200;
/// The commonest words, as the model takes a real word as one token and a made-up one as several.
const COMMON: &str = "pump valve office budget leave travel contract invoice safety customer report meeting design \
    engine water power price order team policy market service project record signal season garden letter";

struct Writer(StdRng);

impl Writer {
    /// By Zipf's law.
    fn words(&mut self, count: usize) -> String {
        let word = |_| {
            let rank = VOCABULARY.powf(self.0.random()) as usize - 1;
            COMMON.split_whitespace().nth(rank).map_or_else(|| format!("t{rank}"), String::from)
        };
        (0..count).map(word).collect::<Vec<_>>().join(" ")
    }

    fn passages(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.words(WORDS_A_PASSAGE)).collect()
    }
}

async fn fill(server: &Server, base: &str, passages: &[String]) -> Result<()> {
    server.operation("create_knowledge_base", json!({"name": base})).await?;
    let add = |(number, passages): (usize, &[String])| {
        let text: String = passages.iter().map(|passage| format!("## Part\n\n{passage}\n\n")).collect();
        server.operation(
            "add_document",
            json!({"kb": base, "name": format!("{number}.md"), "text": text, "metadata": {"shelf": number % 100}}),
        )
    };
    stream::iter(passages.chunks(PASSAGES_A_DOCUMENT).enumerate())
        .map(add)
        .buffer_unordered(3)
        .map_ok(drop)
        .try_collect()
        .await
}

async fn search(server: &Server, base: &str, query: &str, filters: &str) -> Result<Duration> {
    let request = server.tool_call("search_knowledge", json!({"kb": base, "query": query, "filters": filters}))?;
    let started = Instant::now();
    let reply = server.http.execute(request).await?.text().await?;
    ensure!(reply.contains("K1") && !reply.contains("words"), "a search went wrong: {reply}");
    Ok(started.elapsed())
}

async fn measure_indexing(server: &Server, passages: &[String]) -> Result<()> {
    let embedder = embedder()?;
    let started = Instant::now();
    let embed = |text: &String| embedder.embed(format!("Part\n\n{text}"), Priority::Background);
    stream::iter(passages)
        .map(embed)
        .buffer_unordered(16)
        .try_collect::<Vec<_>>()
        .await
        .map_err(|why| anyhow!("{why:?}"))?;
    let alone = started.elapsed();
    let started = Instant::now();
    let mut others = Vec::new();
    let index = async {
        fill(server, "real", passages).await?;
        server.wait_for_embeddings().await
    };
    let call_meanwhile = async {
        loop {
            let started = Instant::now();
            server.operation("run_orchestration", json!({"orchestration_id": "probe"})).await?;
            others.push(started.elapsed());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let done: Result<()> = tokio::select! { done = index => done, failed = call_meanwhile => failed };
    let rate = passages.len() as f64 / started.elapsed().as_secs_f64();
    let share = alone.div_duration_f64(started.elapsed());
    let slowest = others.iter().max().copied().unwrap_or_default();
    println!(
        "indexed {rate:.0} passages/s, {:.0}% of the embedder alone; a run meanwhile took {:.1?}, at most {slowest:.1?}",
        share * 100.0,
        median(others)
    );
    done
}

/// For a stopped server.
fn make_up_vectors(folder: &Path) -> Result<()> {
    let location =
        std::env::var("SYNAPSE_DATABASE_URL").map_or(Location::Sqlite(folder.join("synapse.db")), Location::Postgres);
    let write = |tx: Tx| async move {
        let model: String = tx.one(install_sql!("SELECT MAX(vector_model) FROM documents")).await?;
        let mut random = StdRng::seed_from_u64(2);
        let lacking = install_sql!("SELECT workspace_id, revision, position FROM passages WHERE vector IS NULL");
        for (workspace, revision, position) in tx.all::<(String, String, u32)>(lacking).await? {
            let vector: Vec<u8> = (0..DIMENSIONS).map(|_| random.random_range(-100..=100i8).cast_unsigned()).collect();
            let update = install_sql!(
                "UPDATE passages SET vector = $4, vector_model = $5 WHERE workspace_id = $1 AND revision = $2 AND position = $3",
                workspace,
                revision,
                position,
                Some(vector),
                &model
            );
            tx.execute(update).await?;
        }
        tx.execute(install_sql!("UPDATE documents SET vector_model = $1", model)).await
    };
    // A runtime of its own, whose end lets go of the database's lock.
    let work = move || {
        anyhow::Ok(
            tokio::runtime::Runtime::new()?.block_on(async { Store::open(&location).await?.write(write).await })?,
        )
    };
    std::thread::spawn(work).join().map_err(|_| anyhow!("the writer panicked"))?.map(drop)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().build()?;
    let folder = new_folder()?;
    let mut writer = Writer(StdRng::seed_from_u64(1));
    let queries: Vec<_> = (0..QUERIES).map(|_| format!("What is the {} of the pump?", writer.words(3))).collect();
    let mut server = Server::start(&http, folder.path()).await?;
    server.wait_for_embeddings().await?;
    server.operation("create_orchestration", json!({"name": "probe", "steps": [{"id": "end", "type": "end"}]})).await?;
    measure_indexing(&server, &writer.passages(REALLY_EMBEDDED)).await?;

    for size in SIZES {
        drop(server);
        server = Server::start_with(&http, folder.path(), &[("SYNAPSE_EMBEDDING_MODEL", "off")]).await?;
        let base = size.to_string();
        let passages = writer.passages(size);
        let started = Instant::now();
        fill(&server, &base, &passages).await?;
        let stored = started.elapsed();
        drop(server);
        make_up_vectors(folder.path())?;
        server = Server::start(&http, folder.path()).await?;
        // This loads the model, and has any pgvector index built.
        server.operation("add_document", json!({"kb": base, "name": "last", "text": "pump"})).await?;
        server.wait_for_embeddings().await?;
        let before = server.mib("VmRSS")?;
        let cold = search(&server, &base, &queries[0], "").await?;
        let embedding = embedding_time(&queries).await?;
        println!("{size} passages: stored in {stored:.1?}; an embedding {embedding:.1?}; the first search {cold:.0?}");
        for filters in ["", r#"{"shelf": {"$lt": 50}}"#, r#"{"shelf": 7}"#] {
            let warm = median(
                stream::iter(&queries).then(|query| search(&server, &base, query, filters)).try_collect().await?,
            );
            println!("  warm {warm:.1?} ({:.1}x) {filters}", warm.div_duration_f64(embedding));
        }
        println!("  {:.0} MiB resident, {before:.0} before the first search", server.mib("VmRSS")?);
    }
    Ok(())
}
