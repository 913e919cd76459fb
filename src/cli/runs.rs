//! The options of `run` and `chat`.

use clap::Args;

use super::values::key_and_value;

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
