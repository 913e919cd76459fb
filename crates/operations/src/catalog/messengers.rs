//! Slack, mail, Teams, Discord and Google Chat: setting each up, trying it and removing it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_announcements::Announcements;
use synapse_announcements::messengers::{self, Messenger};
use synapse_announcements::slack::{self, SlackSettings};
use synapse_base::Result;
use synapse_base::words::quote;

use super::common::{NoArguments, trimmed};
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Page, define};

pub use synapse_announcements::mail::{MailSettings, Security};
pub use synapse_announcements::messengers::MessengerKind;

/// A messenger without its secrets.
#[derive(Clone, Serialize, JsonSchema)]
pub struct MessengerSummary {
    pub messenger: MessengerKind,
    /// Its host, or the name of the Slack workspace.
    pub label: String,
    /// The Slack channel or the addresses that get failed runs, and the questions that name nobody.
    pub recipients: Vec<String>,
    /// Whether a Slack app uses Socket Mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket_mode: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub smtp: Option<SmtpSummary>,
    /// Why the last message was not sent, if it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Why answers from Slack cannot arrive, if they cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listening_problem: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct SmtpSummary {
    pub port: u16,
    pub security: Security,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    pub from: String,
}

impl MessengerSummary {
    fn of(announcements: &Announcements, messenger: &Messenger) -> Self {
        let app = if messenger.kind == MessengerKind::Slack { announcements.slack_app(messenger).ok() } else { None };
        let mail =
            if messenger.kind == MessengerKind::Mail { announcements.mail_account(messenger).ok() } else { None };
        Self {
            messenger: messenger.kind,
            label: messenger.label.clone(),
            recipients: messenger.recipients.0.clone(),
            socket_mode: app.map(|app| app.app_token.is_some()),
            smtp: mail.map(|mail| SmtpSummary {
                port: mail.port,
                security: mail.security,
                username: mail.username,
                from: mail.from,
            }),
            problem: messenger.problem.clone(),
            listening_problem: messenger.listening_problem.clone(),
        }
    }

    /// The key by which a form that shows this messenger may replace it.
    pub fn key(&self) -> String {
        Existing::key_of("messenger", &(self.messenger, &self.label, &self.recipients, &self.smtp))
    }
}

pub static LIST_MESSENGERS: Operation<NoArguments, Page<MessengerSummary>> =
    define("list_messengers", Role::Admin, Effect::Reads, "List the services by which people are told of questions.")
        .not_over_mcp()
        .calls(&list_messengers);

async fn list_messengers(context: OperationContext, _: NoArguments) -> Result<Page<MessengerSummary>> {
    let all = messengers::list(context.store(), context.workspace_id()).await?;
    Ok(Page::whole(all.iter().map(|messenger| MessengerSummary::of(&context.services.announcements, messenger))))
}

