//! The commands and their options. The doc comment of a command or an option is its help text.

mod background;
mod hosting;
mod knowledge;
#[cfg(test)]
mod manual;
mod runs;
mod serving;
mod settings;
mod storage;
mod tips;
mod tools;
mod values;
mod versions;
mod webhooks;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use background::{Connect, Mcp, McpClient, Start, Stop};
pub use hosting::{PlanChanges, Plans, Prices, Workspaces};
pub use knowledge::{AddFiles, Knowledge};
pub use runs::{Chat, Download, Replay, Retry, Run, Runs};
pub use serving::{Gateway, LogFormat, Serve};
pub use settings::{Apps, Keys, Members, NewApp, Providers, Variables};
pub use storage::{Backup, Restore};
pub use tips::as_a_pair;
pub use tools::OpenApiFile;
pub use values::Limit;
pub use versions::{Publish, Revert, Versions};
pub use webhooks::{NewWebhook, WebhookName, Webhooks};

/// Durable agent workflows for any MCP client.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  synapse connect claude-code                   Set up an MCP client, which then starts the server
  synapse serve --examples                      Run the server in this terminal, with workflows to try
  synapse status                                What runs, and what needs attention
  synapse open                                  Sign in to the console
  synapse run NAME \"A message\"                  Run a workflow and answer it here
  synapse knowledge add Handbook ./docs         Make a folder searchable
  synapse keys create --name laptop             A key for an MCP client over HTTP
  synapse call list_waiting                     Any operation, as JSON
  synapse backup synapse.backup                 A copy of everything

Commands other than `serve` find the server through SYNAPSE_API_URL and SYNAPSE_API_KEY, or else through the \
data folder."
)]
pub struct Cli {
    /// The folder for the SQLite database and the key files [default: the platform's data folder]
    #[arg(long, global = true, env = "SYNAPSE_DATA_DIR", value_name = "FOLDER")]
    pub data_dir: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// Reads the arguments and the environment. If they are wrong, it prints the usage and ends the program.
    pub fn read() -> Self {
        let command = || ignore_empty_variables(Self::command()).mut_subcommands(ignore_empty_variables);
        let matches = command().try_get_matches().unwrap_or_else(|error| tips::with_tip(error, command()).exit());
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let (Command::Start(options), Some((_, matches))) = (&mut cli.command, matches.subcommand()) {
            options.note_sources(&serve_command(), matches);
        }
        cli
    }
}

fn serve_command() -> clap::Command {
    Serve::augment_args(clap::Command::new("serve"))
}

/// The names of the environment variables from which a server takes its options and its providers.
pub fn server_variables() -> Vec<String> {
    let command = serve_command();
    let of_options = command.get_arguments().filter_map(|argument| argument.get_env()?.to_str());
    let names = RefCell::new(BTreeSet::from_iter(of_options.map(String::from)));
    _ = synapse_models::Providers::from_variables(|name| {
        names.borrow_mut().insert(name.into());
        crate::client::variable(name)
    });
    names.into_inner().into_iter().collect()
}

