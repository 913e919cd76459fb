//! Every metric. No label takes a name that a user chose, so their number is bounded.

use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    TextEncoder,
};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The buckets of every histogram.
const SECONDS: [f64; 14] = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];

fn in_seconds(options: Opts) -> HistogramOpts {
    HistogramOpts::from(options).buckets(SECONDS.into())
}

/// Declares each metric as a static, from a row of its type, its name, its labels if it has any, and its help text.
macro_rules! metrics {
    ($($static:ident: $kind:ident $name:literal $([$($label:literal),+])? $help:literal;)*) => {
        $(
            #[doc = $help]
            pub static $static: LazyLock<$kind> = LazyLock::new(|| {
                let options = Opts::new(concat!("synapse_", $name), $help);
                metrics!(@new $kind, options $(, &[$($label),+])?).expect("its name is valid")
            });
        )*

        /// Returns every metric in Prometheus's text format.
        pub fn text() -> String {
            let families = [$($static.collect()),*].into_iter().flatten();
            let used: Vec<_> = families.filter(|family| !family.get_metric().is_empty()).collect();
            TextEncoder::new().encode_to_string(&used).expect("each has a name and a sample")
        }
    };
    (@new Histogram, $options:expr) => { Histogram::with_opts(in_seconds($options)) };
    (@new HistogramVec, $options:expr, $labels:expr) => { HistogramVec::new(in_seconds($options), $labels) };
    (@new $kind:ident, $options:expr) => { $kind::with_opts($options) };
    (@new $kind:ident, $options:expr, $labels:expr) => { $kind::new($options, $labels) };
}

metrics! {
    // These are about the whole install, and are read from the database for each scrape.
    DATABASE_UP: IntGauge "database_up" "1 if the database answered this scrape.";
    NODES: IntGauge "nodes" "Nodes that hold a lease.";
    QUEUE_DEPTH: IntGaugeVec "queue_depth" ["queue"] "Jobs that are due, and that no node has claimed.";
    QUEUE_AGE: GaugeVec "queue_age_seconds" ["queue"] "How long the oldest of those has been due.";
    QUEUE_CLAIMED: IntGaugeVec "queue_claimed" ["queue"] "Jobs that a node is working on.";
    RUNS: IntGaugeVec "runs" ["status"] "Runs that have not ended.";

    // These are about this node, since it started.
    RUNS_STARTED: IntCounter "runs_started_total" "Runs and chat turns that were started.";
    RUNS_ENDED: IntCounterVec "runs_ended_total" ["status"] "Runs and chat turns that ended.";
    MODEL_CALLS: IntCounterVec "model_calls_total" ["provider", "outcome"] "Requests to a model; each try is one.";
    MODEL_SECONDS: HistogramVec "model_call_seconds" ["provider"] "How long those took.";
    MODEL_TOKENS: IntCounterVec "model_tokens_total" ["provider", "direction"] "Tokens, as the providers count them.";
    RECALL_SECONDS: Histogram "recall_seconds" "How long recalls of memories took.";
    SEARCH_SECONDS: Histogram "search_seconds" "How long searches of knowledge took.";
    CALLS: IntCounterVec "calls_total" ["via", "outcome"] "Calls of operations: ok, or the code of the refusal.";
    REQUESTS: IntGauge "requests" "HTTP requests that wait for their answer.";
    SHED: IntCounter "requests_shed_total" "Requests that got a 503 because the node was overloaded.";
    BODY_BYTES: IntGauge "request_body_bytes" "Bytes that the bodies of requests have taken from their budgets.";
    BODIES_WAITING: IntGauge "request_bodies_waiting" "Requests whose body waits in its socket for those budgets.";
    JOB_FAULTS: IntCounterVec "job_faults_total" ["queue"] "Attempts at a job that met a fault of the server.";
    TAKEOVERS: IntCounter "takeovers_total" "Silent nodes whose leases this one ended.";
    STATEMENTS: IntCounter "database_statements_total" "Statements, without BEGIN and COMMIT.";
    COMMITS: IntCounter "database_commits_total" "Transactions that were committed.";
}
