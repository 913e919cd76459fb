//! The `synapse` binary: the server, and the commands that talk to it.

#![expect(clippy::print_stderr, reason = "this crate is the command line")]

mod cli;
mod client;
mod commands;
mod data_dir;
mod output;
mod relay;
mod serve;

use std::process::ExitCode;

use anyhow::Context;
use synapse_telemetry::Traces;
use tracing::Level;

use cli::{Cli, Command, LogFormat};
use client::Client;
use data_dir::DataDir;

#[global_allocator]
static ALLOCATOR: synapse_sandbox::Allocator = synapse_sandbox::Allocator;

fn main() -> ExitCode {
    let is_sandbox = std::env::args_os().nth(1).is_some_and(|first| first == synapse_sandbox::CHILD_ARGUMENT);
    let result = if is_sandbox { sandbox() } else { run(Cli::read()) };
    result.unwrap_or_else(|error| {
        eprintln!("synapse: {}", output::printable(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn sandbox() -> anyhow::Result<ExitCode> {
    synapse_sandbox::serve_parent()?;
    Ok(ExitCode::SUCCESS)
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let (level, as_json) = match &cli.command {
        Command::MemoryGateway(options) => (options.log_level, false),
        Command::Serve(options) if options.running.log_format == LogFormat::Json => (Level::INFO, true),
        _ => (Level::WARN, false),
    };
    let traces = match cli.command {
        Command::Serve(_) => Traces::from_environment().context("The OTEL_ settings cannot be used")?,
        _ => Traces::default(),
    };
    synapse_telemetry::start(level, as_json, &traces);
    // A debug build needs nearly all of the usual 2 MiB. What is not touched costs no memory.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let result = runtime.block_on(dispatch(cli));
    // A read of standard input cannot be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    match result {
        Err(error) if as_json => {
            tracing::error!("{error:#}");
            Ok(ExitCode::FAILURE)
        }
        result => result,
    }
}

async fn dispatch(cli: Cli) -> anyhow::Result<ExitCode> {
    let data_dir = DataDir::locate(cli.data_dir)?;
    let client = || Client::new(data_dir.clone());
    match cli.command {
        Command::Serve(options) => serve::serve(*options, &data_dir).await?,
        Command::MemoryGateway(options) => serve::gateway(options, &data_dir).await?,
        Command::Backup(options) => commands::backup(options, &data_dir).await?,
        Command::Restore(options) => commands::restore(options, &data_dir).await?,
        Command::Completions { shell } => commands::completions(shell),
        Command::Open => commands::open(&client()?).await?,
        Command::Mcp => relay::relay(client()?).await?,
        Command::Call { tool, arguments } => return commands::call(&client()?, tool, arguments).await,
        Command::Run(options) => return commands::run(&client()?, options).await,
        Command::Chat(options) => return commands::chat(&client()?, options).await,
        Command::Knowledge(command) => return commands::knowledge(&client()?, command).await,
        Command::Import { file } => commands::import(&client()?, &file).await?,
        Command::Export { names } => commands::export(&client()?, names).await?,
        Command::Keys { command, workspace } => commands::keys(&client()?, command, workspace).await?,
        Command::Variables { command, workspace } => commands::variables(&client()?, command, workspace).await?,
        Command::Providers { command, workspace } => commands::providers(&client()?, command, workspace).await?,
        Command::Apps { command, workspace } => commands::apps(&client()?, command, workspace).await?,
        Command::Members { command, workspace } => commands::members(&client()?, command, workspace).await?,
        Command::Plans(command) => commands::plans(&client()?, command).await?,
        Command::Prices(command) => commands::prices(&client()?, command).await?,
        Command::Workspaces(command) => commands::workspaces(&client()?, command).await?,
    }
    Ok(ExitCode::SUCCESS)
}
