//! Reading what a person types, or a script pipes in, on standard input.

use std::io::{IsTerminal, stdin};

use anyhow::Result;
use synapse_base::words::spelt_out;

use crate::output::{printable, report_spelt_out};

pub fn is_interactive() -> bool {
    stdin().is_terminal()
}

/// Shows `prompt` and waits for one line. Returns `None` if the input has ended.
pub fn read_line(prompt: &str) -> Option<String> {
    eprint!("{}: ", printable(&spelt_out(prompt)));
    let line = tokio::task::block_in_place(|| stdin().lines().next())?.ok()?;
    // A terminal has shown the line while it was typed.
    if !is_interactive() {
        report_spelt_out(&line);
    }
    Some(line)
}

/// Reads all of the input. A secret is never an argument, because other users and the shell's history can see those.
pub fn read_secret(description: &str) -> Result<String> {
    if is_interactive() {
        eprintln!("Paste {description}, then press Enter and Ctrl-D.");
    }
    let text = std::io::read_to_string(stdin())?;
    Ok(text.trim_start_matches('\u{feff}').trim().into())
}
