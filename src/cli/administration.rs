//! The commands of owners and of the operator.

use clap::Subcommand;

use super::key_and_value;

const ROLES: [&str; 6] = ["viewer", "approver", "runner", "builder", "admin", "owner"];

#[derive(Subcommand)]
pub enum Keys {
    /// Print a new key, which is not shown again
    Create {
        #[arg(long)]
        name: String,
        /// [default: builder; in a workspace with a plan, runner]
        #[arg(long, value_parser = [&ROLES[..], &["memory"]].concat())]
        role: Option<String>,
        /// In a workspace with a plan, let it also build and delete
        #[arg(long, conflicts_with = "role")]
        can_build: bool,
    },
    /// List the keys and connected apps, without their secrets
    List,
    /// Revoke a key or cut off an app, at once and for good
    Revoke {
        /// Its id or name
        key: String,
    },
}

#[derive(Subcommand)]
pub enum Variables {
    /// Store a secret, which is read from standard input; tools name it as {{global.NAME}}
    Set {
        name: String,
        /// A host that it may be sent to; may be repeated
        #[arg(long = "host", required = true, num_args = 1.., value_name = "HOST")]
        hosts: Vec<String>,
    },
    /// List the variables, without their values
    List,
    /// Delete a variable, at once
    Delete { name: String },
}

#[derive(Subcommand)]
pub enum Providers {
    /// Store a key, which is read from standard input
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
    /// Delete a key, at once
    Delete { name: String },
}

#[derive(Subcommand)]
pub enum Apps {
    /// Connect a server by its URL or its command, or replace the app of this name
    #[command(
        after_help = "Examples:\n  synapse apps add crm --url https://crm.example.com/mcp --token < token.txt\n  synapse apps add files -- npx -y @modelcontextprotocol/server-filesystem /srv/docs"
    )]
    Add {
        name: String,
        /// Of a server that speaks streamable HTTP
        #[arg(long, required_unless_present = "command", conflicts_with_all = ["command", "env"])]
        url: Option<String>,
        /// Read a Bearer token from the first line of standard input
        #[arg(long, requires = "url")]
        token: bool,
        /// A header for a URL, or an environment variable for a command, whose value is the next line of standard input
        #[arg(long = "secret", value_name = "NAME")]
        secrets: Vec<String>,
        /// An environment variable that is no secret; may be repeated
        #[arg(long, value_name = "NAME=VALUE", value_parser = key_and_value)]
        env: Vec<(String, String)>,
        /// A program that speaks MCP on standard input and output, and its arguments
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// List the apps, without their secrets
    List,
    /// Turn an app on, and take in its tools as they are now
    Enable { name: String },
    /// Turn an app off
    Disable { name: String },
    /// Delete an app and its secrets, at once
    Delete { name: String },
}

#[derive(Subcommand)]
pub enum Workspaces {
    /// Make a workspace, and print its id
    Create {
        name: String,
        /// Whether an end user is known by a user id alone, or by a customer id too
        #[arg(long, default_value = "equals_customer", value_parser = ["equals_customer", "strict"])]
        isolation: String,
        /// Such as `free` [default: none, and so no quota]
        #[arg(long)]
        plan: Option<String>,
        /// Let it use the provider keys and private hosts of the server's environment
        #[arg(long)]
        lend_providers: bool,
    },
    /// List the workspaces
    List,
    /// Change a workspace's plan, or what it is lent
    Set {
        name: String,
        /// A plan's name, or `none`
        #[arg(long, required_unless_present = "lend_providers")]
        plan: Option<String>,
        #[arg(long, num_args = 0..=1, default_missing_value = "true")]
        lend_providers: Option<bool>,
    },
    /// Give a workspace credits beside its plan's, or take some back
    Grant {
        name: String,
        #[arg(allow_negative_numbers = true)]
        credits: i32,
        #[arg(long)]
        note: Option<String>,
    },
    /// Print all that a workspace holds but its secrets, one JSON object a line
    Export { name: String },
    /// Delete a workspace with all that it holds
    Delete {
        name: String,
        /// Without it, nothing is deleted
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum Members {
    /// Print a link by which one person joins; it works once, for a week
    Invite {
        email: String,
        #[arg(long, value_parser = ROLES)]
        role: String,
    },
    /// List those who are invited, and the members
    List,
    /// Change a member's role
    Set {
        email: String,
        #[arg(long, value_parser = ROLES)]
        role: String,
    },
    /// Remove a member with their keys, or withdraw an invitation
    Remove { email: String },
    /// Print a link by which someone sets a new password
    Reset { email: String },
}

#[derive(Subcommand)]
pub enum Plans {
    /// Define a plan, or change the given limits of one; each is a count or `none`
    Set {
        name: String,
        #[arg(long, value_name = "COUNT", value_parser = limit)]
        runs_at_once: Option<Limit>,
        /// For each key
        #[arg(long, value_name = "COUNT", value_parser = limit)]
        starts_a_minute: Option<Limit>,
        /// For each key
        #[arg(long, value_name = "COUNT", value_parser = limit)]
        searches_a_minute: Option<Limit>,
        #[arg(long, value_name = "COUNT", value_parser = limit)]
        credits_a_month: Option<Limit>,
    },
    /// List the plans
    List,
    /// Delete a plan that no workspace is on
    Delete { name: String },
}

#[derive(Clone, Copy)]
pub struct Limit(pub Option<u32>);

fn limit(text: &str) -> Result<Limit, &'static str> {
    (text != "none").then(|| text.parse()).transpose().map(Limit).map_err(|_| "it must be a whole number, or `none`")
}

#[derive(Subcommand)]
pub enum Prices {
    /// Set the credits for a million input tokens and for a million output tokens
    Set {
        /// PROVIDER/NAME, 'PROVIDER/*' or '*'
        model: String,
        input: u32,
        output: u32,
    },
    /// List the prices
    List,
    /// Delete a price, so that a wider one holds
    Delete { model: String },
}
