//! Invitations and password links, which go by mail too.

use serde::{Deserialize, Serialize};
use synapse_accounts::{Role, Workspace};
use synapse_base::{Result, Timestamp, json};
use synapse_store::{Db, Tx, WorkspaceId};

use crate::Announcements;
use crate::failure::Failure;
use crate::message::{Content, Message};
use crate::messengers::{self, Messenger, MessengerKind};
use crate::notice::{Link, Notice, to_the_minute};

#[derive(Serialize, Deserialize)]
pub struct LinkForAPerson {
    pub purpose: LinkPurpose,
    pub url: String,
    pub expires_at: Timestamp,
    /// The name of whoever made it.
    pub made_by: String,
    /// Whoever chose a mail server can read what it sends, and so use the link. They must have this role.
    pub trusted_role: Role,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkPurpose {
    Invitation { workspace_name: String, role: Role },
    NewPassword,
}

impl LinkForAPerson {
    async fn may_go_by(&self, db: &Db, mail: &Messenger) -> Result<bool> {
        Ok(mail.maker(db).await?.is_some_and(|maker| maker.role >= self.trusted_role))
    }

    fn into_notice(self) -> Notice {
        let Self { purpose, url, expires_at, made_by, .. } = self;
        let mut notice = match purpose {
            LinkPurpose::Invitation { workspace_name, role } => {
                let text = format!("{made_by} invites you to join {workspace_name} as {role}.");
                Notice::new("An invitation", &text, Link { label: "Join", url })
            }
            LinkPurpose::NewPassword => {
                let text = format!("{made_by} has made you a link to choose a new password.");
                Notice::new("Your password", &text, Link { label: "Choose a password", url })
            }
        };
        notice.notes.push(format!("The link works once, until {}.", to_the_minute(expires_at)));
        notice
    }
}

impl Announcements {
    /// Has the link sent after the commit, by the mail of `workspace`. Returns false if it has none that may carry it.
    pub async fn mail_link(&self, tx: &Tx, workspace: &WorkspaceId, to: &str, link: &LinkForAPerson) -> Result<bool> {
        let Some(mail) = messengers::find(tx, workspace, MessengerKind::Mail).await? else { return Ok(false) };
        if !link.may_go_by(tx, &mail).await? {
            return Ok(false);
        }
        let sealed = self.tools.key.seal_json(link, &binding(workspace, to))?;
        Message::new(MessengerKind::Mail, to, Content::Link(sealed)).enqueue(tx, workspace, Timestamp(0)).await?;
        Ok(true)
    }

    pub(crate) async fn mail_sealed_link(
        &self,
        workspace: &Workspace,
        mail: &Messenger,
        message: &Message,
        sealed: &str,
    ) -> Result<(), Failure> {
        let dropped = |why: &str| Failure::NoSuchRecipient(format!("{why} Make a new link."));
        let opened = self.tools.key.open_json(sealed, &binding(&workspace.id, &message.recipient));
        let link: LinkForAPerson =
            opened.ok_or_else(|| dropped("Its link was encrypted with another SYNAPSE_SECRET_KEY."))?;
        if !link.may_go_by(&self.store, mail).await? {
            return Err(dropped("Someone else has set up mail since its link was made."));
        }
        self.mail(workspace, mail, &message.id, &message.recipient, link.into_notice()).await
    }
}

fn binding(workspace: &WorkspaceId, recipient: &str) -> String {
    json::to_text(&("mailed link", workspace.to_string(), recipient))
}
