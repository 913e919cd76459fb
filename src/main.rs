//! The `synapse` binary: the server, and the commands that call it.

#![expect(clippy::print_stderr, reason = "this crate is the command line")]

mod background;
mod cli;
mod client;
mod commands;
mod data_dir;
mod input;
mod output;
mod preview;
mod relay;
mod serve;

use std::path::PathBuf;
use std::process::{ExitCode, Termination};

use anyhow::{Context, Result};
use futures::TryFutureExt;
use futures::future::LocalBoxFuture;
use synapse_telemetry::Traces;
use tracing::Level;

use cli::{Cli, Command, LogFormat};
use client::Client;
use data_dir::DataDir;

#[global_allocator]
static ALLOCATOR: synapse_sandbox::Allocator = synapse_sandbox::Allocator;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A debug build needs nearly all of the usual 2 MiB. The part of a stack that is never touched costs no memory.
const THREAD_STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    // The server starts this same binary as a child process, for work that must be isolated or must outlast it.
    let result = match std::env::args_os().nth(1).unwrap_or_default().to_str() {
        Some(synapse_sandbox::PYTHON_ARGUMENT) => run_as_child(synapse_sandbox::serve_python),
        Some(synapse_sandbox::READER_ARGUMENT) => run_as_child(synapse_sandbox::serve_documents),
        #[cfg(unix)]
        Some(synapse_sandbox::WATCHER_ARGUMENT) => run_as_child(synapse_sandbox::watch_own_group),
        _ => run_command(Cli::read()),
    };
    result.unwrap_or_else(|error| {
        output::report(&format!("synapse: {error:#}"));
        ExitCode::FAILURE
    })
}

fn own_program() -> Result<PathBuf> {
    std::env::current_exe().context("Cannot find this program's own file")
}

fn run_as_child(work: fn() -> std::io::Result<()>) -> Result<ExitCode> {
    work()?;
    Ok(ExitCode::SUCCESS)
}

fn run_command(cli: Cli) -> Result<ExitCode> {
    // Spans are exported for as long as `_traces` lives.
    let (log_format, _traces) = start_telemetry(&cli.command)?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(THREAD_STACK_BYTES).build()?;
    let result = runtime.block_on(async {
        let data_dir = DataDir::locate(cli.data_dir)?;
        dispatch(cli.command, &data_dir)?.await
    });
    // A read of standard input cannot be interrupted, and must not delay the exit.
    runtime.shutdown_background();
    match result {
        Err(error) if log_format == LogFormat::Json => {
            tracing::error!("{error:#}");
            Ok(ExitCode::FAILURE)
        }
        result => result,
    }
}

/// Starts logging, and for the server also tracing. Returns the format of the log, and the exporter of traces.
fn start_telemetry(command: &Command) -> Result<(LogFormat, Traces)> {
    let mut level = Level::WARN;
    let mut format = LogFormat::Text;
    let mut traces = Traces::default();
    let mut server = None;
    match command {
        Command::MemoryGateway(options) => level = options.log_level,
        Command::Serve(options) => server = Some(&options.running),
        Command::Start(options) if options.detached => server = Some(&options.serve.running),
        _ => {}
    }
    if let Some(running) = server {
        traces = Traces::from_environment().context("The OTEL_ settings cannot be used")?;
        format = running.log_format;
        if format == LogFormat::Json {
            level = Level::INFO;
        }
    }
    synapse_telemetry::start(level, format == LogFormat::Json, &traces);
    Ok((format, traces))
}

/// Each command is a boxed future of its own. One future that held them all would compile to one very large function.
type CommandFuture<'a> = LocalBoxFuture<'a, Result<ExitCode>>;

fn dispatch(command: Command, data_dir: &DataDir) -> Result<CommandFuture<'_>> {
    let client = || Client::new(data_dir.clone());
    Ok(match command {
        Command::Serve(options) => boxed(serve::serve(*options, data_dir)),
        Command::Start(options) if options.detached => boxed(serve::serve_in_background(*options, data_dir)),
        Command::Start(options) => boxed(commands::start(*options, data_dir)),
        Command::Stop(options) => boxed(commands::stop(options.wait_seconds, data_dir)),
        Command::Status => boxed(commands::status(client()?, data_dir)),
        Command::Connect(options) => boxed(commands::connect(options, data_dir)),
        Command::MemoryGateway(options) => boxed(serve::gateway(options, data_dir)),
        Command::Backup(options) => boxed(commands::backup(options, data_dir)),
        Command::Restore(options) => boxed(commands::restore(options, data_dir)),
        Command::Completions { shell } => boxed(async move { commands::completions(shell) }),
        Command::Open => boxed(commands::open(client()?, data_dir)),
        Command::Mcp(options) => boxed(relay::relay(client()?, options, data_dir)),
        Command::Call { tool, arguments } => boxed(commands::call(client()?, tool, arguments)),
        Command::Run(options) => boxed(commands::run(client()?, options)),
        Command::Retry(options) => boxed(commands::retry(client()?, options)),
        Command::Replay(options) => boxed(commands::replay(client()?, options)),
        Command::Runs(options) => boxed(commands::runs(client()?, options)),
        Command::Waiting => boxed(commands::waiting(client()?)),
        Command::Chat(options) => boxed(commands::chat(client()?, options)),
        Command::Download(options) => boxed(commands::download(client()?, options)),
        Command::Knowledge(command) => boxed(commands::knowledge(client()?, command)),
        Command::ImportOpenapi(options) => boxed(commands::import_openapi(client()?, options)),
        Command::Versions(options) => boxed(commands::versions(client()?, options)),
        Command::Publish(options) => boxed(commands::publish(client()?, options)),
        Command::Revert(options) => boxed(commands::revert(client()?, options)),
        Command::Import { path, strict, draft } => boxed(commands::import(client()?, path, strict, draft)),
        Command::Export { names, folder } => boxed(commands::export(client()?, names, folder)),
        Command::Keys { command, workspace } => boxed(commands::keys(client()?, command, workspace)),
        Command::Variables { command, workspace } => boxed(commands::variables(client()?, command, workspace)),
        Command::Providers { command, workspace } => boxed(commands::providers(client()?, command, workspace)),
        Command::Apps { command, workspace } => boxed(commands::apps(client()?, command, workspace)),
        Command::Members { command, workspace } => boxed(commands::members(client()?, command, workspace)),
        Command::Webhooks(command) => boxed(commands::webhooks(client()?, command)),
        Command::Plans(command) => boxed(commands::plans(client()?, command)),
        Command::Prices(command) => boxed(commands::prices(client()?, command)),
        Command::Workspaces(command) => boxed(commands::workspaces(client()?, command)),
    })
}

/// A command returns its exit code, or `()` for success.
fn boxed<'a, T: Termination + 'a>(command: impl Future<Output = Result<T>> + 'a) -> CommandFuture<'a> {
    Box::pin(command.map_ok(T::report))
}
