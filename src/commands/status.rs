//! `synapse status`: what runs, where, on which model, and what needs attention.

use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use synapse_http::MCP_PATH;
use synapse_operations::catalog::common::NoArguments;
use synapse_operations::catalog::status::{GET_STATUS, Status, Subject};
use tokio::time::timeout;

use super::connect;
use crate::VERSION;
use crate::background::{Log, ServerRecord, Settings, State};
use crate::cli::McpClient;
use crate::client::{Client, named_server};
use crate::data_dir::DataDir;
use crate::output::{print_line, printable, row};
use crate::serve::describe_model;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
struct Report {
    headline: String,
    rows: Vec<(&'static str, String)>,
    attention: Vec<String>,
    /// Without the server's answer, an empty list does not mean that all is well.
    has_an_answer: bool,
}

pub async fn status(client: Client, data_dir: &DataDir) -> Result<()> {
    let mut report = Report::default();
    match named_server() {
        Some(url) => {
            let status = ask(&client).await?;
            report.headline = format!("Synapse {} is running at {url}", status.version);
            report.add_workspace(status, data_dir);
        }
        None => report.add_local_server(&client, data_dir).await,
    }
    report.print();
    Ok(())
}

async fn ask(client: &Client) -> Result<Status> {
    let answer = timeout(PATIENCE, client.call(&GET_STATUS, NoArguments {})).await;
    answer.map_err(|_| anyhow!("The server did not answer within {} s.", PATIENCE.as_secs()))?
}

impl Report {
    async fn add_local_server(&mut self, client: &Client, data_dir: &DataDir) {
        let state = State::of(data_dir);
        let record = ServerRecord::read(data_dir);
        match state {
            State::NotRunning => self.add_absence(record.as_ref(), data_dir),
            State::Starting => {
                self.headline = "Synapse is starting. It may be waiting for its database, or updating it.".into()
            }
            State::Stopping => self.headline = "Synapse is stopping.".into(),
            State::Serving => self.add_answer(ask(client).await, data_dir),
        }
        if state != State::NotRunning
            && let Some(record) = &record
        {
            self.add_process(record, data_dir);
        }
        self.rows.push(("Data", data_dir.path.display().to_string()));
        let log = Log::of(data_dir).path;
        if log.exists() && record.is_none_or(|record| record.is_in_background) {
            self.rows.push(("Log", log.display().to_string()));
        }
        if let Err(error) = Settings::of(data_dir).read() {
            self.attention.push(format!("{error:#}"));
        }
        self.add_clients(data_dir);
    }

    fn add_absence(&mut self, last: Option<&ServerRecord>, data_dir: &DataDir) {
        self.headline = format!("No server is running. Start one with `{}`.", data_dir.command("start"));
        match last {
            Some(ServerRecord { failure: Some(why), .. }) => {
                self.attention.push(format!("The last server failed. {why}"))
            }
            Some(_) => self.attention.push(
                "The last server was killed, or the machine was turned off. Its runs go on at the next start.".into(),
            ),
            None => {}
        }
    }

    fn add_answer(&mut self, answer: Result<Status>, data_dir: &DataDir) {
        match answer {
            Ok(status) => {
                self.headline = format!("Synapse {} is running.", status.version);
                self.add_workspace(status, data_dir);
            }
            Err(error) => {
                let url = data_dir.last_contact().map(|contact| contact.url).unwrap_or_default();
                self.headline = format!("Synapse is running at {url}");
                self.attention.push(match ServerRecord::read(data_dir) {
                    Some(_) => format!("It did not give its status. {error:#}"),
                    None => "It is of an older version. Stop it where it was started, and start it again.".into(),
                });
            }
        }
    }

    fn add_workspace(&mut self, status: Status, data_dir: &DataDir) {
        let Status { version, public_url, workspace, default_model, attention } = status;
        self.has_an_answer = true;
        self.rows.push(("Console", format!("{public_url} (sign in with `{}`)", data_dir.command("open"))));
        self.rows.push(("MCP", format!("{public_url}{MCP_PATH}")));
        self.rows.push(("Workspace", workspace));
        self.rows.push(("Model", describe_model(&default_model)));
        for concern in attention {
            self.attention.push(match next_command(concern.about) {
                Some(command) => format!("{} See `{}`.", concern.message, data_dir.command(command)),
                None => concern.message,
            });
        }
        if version != VERSION {
            self.attention.push(format!("This command is version {VERSION}, and the server is version {version}."));
        }
    }

    fn add_process(&mut self, record: &ServerRecord, data_dir: &DataDir) {
        for (name, value) in [("Search", &record.search), ("Database", &record.database)] {
            if !value.is_empty() {
                self.rows.push((name, value.clone()));
            }
        }
        let place = if record.is_in_background { "in the background" } else { "from `synapse serve`" };
        self.rows.push(("Process", format!("{}, {place}, since {}", record.process_id, record.started_at)));
        if record.has_program_changed() {
            self.attention.push(format!(
                "{} was replaced or removed after the server started. Run `{}`, and start it again.",
                record.program,
                data_dir.command("stop")
            ));
        }
        if let Some(taken) = &record.taken_address {
            self.attention.push(format!(
                "Another program had {taken}, so the server took a free port. To choose one, set SYNAPSE_LISTEN in {}",
                Settings::of(data_dir).path.display()
            ));
        }
    }

    fn add_clients(&mut self, data_dir: &DataDir) {
        let mut names = Vec::new();
        for &client in McpClient::value_variants() {
            let Some(program) = connect::connected_program(client, data_dir) else { continue };
            names.push(client.to_string());
            if program.is_absolute() && !program.exists() {
                self.attention.push(format!(
                    "{} starts {}, which is gone. Run `{}`.",
                    client.title(),
                    program.display(),
                    data_dir.command(&format!("connect {client} --replace"))
                ));
            }
        }
        if names.is_empty() {
            names.push(format!("none set up by `{}`", data_dir.command("connect CLIENT")));
        }
        self.rows.push(("Clients", names.join(", ")));
    }

    fn print(&self) {
        let mut lines = vec![self.headline.clone()];
        lines.extend(self.rows.iter().map(|(name, value)| row(name, value)));
        if !self.attention.is_empty() {
            lines.push("\nNeeds attention:".into());
            lines.extend(self.attention.iter().map(|message| format!("  - {}", message.replace('\n', "\n    "))));
        } else if self.has_an_answer {
            lines.push("\nNothing needs attention.".into());
        }
        print_line(&printable(&lines.join("\n")));
    }
}

/// The command that shows more.
fn next_command(subject: Subject) -> Option<&'static str> {
    match subject {
        Subject::Questions => Some("waiting"),
        Subject::FailedRuns => Some("runs --status failed"),
        Subject::Apps => Some("apps list"),
        Subject::Schedules => Some("call list_schedules"),
        Subject::Webhooks => Some("webhooks list"),
        Subject::Model | Subject::Embeddings | Subject::Announcements => None,
    }
}
