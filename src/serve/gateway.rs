//! `synapse memory-gateway`.

use std::time::Duration;

use anyhow::{Result, ensure};
use synapse_http::{MEMORY_MCP_PATH, OwnOrigins};
use synapse_wire_synap::{Gateway, GatewaySettings, gateway_routes};

use super::listen::Listeners;
use super::stopping::stop_signal;
use crate::cli;
use crate::data_dir::DataDir;

const LAST_ANSWERS: Duration = Duration::from_secs(5);
const USUAL_SERVER: &str = "http://127.0.0.1:3000";

pub async fn gateway(options: cli::Gateway, data_dir: &DataDir) -> Result<()> {
    let stop_signal = stop_signal()?;
    let local = || data_dir.live_contact().map_or(USUAL_SERVER.into(), |contact| contact.url).parse();
    let api_url = options.api_url.map_or_else(local, Ok)?;
    ensure!(["http", "https"].contains(&api_url.scheme()), "SYNAP_API_URL must start with http:// or https://.");
    let backend = api_url.origin().ascii_serialization();
    let cli::Gateway { recall_timeout, ingest_timeout, events_timeout, .. } = options;
    let settings =
        GatewaySettings { api_url, recall_timeout, ingest_timeout, events_timeout, tools: options.memory_tools.into() };
    let listeners = Listeners::bind(&std::net::SocketAddr::new(options.host, options.port).to_string()).await?;
    let url = listeners.local_url();
    let origins = OwnOrigins::new(&url.parse()?, listeners.port());
    let routes = gateway_routes(Gateway::new(settings)?, options.environment, origins);
    let serving = listeners.serve(synapse_http::router(routes), options.clients.client_timeout_seconds);
    eprintln!("Synapse memory gateway on {url}{MEMORY_MCP_PATH} in front of {backend}");
    stop_signal.await;
    serving.close(LAST_ANSWERS).await;
    Ok(())
}