/// An empty environment variable counts as not set, because a template of an .env file lists them all that way.
fn ignore_empty_variables(command: clap::Command) -> clap::Command {
    command.mut_args(|argument| {
        let is_empty = argument.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
        if is_empty { argument.env(None) } else { argument }
    })
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the server
    #[command(after_help = "Example:\n  synapse serve --listen 0.0.0.0:3000 --public-url https://synapse.example.com")]
    Serve(Box<Serve>),
    /// Start the server in the background, unless one is running
    #[command(after_help = "It also takes its settings from background.env in the data folder.")]
    Start(Box<Start>),
    /// Stop the server that runs on the data folder
    Stop(Stop),
    /// Say what runs, where, on which model, and what needs attention
    Status,
    /// Add Synapse to the settings of an MCP client, which then starts the server when it needs it
    #[command(after_help = "Example:\n  synapse connect cursor --dry-run")]
    Connect(Connect),
    /// Sign in to the console: print a link that works once, and in a terminal open it. Start the server if needed
    Open,
    /// Relay MCP between standard input and output and the server
    Mcp(Mcp),
    /// Serve the four memory tools in front of a memory API, with no database and no key of its own
    MemoryGateway(Gateway),
    /// Call any operation and print its result as JSON. With no TOOL, list the operations
    #[command(after_help = "Example:\n  synapse call get_run '{\"run_id\": \"run_…\", \"include_steps\": true}'")]
    Call {
        tool: Option<String>,
        /// A JSON object, or - to read one from standard input
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
    },
    /// Run a workflow, showing its steps and asking its questions here
    #[command(after_help = "Example:\n  synapse run \"Weekly summary\" \"Keep it short\" --input team=Sales")]
    Run(Run),
    /// Continue a failed or cancelled run from where it stopped
    #[command(after_help = "Example:\n  synapse retry run_… --latest --set amount=120")]
    Retry(Retry),
    /// Play stored runs through a version of their workflow, and say what would differ. Exit with 1 if any is not the same
    Replay(Replay),
    /// List the newest runs, or find runs by their words and dates
    #[command(after_help = "Example:\n  synapse runs INV-0042 --of Payables --since 7d")]
    Runs(Runs),
    /// List the questions that wait for an answer
    Waiting,
    /// Chat with an agent, and decide on its calls here
    Chat(Chat),
    /// Save a file that a run has made or was given
    Download(Download),
    /// Add files and folders to a knowledge base, and search it
    #[command(subcommand)]
    Knowledge(Knowledge),
    /// Make, list and delete the addresses at which other systems start workflows and send events
    #[command(
        subcommand,
        after_help = "Example:\n  synapse webhooks create Orders --verify stripe --variable STRIPE_WEBHOOK_SECRET"
    )]
    Webhooks(Webhooks),
    /// Make an HTTP tool of each operation in an OpenAPI document, all or nothing
    ImportOpenapi(OpenApiFile),
    /// List the versions of a workflow, an agent or a tool
    Versions(Versions),
    /// Make a workflow's draft live. To go back, publish an older version
    Publish(Publish),
    /// Take an agent or a tool back to an earlier version
    #[command(after_help = "Example:\n  synapse revert --tool send_invoice 3")]
    Revert(Revert),
    /// Import a bundle or a folder of workflows, agents and tools, all or nothing
    Import {
        #[arg(value_name = "FILE_OR_FOLDER")]
        path: PathBuf,
        /// Import nothing if anything could not run here
        #[arg(long)]
        strict: bool,
        /// Save the workflows as drafts, and leave all else that is here as it is
        #[arg(long, conflicts_with = "strict")]
        draft: bool,
    },
    /// Print a bundle of the named workflows and agents, or of everything
    Export {
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Write a readable file for each thing into this folder instead, to keep in git
        #[arg(long, value_name = "DIR")]
        folder: Option<PathBuf>,
    },
    /// Copy the whole database into one file, also while it is served
    Backup(Backup),
    /// Fill a database from a backup. This is also how to move from SQLite to PostgreSQL
    Restore(Restore),
    /// Make, list and revoke API keys
    Keys {
        #[command(subcommand)]
        command: Keys,
        /// Another workspace than `default`
        #[arg(long, global = true)]
        workspace: Option<String>,
    },
    /// Set, list and delete the secrets that tools send
    #[command(after_help = "Example:\n  synapse variables set CRM_TOKEN --host api.example.com < token.txt")]
    Variables {
        #[command(subcommand)]
        command: Variables,
        /// Another workspace than `default`
        #[arg(long, global = true)]
        workspace: Option<String>,
    },
    /// Set, list and delete the workspace's own keys to model providers
    #[command(after_help = "Example:\n  synapse providers set anthropic < key.txt")]
    Providers {
        #[command(subcommand)]
        command: Providers,
        /// Another workspace than `default`
        #[arg(long, global = true)]
        workspace: Option<String>,
    },
    /// Connect other MCP servers, whose tools agents can then call
    #[command(
        after_help = "Example:\n  synapse apps add notes --url https://notes.example.com/mcp --token < token.txt"
    )]
    Apps {
        #[command(subcommand)]
        command: Apps,
        /// Another workspace than `default`
        #[arg(long, global = true)]
        workspace: Option<String>,
    },
    /// Invite people to the console, and set their roles
    Members {
        #[command(subcommand)]
        command: Members,
        /// Another workspace than `default`
        #[arg(long, global = true)]
        workspace: Option<String>,
    },
    /// Make, change, export and delete workspaces
    #[command(subcommand)]
    Workspaces(Workspaces),
    /// Define what a workspace is allowed
    #[command(subcommand)]
    Plans(Plans),
    /// Set what models' tokens cost in credits
    #[command(subcommand)]
    Prices(Prices),
    /// Print a shell's completions
    #[command(after_help = "Example:\n  synapse completions bash > ~/.local/share/bash-completion/completions/synapse")]
    Completions { shell: clap_complete::Shell },
}
