//! What a request costs in a workspace that has very many things, in statements and in bytes.

/// Makes 30,001 rows. The statement selects from `numbers`, whose column is `n`.
#[cfg(target_os = "linux")]
macro_rules! many_times {
    ($insert:literal) => {
        synapse_store::install_sql!(concat!(
            "WITH RECURSIVE numbers (n) AS (SELECT 100000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 130000) ",
            $insert
        ))
    };
}

mod bundles;
mod chats;
#[cfg(target_os = "linux")]
mod lists;
#[cfg(target_os = "linux")]
mod lookups;
mod pages;
mod postgres;
mod schedules;

use reqwest::Method;
use serde_json::Value;

use crate::support::Server;

async fn call(server: &Server, operation: &str, arguments: Value) -> Value {
    let (status, result) = server.operation(&server.key, operation, arguments).await;
    assert_eq!(status, 200, "{result}");
    result
}

/// Returns what `work` gives, and how many statements the server ran meanwhile.
async fn counting_statements<T>(server: &Server, work: impl Future<Output = T>) -> (T, u64) {
    let before = statements(server).await;
    let result = work.await;
    (result, statements(server).await - before)
}

/// The counter also counts the server's background work, such as indexing runs. That cannot fall into every try.
async fn counting_statements_of_a_read<T>(server: &Server, read: impl AsyncFn() -> T) -> (T, u64) {
    let mut tries = Vec::new();
    for _ in 0..5 {
        tries.push(counting_statements(server, read()).await);
    }
    tries.into_iter().min_by_key(|(_, statements)| *statements).unwrap()
}

pub async fn statements(server: &Server) -> u64 {
    let response = server.http(Method::GET, "/metrics").bearer_auth(&server.key).send().await.unwrap();
    let metrics = response.text().await.unwrap();
    metrics.lines().find_map(|line| line.strip_prefix("synapse_database_statements_total ")).unwrap().parse().unwrap()
}
