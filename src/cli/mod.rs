//! The commands and their options.

mod administration;
mod running;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use synapse_operations::MemorySettings;
use synapse_tools::PrivateHosts;
use tracing::Level;
use url::Url;

pub use administration::{Apps, Keys, Members, Plans, Prices, Providers, Variables, Workspaces};
pub use running::{Backup, LogFormat, Restore};
use running::{Database, Running, Secret};

/// Durable agent workflows for any MCP client.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  synapse serve --examples                      Start on SQLite, with some workflows to try
  synapse open                                  Sign in to the console
  synapse run NAME \"A message\"                  Run a workflow and answer it here
  synapse knowledge add Handbook ./docs         Make a folder searchable
  synapse keys create --name laptop             A key for an MCP client over HTTP
  synapse call list_waiting                     Any operation, as JSON
  synapse backup synapse.backup                 A copy of everything

Commands other than `serve` find the server through SYNAPSE_API_URL and SYNAPSE_API_KEY, or else through the data folder."
)]
pub struct Cli {
    /// Holds the database and the command line's key [default: the platform's data folder]
    #[arg(long, global = true, env = "SYNAPSE_DATA_DIR", value_name = "FOLDER")]
    pub data_dir: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// An empty setting counts as none, as in a template of an .env file.
    pub fn read() -> Self {
        let is_empty = |name: &OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
        let without_empty = |command: clap::Command| {
            command.mut_args(|arg| if arg.get_env().is_some_and(is_empty) { arg.env(None) } else { arg })
        };
        let matches = without_empty(Self::command()).mut_subcommands(without_empty).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the server
    #[command(after_help = "Example:\n  synapse serve --listen 0.0.0.0:3000 --public-url https://synapse.example.com")]
    Serve(Box<Serve>),
    /// Sign in to the console: print a link that works once, and in a terminal open it
    Open,
    /// Relay MCP between standard input and output and the server
    Mcp,
    /// Serve the four memory tools in front of a memory API, with no database and no key of its own
    MemoryGateway(Gateway),
    /// Call any operation and print its result as JSON; with no TOOL, list them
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
    /// Chat with an agent, and decide on its calls here
    Chat(Chat),
    /// Add files and folders to a knowledge base, and search it
    #[command(subcommand)]
    Knowledge(Knowledge),
    /// Import a bundle of workflows, agents and tools, all or nothing
    Import { file: PathBuf },
    /// Print a bundle of the named workflows and agents, or of everything
    Export {
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Copy the whole database into one file, also while it is served
    Backup(Backup),
    /// Fill a database from a backup; this is also the move from SQLite to PostgreSQL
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

#[derive(Args)]
pub struct Serve {
    /// Load the bundled example workflows, once
    #[arg(long)]
    pub examples: bool,
    /// The address to listen on
    #[arg(long, env = "SYNAPSE_LISTEN", default_value = "127.0.0.1:3000", value_name = "HOST:PORT")]
    pub listen: String,
    #[command(flatten)]
    pub database: Database,
    /// Where users reach this server [default: the listen address]
    #[arg(long, env = "SYNAPSE_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<Url>,
    #[command(flatten)]
    pub secret: Secret,
    /// The old secret key is lost: take this one, and set the stored secrets again
    #[arg(long)]
    pub replace_secret_key: bool,
    /// Loopback or private hosts that tools may reach: names, addresses and CIDR blocks, with commas
    #[arg(long, env = "SYNAPSE_ALLOW_PRIVATE_HOSTS", value_name = "HOSTS")]
    pub allow_private_hosts: Option<PrivateHosts>,
    /// For steps that name no model [default: that of the first provider with a key, else `caller`]
    #[arg(long, env = "SYNAPSE_DEFAULT_MODEL", value_name = "MODEL")]
    pub default_model: Option<String>,
    /// US dollars a million input/output tokens, for cost limits: openai/a=0.25/2,anthropic/b=1/5
    #[arg(long, env = "SYNAPSE_MODEL_PRICES", value_name = "PRICES")]
    pub model_prices: Option<synapse_models::Prices>,
    /// A Hugging Face model with ONNX weights, a folder that holds one, or `off`
    #[arg(long, env = "SYNAPSE_EMBEDDING_MODEL", default_value = synapse_search::DEFAULT_MODEL, value_name = "MODEL")]
    pub embedding_model: String,
    /// On PostgreSQL, a knowledge base of so many passages gets a pgvector index and leaves its vectors on disk
    #[arg(long, env = "SYNAPSE_PGVECTOR_FROM", default_value_t = 200_000, value_name = "PASSAGES")]
    pub pgvector_from: u32,
    /// Extracts facts from every logged exchange [default: none]
    #[arg(long, env = "SYNAPSE_MEMORY_MODEL", value_name = "MODEL")]
    pub memory_model: Option<String>,
    #[command(flatten)]
    pub memory_tools: MemoryTools,
    #[command(flatten)]
    pub running: Running,
}

#[derive(Args, Clone, Copy)]
pub struct MemoryTools {
    /// How many memories a recall gives unless told
    #[arg(long, env = "MCP_DEFAULT_MAX_RESULTS", default_value_t = 10, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=100))]
    default_max_results: u32,
    /// Also add each logged exchange to its conversation's history, and prepare the next turn's context
    #[arg(long, env = "MCP_STREAM_EVENTS", value_parser = clap::builder::BoolishValueParser::new())]
    stream_events: bool,
}

impl From<MemoryTools> for MemorySettings {
    fn from(MemoryTools { default_max_results, stream_events }: MemoryTools) -> Self {
        Self { default_max_results, stream_events }
    }
}

#[derive(Args)]
pub struct Gateway {
    /// The memory API [default: the local `synapse serve`]
    #[arg(long, env = "SYNAP_API_URL", value_name = "URL")]
    pub api_url: Option<Url>,
    /// The address to listen on
    #[arg(long, env = "MCP_HOST", default_value = "127.0.0.1")]
    pub host: std::net::IpAddr,
    /// The port to listen on
    #[arg(long, env = "MCP_PORT", default_value_t = 8090)]
    pub port: u16,
    /// For recalling, listing and reading a status
    #[arg(long, env = "MCP_RECALL_TIMEOUT_S", default_value = "10", value_name = "SECONDS", value_parser = seconds)]
    pub recall_timeout: Duration,
    /// For logging an exchange
    #[arg(long, env = "MCP_INGEST_TIMEOUT_S", default_value = "8", value_name = "SECONDS", value_parser = seconds)]
    pub ingest_timeout: Duration,
    /// For reporting a turn
    #[arg(long, env = "MCP_EVENTS_TIMEOUT_S", default_value = "4", value_name = "SECONDS", value_parser = seconds)]
    pub events_timeout: Duration,
    /// DEBUG, INFO, WARNING or ERROR
    #[arg(long, env = "LOG_LEVEL", default_value = "INFO", value_name = "LEVEL", value_parser = log_level)]
    pub log_level: Level,
    /// Reported by /health
    #[arg(long, env = "ENVIRONMENT", default_value = "production", value_name = "NAME")]
    pub environment: String,
    #[command(flatten)]
    pub memory_tools: MemoryTools,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}

fn log_level(text: &str) -> Result<Level, &'static str> {
    let name = text.to_lowercase().replace("warning", "warn").replace("critical", "error");
    name.parse().map_err(|_| "it must be DEBUG, INFO, WARNING or ERROR")
}

#[derive(Args)]
pub struct Run {
    /// The workflow's name or id
    #[arg(required_unless_present = "resume")]
    pub name: Option<String>,
    pub message: Option<String>,
    /// An input of the workflow; may be repeated
    #[arg(long = "input", short, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub inputs: Vec<(String, String)>,
    /// Go on with a run that was left waiting
    #[arg(long, value_name = "RUN_ID", conflicts_with_all = ["name", "inputs"])]
    pub resume: Option<String>,
}

#[derive(Args)]
pub struct Chat {
    /// The agent's name or id
    pub agent: String,
    /// One message; without it, each line of standard input is one
    pub message: Option<String>,
    /// Go on with an earlier chat
    #[arg(long, value_name = "SESSION_ID")]
    pub session: Option<String>,
    /// Whose chat it is, for an agent with memory
    #[arg(long, value_name = "USER_ID")]
    pub user: Option<String>,
}

fn key_and_value(pair: &str) -> Result<(String, String), &'static str> {
    pair.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

#[derive(Subcommand)]
pub enum Knowledge {
    /// Take in what is new or changed, and make the base if there is none
    Add(AddFiles),
    /// Print the passages that fit best
    Search {
        /// A question or some words; with two arguments, the first is the base
        #[arg(required = true, num_args = 1..=2, value_name = "[BASE] QUERY")]
        words: Vec<String>,
        /// One base [default: every active one]
        #[arg(long, value_name = "BASE")]
        kb: Option<String>,
        /// Such as '{"team": "legal"}'
        #[arg(long, value_name = "JSON")]
        filters: Option<String>,
        /// How many, at most 20
        #[arg(long, default_value_t = 8, value_name = "COUNT")]
        top_k: u32,
    },
    /// List the bases, or one base's documents
    List { base: Option<String> },
    /// Make a base active, or with none turn knowledge on
    On { base: Option<String> },
    /// Make a base inactive, or with none turn knowledge off; documents are kept
    Off { base: Option<String> },
}

#[derive(Args)]
pub struct AddFiles {
    /// Its name or id
    pub base: String,
    #[arg(required = true, value_name = "PATH_OR_URL", help = format!("Files, folders and web addresses: {}", synapse_documents::format_names()))]
    pub paths: Vec<PathBuf>,
    /// A field to filter by, for each of them; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub metadata: Vec<(String, String)>,
    /// Also take in the pages that an address links to, in its folder of the site and below, as robots.txt allows
    #[arg(long)]
    pub crawl: bool,
    /// The most pages that one crawl fetches
    #[arg(long, default_value_t = 2_000, value_name = "COUNT", requires = "crawl")]
    pub max_pages: usize,
    /// Also delete the documents that are no longer in these folders, or on the crawled site
    #[arg(long)]
    pub prune: bool,
    /// Return once all is stored, while the server goes on indexing
    #[arg(long)]
    pub no_wait: bool,
}
