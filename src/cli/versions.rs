//! The options of the commands that list versions and choose the live one.

use clap::{ArgGroup, Args};

#[derive(Args)]
pub struct Versions {
    /// A workflow, unless an option says otherwise
    pub name: String,
    /// NAME is an agent
    #[arg(long, conflicts_with = "tool")]
    pub agent: bool,
    /// NAME is a tool
    #[arg(long)]
    pub tool: bool,
}

#[derive(Args)]
pub struct Publish {
    pub workflow: String,
    /// [default: the newest]
    #[arg(long)]
    pub version: Option<u32>,
    /// Discard its draft; without --version, the live version stays
    #[arg(long)]
    pub discard_draft: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("thing").args(["agent", "tool"]).required(true))]
pub struct Revert {
    /// The agent's id or name
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The tool's name
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    pub version: u32,
}
