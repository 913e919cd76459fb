//! What is sent to Slack. The crate `synapse-slack` takes what comes back.

mod api;
mod app;
pub mod blocks;
mod buttons;
pub mod inputs;
mod manifest;
mod users;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::Workspace;
use synapse_base::ids::RunId;
use synapse_base::{Result, json};
use synapse_engine::questions;
use synapse_store::{Tx, WorkspaceId};
use synapse_workflow::machine::Ticket;

use crate::Announcements;
use crate::failure::Failure;
use crate::inert::{escape_markup, inert};
use crate::message::{Content, Message};
use crate::messengers::{Messenger, MessengerKind};
use crate::news::AskedQuestion;
use crate::notice::Notice;

pub use api::SlackApi;
pub use app::{SlackApp, SlackSettings};
pub use buttons::{Button, QuestionRef};
pub use manifest::manifest;

/// Slack refuses a message whose blocks hold much over 12,000 characters.
pub const MESSAGE_CHARS: usize = 6_000;

/// A message in Slack.
#[derive(Clone, Serialize, Deserialize)]
pub struct Posted {
    pub channel: String,
    pub ts: String,
}

/// Has the message's buttons replaced once its question is closed, or at once if it is closed already.
pub async fn show_outcome_when_closed(
    tx: &Tx,
    workspace: &WorkspaceId,
    run_id: &RunId,
    ticket: Ticket,
    posted: Posted,
) -> Result<()> {
    let message = Message::new(MessengerKind::Slack, "", Content::Outcome(run_id.clone(), ticket, posted));
    questions::when_closed(tx, workspace, run_id, ticket, message.to_job(workspace)).await
}

impl Announcements {
    pub(crate) async fn tell_in_slack(
        &self,
        workspace: &Workspace,
        messenger: &Messenger,
        recipient: &str,
        notice: Notice,
    ) -> Result<(), Failure> {
        let notice = notice.within(MESSAGE_CHARS);
        let blocks = [blocks::of_notice(&notice), vec![blocks::link(&notice)]].concat();
        self.post_in_slack(workspace, messenger, recipient, content(&notice.summary(), blocks)).await?;
        Ok(())
    }

    pub(crate) async fn ask_in_slack(
        &self,
        workspace: &Workspace,
        messenger: &Messenger,
        recipient: &str,
        notice: Notice,
        asked: &AskedQuestion,
    ) -> Result<Posted, Failure> {
        let notice = notice.within(MESSAGE_CHARS);
        let blocks = [blocks::of_notice(&notice), vec![buttons::block(asked, notice.is_cut)]].concat();
        self.post_in_slack(workspace, messenger, recipient, content(&notice.summary(), blocks)).await
    }

    /// An address stands for the member who has it.
    async fn post_in_slack(
        &self,
        workspace: &Workspace,
        messenger: &Messenger,
        recipient: &str,
        mut arguments: Value,
    ) -> Result<Posted, Failure> {
        let app = self.slack_app(messenger)?;
        let api = self.slack_api(workspace, &app.bot_token);
        let channel =
            if recipient.contains('@') { api.user_of_member(&app, recipient).await? } else { recipient.into() };
        arguments["channel"] = channel.into();
        arguments["mrkdwn"] = false.into();
        arguments["unfurl_links"] = false.into();
        arguments["unfurl_media"] = false.into();
        let reply = api.call("chat.postMessage", arguments).await?;
        Ok(Posted { channel: json::text(&reply["channel"]).into(), ts: json::text(&reply["ts"]).into() })
    }

    pub(crate) async fn show_outcome_in_slack(
        &self,
        workspace: &Workspace,
        messenger: &Messenger,
        run_id: &RunId,
        ticket: Ticket,
        posted: &Posted,
    ) -> Result<(), Failure> {
        let mut arguments = match AskedQuestion::read(&self.store, &workspace.id, run_id, ticket).await? {
            Some(asked) => self.closed_question(&asked),
            None => content("This was erased.", vec![blocks::text("This was erased.")]),
        };
        arguments["channel"] = posted.channel.as_str().into();
        arguments["ts"] = posted.ts.as_str().into();
        let app = self.slack_app(messenger)?;
        match self.slack_api(workspace, &app.bot_token).call("chat.update", arguments).await {
            // Someone has deleted the message or its channel.
            Ok(_) | Err(Failure::NoSuchRecipient(_)) => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    fn closed_question(&self, asked: &AskedQuestion) -> Value {
        let mut notice = Notice::of_question(asked, &self.public_url, &[]).within(MESSAGE_CHARS);
        if asked.record.approved == Some(true) && !asked.question().editable.is_empty() {
            notice.notes.push("This is the text as it was proposed. The run shows any corrections.".into());
        }
        let outcome = inert(&asked.outcome());
        let blocks = [blocks::of_notice(&notice), vec![blocks::bold(&outcome), blocks::link(&notice)]].concat();
        content(&format!("{outcome}. {}", notice.summary()), blocks)
    }
}

/// `summary` is what a notification shows.
fn content(summary: &str, blocks: Vec<Value>) -> Value {
    json!({"text": escape_markup(summary), "blocks": blocks, "parse": "none", "link_names": false})
}
