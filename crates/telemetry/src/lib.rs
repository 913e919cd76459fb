//! Logs, traces and metrics. They hold ids, names and counts, and none of a run's text.

pub mod metrics;
mod traces;

use tracing::Level;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

pub use traces::{Traces, in_trace_of};

/// Logs go to standard error, since standard output belongs to results and to the protocol.
pub fn start(level: Level, as_json: bool, traces: &Traces) {
    // rmcp would log what an app answers, with any secret that it echoes, and sqlx each connection of an outage.
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| format!("warn,rmcp=off,sqlx=error,synapse={level}").into());
    let logs = if as_json {
        let lines = json_subscriber::layer().with_writer(std::io::stderr).flatten_event(true);
        lines.with_current_span(false).with_span_list(false).flatten_span_list_on_top_level(true).boxed()
    } else {
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).boxed()
    };
    tracing_subscriber::registry().with(logs.with_filter(filter)).with(traces.layer()).init();
}
