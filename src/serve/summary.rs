//! What `serve` prints when it is up. No key is in it.

use std::path::PathBuf;

use synapse_http::{MCP_PATH, MEMORY_MCP_PATH};
use synapse_store::Location;
use url::Url;

use crate::data_dir::DataDir;
use crate::output::row;

pub(super) struct Summary<'a> {
    pub(super) public_url: Url,
    /// This is there only if it may be shown.
    pub(super) sign_in_link: Option<String>,
    pub(super) location: Location,
    pub(super) model: String,
    /// What memory searches by.
    pub(super) search: String,
    /// The names of the examples that this start has loaded.
    pub(super) examples: Vec<String>,
    pub(super) resumed_steps: i64,
    pub(super) program: PathBuf,
    pub(super) data_dir: &'a DataDir,
}

impl Summary<'_> {
    pub(super) fn log(&self) {
        tracing::info!(
            version = crate::VERSION,
            url = self.public_url.as_str(),
            database = self.location.to_string(),
            model = self.model,
            resumed = self.resumed_steps,
            "serving"
        );
    }

    pub(super) fn print(&self) {
        let url = self.public_url.as_str().trim_end_matches('/');
        let without_a_link = || format!("{} (sign in with `synapse open`)", self.public_url);
        let mut lines = vec![
            format!("Synapse {}", crate::VERSION),
            row("MCP", &format!("{url}{MCP_PATH}")),
            row("Console", &self.sign_in_link.clone().unwrap_or_else(without_a_link)),
            row("Database", &self.location.to_string()),
            row("Model", &describe_model(&self.model)),
            row("Memory", &format!("{url}{MEMORY_MCP_PATH} ({})", self.search)),
        ];
        if !self.examples.is_empty() {
            lines.push(row("Examples", &self.examples.join(", ")));
        }
        if self.resumed_steps > 0 {
            lines.push(row("Resumed", &format!("{} unfinished step(s)", self.resumed_steps)));
        }
        eprintln!("{}\n\n{}\n", lines.join("\n"), self.how_to_connect());
    }

    /// The lines name the data folder always, because they are run with another environment.
    fn how_to_connect(&self) -> String {
        let program = self.program.to_string_lossy();
        let folder = self.data_dir.path.to_string_lossy();
        let line =
            |words: &[&str]| shlex::try_join([words, &["--data-dir", &folder]].concat()).expect("a path holds no NUL");
        format!(
            "Connect a client (claude-code, claude-desktop, cursor, vscode or codex):\n  {}\n\
             Or add it to Claude Code for one project:\n  {}",
            line(&[&program, "connect", "claude-code"]),
            line(&["claude", "mcp", "add", "synapse", "--", &program, "mcp"])
        )
    }
}

pub fn describe_model(model: &str) -> String {
    let note = if model == "caller" { " (your MCP client's own model; no API key is needed)" } else { "" };
    format!("{model}{note}")
}
