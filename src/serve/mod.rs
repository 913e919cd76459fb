//! `synapse serve`: puts the crates together, and stops cleanly.

mod background;
mod connections;
mod gateway;
mod keys;
mod listen;
mod memory;
mod router;
mod stopping;
mod summary;

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use synapse_announcements::Announcements;
use synapse_base::ids::new_id;
use synapse_chats::ChatBackground;
use synapse_chats::assistant::Assistant;
use synapse_definitions::Definitions;
use synapse_engine::extensions::Extensions;
use synapse_engine::{Engine, retention, search, worker};
use synapse_http::{OperatorSettings, OwnOrigins};
use synapse_knowledge::Knowledge;
use synapse_memory::Memory;
use synapse_model_access::ModelAccess;
use synapse_models::Providers;
use synapse_operations::catalog::bundles::{IMPORT_BUNDLE, ImportBundle};
use synapse_operations::catalog::common::NoArguments;
use synapse_operations::catalog::links::CREATE_SIGN_IN_LINK;
use synapse_operations::{Operations, RequestContext, Services, Transport};
use synapse_sandbox::Sandbox;
use synapse_store::{Location, Node, Store};
use synapse_tools::Tools;
use synapse_triggers::{schedules, webhooks};

use crate::background::Presence;
use crate::cli::{LogFormat, Serve};
use crate::data_dir::{Contact, DataDir};
pub use background::serve_in_background;
pub use gateway::gateway;
use listen::Listeners;
use stopping::{shut_down, stop_signal};
use summary::Summary;
pub use summary::describe_model;

const EXAMPLES: &str = include_str!("../../examples/examples.bundle.json");

/// What a server does if another program has its address.
#[derive(Clone, Copy)]
enum IfTaken {
    Fail,
    Move,
}

pub async fn serve(options: Serve, data_dir: &DataDir) -> Result<()> {
    data_dir.create()?;
    let mut presence = Presence::announce(data_dir, false).await?;
    if !presence.is_present() && options.database.postgres()?.is_none() {
        bail!(
            "Another server is using {}. A client may have started it. End it with `{}`, or use another data folder.",
            data_dir.path.display(),
            data_dir.command("stop")
        );
    }
    let result = run(options, IfTaken::Fail, &mut presence, data_dir).await;
    presence.end(&result);
    result
}

/// The arguments that load each example once.
pub fn examples() -> Result<ImportBundle> {
    Ok(ImportBundle { bundle: serde_json::from_str(EXAMPLES)?, only_new: true, ..ImportBundle::default() })
}