pub static GET_SLACK_MANIFEST: Operation<GetSlackManifest, SlackManifest> =
    define("get_slack_manifest", Role::Admin, Effect::Reads, "Get the manifest from which Slack makes the app.")
        .not_over_mcp()
        .calls(&get_slack_manifest);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct GetSlackManifest {
    /// Default true. Without Socket Mode, Slack must be able to reach this server by HTTPS.
    pub socket_mode: Option<bool>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct SlackManifest {
    /// JSON, to paste.
    pub manifest: String,
}

async fn get_slack_manifest(context: OperationContext, arguments: GetSlackManifest) -> Result<SlackManifest> {
    let request_url = format!("{}/slack/{}", context.public_url(), context.workspace_id());
    let manifest = slack::manifest((arguments.socket_mode == Some(false)).then_some(&request_url));
    Ok(SlackManifest { manifest: format!("{manifest:#}") })
}

pub static SET_SLACK: Operation<SlackSettings, MessengerSummary> =
    define("set_slack", Role::Admin, Effect::Replaces, "Have questions asked and answered in Slack.")
        .not_over_mcp()
        .changes(&set_slack);

async fn set_slack(context: OperationContext, settings: SlackSettings) -> Result<Change<MessengerSummary>> {
    let messenger = context.services.announcements.new_slack(&context.caller, settings).await?;
    Ok(saving(context, messenger))
}

pub static SET_MAIL: Operation<MailSettings, MessengerSummary> =
    define("set_mail", Role::Admin, Effect::Replaces, "Have questions and invitations sent by an SMTP server.")
        .not_over_mcp()
        .changes(&set_mail);

async fn set_mail(context: OperationContext, settings: MailSettings) -> Result<Change<MessengerSummary>> {
    let messenger = context.services.announcements.new_mail(&context.caller, settings).await?;
    Ok(saving(context, messenger))
}

pub static SET_CHAT_WEBHOOK: Operation<SetChatWebhook, MessengerSummary> = define(
    "set_chat_webhook",
    Role::Admin,
    Effect::Replaces,
    "Have questions and failed runs shown in Teams, Discord or Google Chat.",
)
.not_over_mcp()
.changes(&set_chat_webhook);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct SetChatWebhook {
    /// teams, discord or google_chat.
    pub messenger: MessengerKind,
    /// The address of the channel's incoming webhook.
    pub url: String,
}

async fn set_chat_webhook(context: OperationContext, arguments: SetChatWebhook) -> Result<Change<MessengerSummary>> {
    let messenger =
        context.services.announcements.new_chat_webhook(&context.caller, arguments.messenger, &arguments.url)?;
    Ok(saving(context, messenger))
}

fn saving(context: OperationContext, messenger: Messenger) -> Change<MessengerSummary> {
    Change::new(move |tx| async move {
        let announcements = &context.services.announcements;
        if let Some(guard) = &context.replace_guard
            && let Some(current) = messengers::find(&tx, context.workspace_id(), messenger.kind).await?
        {
            let loss = format!("The settings of {} for {}", current.kind.title(), quote(&current.label));
            guard.note(Existing { key: MessengerSummary::of(announcements, &current).key(), loss });
        }
        let summary = MessengerSummary::of(announcements, &messenger);
        messenger.save(&tx).await?;
        let target = AuditTarget::Messenger {
            name: summary.messenger.title(),
            label: Some(summary.label.clone()),
            recipients: summary.recipients.clone(),
        };
        Ok(Audited::new(summary, target))
    })
}

pub static REMOVE_MESSENGER: Operation<MessengerRef, MessengerRef> =
    define("remove_messenger", Role::Admin, Effect::Deletes, "Stop using a messenger, and forget its secrets.")
        .not_over_mcp()
        .changes(&remove_messenger);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct MessengerRef {
    pub messenger: MessengerKind,
}

async fn remove_messenger(context: OperationContext, arguments: MessengerRef) -> Result<Change<MessengerRef>> {
    let kind = arguments.messenger;
    Ok(Change::new(move |tx| async move {
        if !messengers::remove(&tx, context.workspace_id(), kind).await? {
            return Err(kind.is_not_set_up());
        }
        Ok(Audited::new(arguments, AuditTarget::Messenger { name: kind.title(), label: None, recipients: Vec::new() }))
    }))
}

pub static TEST_MESSENGER: Operation<TestMessenger, TestSent> =
    define("test_messenger", Role::Admin, Effect::Writes, "Send a test message now, and report why if it is refused.")
        .not_over_mcp()
        .calls(&test_messenger);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct TestMessenger {
    pub messenger: MessengerKind,
    /// A Slack channel or an address. Default: the usual recipients, or else yourself.
    pub to: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct TestSent {
    pub sent_to: Vec<String>,
}

async fn test_messenger(context: OperationContext, arguments: TestMessenger) -> Result<TestSent> {
    let announcements = &context.services.announcements;
    let sent_to = announcements.send_test(&context.caller, arguments.messenger, trimmed(arguments.to)).await?;
    Ok(TestSent { sent_to })
}
