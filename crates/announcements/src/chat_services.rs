//! The incoming webhooks of Teams, Discord and Google Chat. They show a notice, and take no answer.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::{Caller, Workspace};
use synapse_base::words::shorten;
use synapse_base::{Code, Error, Result, json, refuse};
use url::Url;

use crate::Announcements;
use crate::failure::Failure;
use crate::inert::escape_markup;
use crate::messengers::{Messenger, MessengerKind, Setup};
use crate::notice::Notice;

/// An embed's description holds 4,096 characters, and escaping may double a text.
const DISCORD_CHARS: usize = 1_700;
/// Teams takes 28 kB and Google Chat 32 kB, and escaping may make five bytes of a character.
const CARD_CHARS: usize = 3_500;
const QUOTED_REPLY_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub(crate) enum ChatService {
    Teams,
    Discord,
    GoogleChat,
}

/// Whoever knows the address can post to it.
#[derive(Serialize, Deserialize)]
struct ChatSecret {
    url: String,
}

impl Announcements {
    pub fn new_chat_webhook(&self, by: &Caller, kind: MessengerKind, address: &str) -> Result<Messenger> {
        if kind.chat_service().is_none() {
            refuse!(
                InvalidArguments,
                "{} takes no webhook. Those that do are `teams`, `discord` and `google_chat`.",
                kind.title()
            );
        }
        let url =
            self.tools.checked_url(&by.workspace, address).map_err(|why| Error::new(Code::InvalidArguments, why))?;
        let setup = Setup { kind, label: url.host_str().unwrap_or_default().into(), recipients: Vec::new() };
        self.new_messenger(by, setup, &ChatSecret { url: url.into() })
    }

    /// `id` stays the same when a message is sent again.
    pub(crate) async fn post_to_chat(
        &self,
        workspace: &Workspace,
        messenger: &Messenger,
        service: ChatService,
        id: &str,
        notice: Notice,
    ) -> Result<(), Failure> {
        let ChatSecret { url } = self.secret_of(messenger)?;
        let mut url = Url::parse(&url).map_err(Error::internal)?;
        match service {
            ChatService::Teams => {}
            // Without this, Discord reports success before it has saved the message.
            ChatService::Discord => _ = url.query_pairs_mut().append_pair("wait", "true"),
            // Google Chat makes one message of requests with the same id.
            ChatService::GoogleChat => _ = url.query_pairs_mut().append_pair("requestId", id),
        }
        let headers = [("content-type", "application/json; charset=UTF-8")];
        let body = json::to_text(&service.body(notice));
        let reply = Failure::unless_busy(self.tools.post(workspace, &url, &headers, body).await?)?;
        let status = reply.head.status();
        if !status.is_success() {
            let said = reply.body["message"].as_str().or(reply.body["error"]["message"].as_str()).unwrap_or_default();
            let why = format!("It answered {status}. {}", shorten(said, QUOTED_REPLY_CHARS));
            return Err(Failure::Other(why.trim_end().into()));
        }
        Ok(())
    }
}

impl ChatService {
    /// These two refuse any body but their own, so the workspace's webhook sends them that too.
    pub(crate) fn at(host: &str) -> Option<Self> {
        match host.trim_start_matches("canary.").trim_start_matches("ptb.") {
            "discord.com" | "discordapp.com" => Some(Self::Discord),
            "chat.googleapis.com" => Some(Self::GoogleChat),
            _ => None,
        }
    }

    pub(crate) fn body(self, notice: Notice) -> Value {
        match self {
            Self::Teams => for_teams(&notice.within(CARD_CHARS)),
            Self::Discord => for_discord(&notice.within(DISCORD_CHARS)),
            Self::GoogleChat => for_google_chat(&notice.within(CARD_CHARS)),
        }
    }
}

/// An Adaptive Card. A `TextRun` is the only text of one that is not read as Markdown.
fn for_teams(notice: &Notice) -> Value {
    let block = |text: &str, weight: &str, is_subtle: bool, spacing: &str| {
        let run = json!({"type": "TextRun", "text": text, "weight": weight, "isSubtle": is_subtle});
        json!({"type": "RichTextBlock", "spacing": spacing, "inlines": [run]})
    };
    let mut body =
        vec![block(&notice.title, "Bolder", false, "Default"), block(&notice.text, "Default", false, "Small")];
    for fact in &notice.facts {
        body.push(block(&fact.label, "Bolder", true, "Default"));
        body.push(block(&fact.value, "Default", false, "None"));
    }
    body.extend(notice.notes.iter().map(|note| block(note, "Default", true, "Default")));
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
        "actions": [{"type": "Action.OpenUrl", "title": notice.link.label, "url": notice.link.url}],
    });
    let attachment = json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card});
    json!({"type": "message", "attachments": [attachment]})
}

fn for_discord(notice: &Notice) -> Value {
    let facts = notice
        .facts
        .iter()
        .map(|fact| format!("**{}**\n{}", escape_markdown(&fact.label), escape_markdown(&fact.value)));
    let paragraphs: Vec<_> =
        [escape_markdown(&notice.text)].into_iter().chain(facts).chain(notice.notes.clone()).collect();
    json!({
        // The angle brackets keep Discord from fetching the page.
        "content": format!("**{}**\n[{}](<{}>)", escape_markdown(&notice.title), notice.link.label, notice.link.url),
        "embeds": [{"description": paragraphs.join("\n\n")}],
        "allowed_mentions": {"parse": []},
    })
}

fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if r"\*_~`|<>[]#-:".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A card, because Google Chat finds mentions in a message's `text` and has no way to escape them.
fn for_google_chat(notice: &Notice) -> Value {
    let html = |text: &str| escape_markup(text).replace('\n', "<br>");
    let paragraph = |html: String| json!({"textParagraph": {"text": html}});
    let mut widgets = vec![paragraph(format!("<b>{}</b><br>{}", html(&notice.title), html(&notice.text)))];
    for fact in &notice.facts {
        widgets.push(paragraph(format!("<b>{}</b><br>{}", html(&fact.label), html(&fact.value))));
    }
    widgets.extend(notice.notes.iter().map(|note| paragraph(format!("<i>{}</i>", html(note)))));
    let button = json!({"text": notice.link.label, "onClick": {"openLink": {"url": notice.link.url}}});
    widgets.push(json!({"buttonList": {"buttons": [button]}}));
    json!({
        "fallbackText": notice.summary().replace('<', "‹"),
        "cardsV2": [{"cardId": "notice", "card": {"sections": [{"widgets": widgets}]}}],
    })
}