async fn run(options: Serve, if_taken: IfTaken, presence: &mut Presence, data_dir: &DataDir) -> Result<()> {
    let stop_signal = stop_signal()?;
    let running = &options.running;
    let providers = Providers::from_variables(|name| std::env::var(name).ok()).map_err(|why| anyhow!(why))?;
    let memory_model = memory::model(options.memory_model.as_deref(), &providers)?;
    let embedder = memory::embedder(&options.embedding_model)?;

    let location = options.database.locate(data_dir)?;
    let is_sqlite = matches!(location, Location::Sqlite(_));
    if is_sqlite {
        data_dir.ensure_not_moved()?;
    }
    // This is the one part of a start that may take long. A migration that is cut off is rolled back.
    let store = tokio::select! {
        store = Store::open_with(&location, running.database_connections) => store?,
        () = presence.stop_requested() => return Ok(()),
    };
    let claim = data_dir.claim()?;
    if claim.is_none() && is_sqlite {
        bail!("Another server is using {}. Give each its own.", data_dir.path.display());
    }
    let secret_key = keys::secret_key(&store, &options, data_dir).await?;
    synapse_definitions::store_unread_references(&store).await?;
    let default_model = options.default_model.filter(|model| !model.is_empty());
    let prices = options.model_prices.unwrap_or_default();
    let models =
        ModelAccess::new(providers, prices.clone(), default_model, secret_key.clone()).map_err(|why| anyhow!(why))?;
    let program = crate::own_program()?;
    let sandbox = Arc::new(Sandbox::new(program.clone()));
    let tools = Arc::new(Tools::new(secret_key, options.allow_private_hosts.unwrap_or_default(), sandbox.clone()));
    let (listeners, has_moved) = match if_taken {
        IfTaken::Fail => (Listeners::bind(&options.listen).await?, false),
        IfTaken::Move => Listeners::bind_or_move(&options.listen).await?,
    };
    let search = memory::describe(&options.embedding_model, options.memory_model.as_deref());
    presence.update(|record| {
        record.database = location.to_string();
        record.search = search.clone();
        record.taken_address = has_moved.then(|| options.listen.clone());
    });
    let (operator, key) = keys::operator_key(&store, data_dir).await?;
    let model = models.default_model(&operator.workspace).into_owned();

    let public_url = options.public_url.map_or_else(|| listeners.local_url().parse(), Ok)?;
    let name = claim.as_ref().map_or_else(|| new_id("node"), |claim| claim.node.clone());
    let node = Node::join(&store, &name, running.lease_seconds).await?;
    let knowledge = Knowledge::new(store.clone(), embedder.clone(), sandbox.clone(), options.pgvector_from);
    let memory = Memory::new(store.clone(), embedder.clone(), memory_model, prices);
    let models = Arc::new(models);
    let definitions = Definitions::new(store.clone(), tools.clone(), models.clone(), sandbox.clone());
    let assistant = Assistant::new(store.clone());
    let chats = ChatBackground::new(definitions.clone(), memory.clone());
    let extensions = Extensions { chats, assistant: assistant.clone() };
    let engine = Engine::new(node.clone(), definitions.clone(), knowledge.clone(), sandbox, extensions);
    let announcements = Arc::new(Announcements {
        store: store.clone(),
        tools: tools.clone(),
        public_url: public_url.as_str().trim_end_matches('/').into(),
        slack_api_url: options.slack_api_url,
    });
    let services = Arc::new(Services {
        store,
        node: node.clone(),
        public_url: announcements.public_url.clone(),
        models,
        tools,
        knowledge,
        embedder: (options.embedding_model != memory::OFF).then_some(embedder),
        definitions,
        engine,
        assistant,
        announcements,
    });
    let catalog = synapse_operations::catalog::all(&synapse_wire_synap::OPERATIONS);
    let operations = Operations::new(catalog, services.clone(), memory.clone(), options.memory_tools.into());
    let as_operator = RequestContext::new(operator, Transport::Server);
    let mut examples = Vec::new();
    if options.examples {
        let imported = operations.call(&as_operator, &IMPORT_BUNDLE, self::examples()?).await?;
        examples.extend(imported.orchestrations.into_iter().map(|workflow| workflow.name));
    }
    let contact = Contact { url: listeners.local_url(), key };
    let _published = claim.as_ref().map(|_| data_dir.publish(&contact)).transpose()?;
    data_dir.set_moved(!is_sqlite)?;
    let resumed_steps = start_working(&services, &memory).await?;
    node.spawn(synapse_slack::keep_listening(operations.clone()));
    if let Some(time) = running.retention_days {
        retention::keep_finished_runs_for(&node, time);
    }

    let origins = OwnOrigins::new(&public_url, listeners.port());
    // A log may be read by others, so the link goes only to a terminal.
    let mut sign_in_link = None;
    if std::io::stderr().is_terminal() {
        sign_in_link = Some(operations.call(&as_operator, &CREATE_SIGN_IN_LINK, NoArguments {}).await?.url);
    }
    let metrics_token =
        running.metrics_token.as_deref().map(str::trim).filter(|token| !token.is_empty()).map(String::from);
    let operator_settings = OperatorSettings { metrics_token, scratch: data_dir.scratch() };
    let chat_origins = options.chat_origins.unwrap_or_default();
    let router = router::router(operations, origins, chat_origins, operator_settings, running.max_requests);
    let connections = listeners.serve(router, running.clients.client_timeout_seconds);
    let summary =
        Summary { public_url, sign_in_link, location, model, search, examples, resumed_steps, program, data_dir };
    if running.log_format == LogFormat::Json {
        summary.log()
    } else {
        summary.print()
    }

    let fault = tokio::select! {
        () = stop_signal => None,
        () = presence.stop_requested() => None,
        fault = node.fault() => Some(fault.into()),
        Err(fault) = data_dir.publish_when_free(&contact), if claim.is_none() => Some(fault),
    };
    shut_down(&node, &connections, running.drain_seconds).await;
    fault.map_or(Ok(()), Err)
}

/// Starts all the work that goes on until the node stops. Returns how many steps of runs were waiting.
async fn start_working(services: &Services, memory: &Arc<Memory>) -> Result<i64> {
    let Services { node, engine, tools, .. } = services;
    let waiting = worker::start_working(engine).await?;
    search::keep_indexing(engine);
    schedules::start_firing(engine);
    synapse_files::keep_removing_unused(node);
    webhooks::keep_forgetting_old_deliveries(node);
    services.announcements.start_sending(node);
    node.spawn(tools.clone().keep_closing_unwanted_apps(services.store.clone()));
    memory.start_working(node);
    services.knowledge.start_working(node);
    Ok(waiting)
}
