//! `synapse completions`: prints the script with which a shell completes the commands and their options.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::output::print_line;

pub fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "synapse", &mut script);
    print_line(&String::from_utf8(script)?);
    Ok(())
}
