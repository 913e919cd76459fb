//! `synapse serve`: puts the crates together, and stops cleanly.

mod gateway;
mod listen;
mod memory;
mod summary;

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use synapse_accounts::{Caller, Role, callers, keys, workspaces};
use synapse_base::Code;
use synapse_engine::{Engine, ModelAccess};
use synapse_http::OwnOrigins;
use synapse_knowledge::Knowledge;
use synapse_memory::{Memory, Pins};
use synapse_models::Providers;
use synapse_operations::{Door, Operations, Visit};
use synapse_sandbox::Sandbox;
use synapse_store::{Location, Store};
use synapse_tools::{SecretKey, Tools};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cli::Serve;
use crate::data_dir::{Contact, DataDir};
pub use gateway::gateway;
use listen::Listeners;
use summary::Summary;

const EXAMPLES: &str = include_str!("../../examples/examples.bundle.json");

/// How long calls under way get to finish and be saved. Docker kills after ten seconds.
const GRACE: Duration = Duration::from_secs(5);

pub async fn serve(options: Serve, data_dir: &DataDir) -> Result<()> {
    let stop_signal = stop_signal()?;
    let providers = Providers::from_variables(|name| std::env::var(name).ok()).map_err(|why| anyhow!(why))?;
    let memory_model = memory::model(options.memory_model.as_deref(), &providers)?;
    let embedder = memory::embedder(&options.embedding_model)?;

    data_dir.create()?;
    let location = match options.database_url.filter(|url| !url.is_empty()) {
        None => Location::Sqlite(data_dir.database()?),
        Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => Location::Postgres(url),
        Some(_) => bail!(
            "SYNAPSE_DATABASE_URL must start with postgres://. For SQLite leave it out, and set SYNAPSE_DATA_DIR."
        ),
    };
    let store = Store::open(&location).await?;
    let secret_key = options.secret_key.filter(|key| !key.is_empty()).map_or_else(|| data_dir.secret_key(), Ok)?;
    let secret_key: SecretKey = secret_key
        .parse()
        .map_err(|why| anyhow!("SYNAPSE_SECRET_KEY, or else secret.key in the data folder: {why}."))?;
    let default_model = options.default_model.filter(|model| !model.is_empty());
    let models =
        ModelAccess::new(providers, options.model_prices.unwrap_or_default(), default_model, secret_key.clone())
            .map_err(|why| anyhow!(why))?;
    let program = std::env::current_exe().context("Cannot find this program's own file")?;
    let sandbox = Arc::new(Sandbox::new(program.clone()));
    let tools = Tools::new(secret_key, options.allow_private_hosts.unwrap_or_default(), sandbox.clone());
    let listeners = Listeners::bind(&options.listen).await?;
    let (operator, key) = operator_key(&store, data_dir).await?;
    let model = models.default_model(&operator.workspace).into_owned();

    let public_url = options.public_url.map_or_else(|| listeners.local_url().parse(), Ok)?;
    let stopping = CancellationToken::new();
    let knowledge = Knowledge::new(store.clone(), embedder.clone(), sandbox.clone(), options.pgvector_from);
    let memory = Memory::new(store, embedder, memory_model);
    let engine =
        Engine::new(memory.clone(), knowledge.clone(), models, sandbox, tools, public_url.as_str(), stopping.clone());
    let operations = Operations::new(engine.clone(), memory.clone(), options.memory_tools.into());
    let (visit, mut examples) = (Visit { caller: operator, door: Door::Server, pins: Pins::default() }, Value::Null);
    if options.examples {
        let arguments = [("bundle".into(), serde_json::from_str(EXAMPLES)?), ("only_new".into(), true.into())];
        examples = operations.call(visit.clone(), "import_bundle", arguments.into_iter().collect()).await?;
    }
    let _published = data_dir.publish(&Contact { url: listeners.local_url(), key })?;
    let tasks = TaskTracker::new();
    let recovered = engine.start_working(&tasks).await?;
    memory.start_working(&tasks, &stopping).await?;
    knowledge.start_working(&tasks, &stopping).await?;

    let origins = OwnOrigins::new(&public_url, listeners.port());
    // A log may be read by others, so the link goes only to a terminal.
    let mut sign_in = Value::Null;
    if std::io::stderr().is_terminal() {
        sign_in = operations.call(visit, "create_sign_in_link", Default::default()).await?;
    }
    let router =
        synapse_console::router(operations.clone(), origins.clone()).merge(synapse_http::router(operations, origins));
    tasks.spawn(listeners.serve(router, stopping.clone()));
    let memory = memory::describe(&options.embedding_model, options.memory_model.as_deref());
    Summary { public_url, sign_in, location, model, memory, examples, recovered, program, data_dir }.print();

    stop_signal.await;
    wind_down(stopping, tasks).await;
    Ok(())
}

async fn wind_down(stopping: CancellationToken, tasks: TaskTracker) {
    stopping.cancel();
    tasks.close();
    if tokio::time::timeout(GRACE, tasks.wait()).await.is_err() {
        eprintln!("Stopped with work under way. What was accepted is taken up at the next start.");
    }
}

/// The key from the data folder if this database knows it, and else a new one.
async fn operator_key(store: &Store, data_dir: &DataDir) -> Result<(Caller, String)> {
    if let Some(Contact { key, .. }) = data_dir.last_contact() {
        match callers::by_key(store, &key).await {
            Ok(caller) if caller.role == Role::Operator => return Ok((caller, key)),
            Err(error) if error.code != Code::Unauthorized => return Err(error.into()),
            _ => {}
        }
    }
    let workspace = workspaces::ensure_default(store).await?;
    let key = store.write(|tx| async move { keys::create_operator_key(&tx, &workspace.id).await }).await?.secret;
    Ok((callers::by_key(store, &key).await?, key))
}

/// Listens from the moment it is called, so that a signal during start-up is a clean stop too.
#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
