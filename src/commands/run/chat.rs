//! `synapse chat`. Each turn is a run, and is followed as any other.

use std::process::ExitCode;

use anyhow::Result;
use synapse_base::files::File;
use synapse_base::ids::SessionId;
use synapse_operations::catalog::chats::{CHAT_WITH_AGENT, ChatWithAgent};

use super::follow::{Follower, StartedBy};
use crate::cli::Chat;
use crate::client::Client;
use crate::commands::files::upload;
use crate::input::read_line;
use crate::output::{report_spelt_out, report_warning};

pub async fn chat(client: Client, options: Chat) -> Result<ExitCode> {
    let mut attachments = Vec::new();
    for path in &options.attachments {
        attachments.push(upload(&client, path).await?);
    }
    let mut session = Session {
        client,
        attachments,
        agent: options.agent,
        id: options.session.map(SessionId::new),
        user_id: options.user,
    };
    let is_single_turn = options.message.is_some();
    let mut given_message = options.message;
    while let Some(message) = given_message.take().or_else(|| read_line("You")) {
        if message.trim().is_empty() {
            continue;
        }
        let exit_code = session.take_turn(message).await?;
        if is_single_turn || exit_code != ExitCode::SUCCESS {
            return Ok(exit_code);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A chat with one agent.
struct Session {
    client: Client,
    /// These go with the next message.
    attachments: Vec<File>,
    agent: String,
    /// A new chat gets its id with its first turn.
    id: Option<SessionId>,
    user_id: Option<String>,
}

impl Session {
    /// Sends one message, and follows the run that replies to it.
    async fn take_turn(&mut self, message: String) -> Result<ExitCode> {
        let arguments = ChatWithAgent {
            agent: Some(self.agent.clone()),
            message,
            attachments: std::mem::take(&mut self.attachments),
            session_id: self.id.clone(),
            user_id: self.user_id.clone(),
            wait_seconds: Some(0.0),
            ..ChatWithAgent::default()
        };
        let turn = self.client.call(&CHAT_WITH_AGENT, arguments).await?;
        if self.id.is_none() {
            report_spelt_out(&format!("Session {}", turn.session_id));
            turn.warning.iter().for_each(|warning| report_warning(warning));
        }
        self.id = Some(turn.session_id);
        Follower::new(&self.client, turn.run_id, StartedBy::ThisCommand).follow().await
    }
}
