//! The subcommands that change one workspace's settings: its keys, variables, providers, apps and members.

use clap::{Args, Subcommand};
use synapse_accounts::Role;

use super::values::{key_and_value, one_of};

const MEMBER_ROLES: &[&str] = &["viewer", "approver", "runner", "builder", "admin", "owner"];

#[derive(Subcommand)]
pub enum Keys {
    /// Make a key and print it. It is not shown again
    Create {
        #[arg(long)]
        name: String,
        /// [default: builder; in a workspace with a plan, runner]
        #[arg(long, value_parser = one_of::<Role>(&[MEMBER_ROLES, &["memory"]].concat()))]
        role: Option<Role>,
        /// In a workspace with a plan, let it also build and delete
        #[arg(long, conflicts_with = "role")]
        can_build: bool,
    },
    /// List the keys and connected clients, without their secrets
    List,
    /// Revoke a key or cut off a client, at once and for good
    Revoke {
        /// Its id or name
        key: String,
    },
}

#[derive(Subcommand)]
pub enum Variables {
    /// Store a secret, which is read from standard input. Tools name it as {{global.NAME}}
    Set {
        name: String,
        /// A host that it may be sent to; may be repeated. A webhook's secret needs none
        #[arg(long = "host", num_args = 1.., value_name = "HOST")]
        hosts: Vec<String>,
    },
    /// List the variables, without their values
    List,
    /// Delete a variable, at once
    Delete { name: String },
}

#[derive(Subcommand)]
pub enum Providers {
    /// Store a provider's key, which is read from standard input
    Set {
        /// openai, anthropic, gemini, ollama, xai, deepseek, mistral, groq, openrouter, together or fireworks
        name: String,
        /// Another address than the provider's own, such as that of a llama.cpp server
        #[arg(long)]
        url: Option<String>,
        /// Make this model of the provider the default
        #[arg(long)]
        model: Option<String>,
        /// For a server that asks for none
        #[arg(long, requires = "url")]
        no_key: bool,
    },
    /// List the providers, without their keys
    List,
    /// Delete a provider's key, at once
    Delete { name: String },
}

#[derive(Subcommand)]
pub enum Apps {
    /// Connect an MCP server by its URL or its command, or replace the app of this name
    #[command(after_help = "\
Examples:
  synapse apps add crm --url https://crm.example.com/mcp --token < token.txt
  synapse apps add files -- npx -y @modelcontextprotocol/server-filesystem /srv/docs")]
    Add(NewApp),
    /// List the apps, without their secrets
    List,
    /// Turn an app on, and take in its tools as they are now
    Enable { name: String },
    /// Turn an app off
    Disable { name: String },
    /// Delete an app and its secrets, at once
    Delete { name: String },
}

#[derive(Args)]
pub struct NewApp {
    pub name: String,
    /// Of a server that speaks streamable HTTP
    #[arg(long, required_unless_present = "command", conflicts_with_all = ["command", "env"])]
    pub url: Option<String>,
    /// Read a Bearer token from the first line of standard input
    #[arg(long, requires = "url")]
    pub token: bool,
    /// A header for a URL, or an environment variable for a command, whose value is the next line of standard input
    #[arg(long = "secret", value_name = "NAME")]
    pub secrets: Vec<String>,
    /// An environment variable that is no secret; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = key_and_value)]
    pub env: Vec<(String, String)>,
    /// A program that speaks MCP on standard input and output, and its arguments
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Subcommand)]
pub enum Members {
    /// Print a link by which one person joins. It works once, for a week
    Invite {
        email: String,
        #[arg(long, value_parser = one_of::<Role>(MEMBER_ROLES))]
        role: Role,
    },
    /// List the members, and the people who are invited
    List,
    /// Change a member's role
    Set {
        email: String,
        #[arg(long, value_parser = one_of::<Role>(MEMBER_ROLES))]
        role: Role,
    },
    /// Remove a member with their keys, or withdraw an invitation
    Remove { email: String },
    /// Print a link by which someone sets a new password
    Reset { email: String },
}
