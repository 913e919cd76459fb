//! Reading what a person types, what a script pipes in, and the files that they name.

use std::io::{IsTerminal, stdin};
use std::path::Path;

use anyhow::{Context, Result};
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

pub fn read_file_to_import(file: &Path) -> Result<String> {
    let name = file.display();
    let bytes = std::fs::read(file).with_context(|| format!("Cannot read {name}"))?;
    let text = synapse_bundles::folder::decode(&bytes);
    text.with_context(|| format!("{name} is not UTF-8. Save it as UTF-8; nothing was imported."))
}
