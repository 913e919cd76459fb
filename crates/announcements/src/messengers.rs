//! The services by which a workspace reaches people. It has at most one of each kind.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use synapse_accounts::{Caller, callers};
use synapse_base::ids::{ActorId, KeyId};
use synapse_base::{Code, Error, Result, json};
use synapse_store::{Db, Json, Tx, WorkspaceId, install_sql, row, sql, text_enum};

use crate::Announcements;
use crate::chat_services::ChatService;

/// This topic is woken when a messenger is set up or removed.
pub const CHANGED: &str = "messengers";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessengerKind {
    Slack,
    Mail,
    Teams,
    Discord,
    GoogleChat,
}

text_enum!(MessengerKind);

impl MessengerKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Slack => "Slack",
            Self::Mail => "Mail",
            Self::Teams => "Teams",
            Self::Discord => "Discord",
            Self::GoogleChat => "Google Chat",
        }
    }

    pub(crate) fn chat_service(self) -> Option<ChatService> {
        match self {
            Self::Slack | Self::Mail => None,
            Self::Teams => Some(ChatService::Teams),
            Self::Discord => Some(ChatService::Discord),
            Self::GoogleChat => Some(ChatService::GoogleChat),
        }
    }

    pub fn is_not_set_up(self) -> Error {
        Error::new(Code::NotFound, format!("{} is not set up. An admin can do that in Settings.", self.title()))
    }
}

row! {
    #[derive(Clone)]
    pub struct Messenger {
        pub workspace: WorkspaceId,
        pub kind: MessengerKind,
        /// A host, or the name of a Slack workspace.
        pub label: String,
        /// The Slack channels or the addresses that get what names nobody.
        pub recipients: Json<Vec<String>>,
        /// Its tokens, its password or its address. This differs each time that it is set up.
        pub sealed: String,
        /// The app's account at the service, where that can serve only one workspace.
        pub(crate) account: Option<String>,
        /// These two are of whoever set it up.
        actor_id: ActorId,
        key_id: KeyId,
        /// Why the last message was not sent, if it was not.
        pub problem: Option<String>,
        /// Why answers cannot arrive, if they cannot.
        pub listening_problem: Option<String>,
    }
}

/// The parts of a new messenger that are no secret.
pub(crate) struct Setup {
    pub(crate) kind: MessengerKind,
    pub(crate) label: String,
    pub(crate) recipients: Vec<String>,
}

impl Announcements {
    pub(crate) fn new_messenger(&self, by: &Caller, setup: Setup, secret: &impl Serialize) -> Result<Messenger> {
        let Setup { kind, label, recipients } = setup;
        Ok(Messenger {
            workspace: by.workspace.id.clone(),
            kind,
            label,
            recipients: Json(recipients),
            sealed: self.tools.key.seal_json(secret, &binding(&by.workspace.id, kind))?,
            account: None,
            actor_id: by.actor.id.clone(),
            key_id: by.key_id.clone(),
            problem: None,
            listening_problem: None,
        })
    }

    pub(crate) fn secret_of<T: DeserializeOwned>(&self, messenger: &Messenger) -> Result<T> {
        let opened = self.tools.key.open_json(&messenger.sealed, &binding(&messenger.workspace, messenger.kind));
        let why = "It was encrypted with another SYNAPSE_SECRET_KEY. Set it up again.";
        opened.ok_or_else(|| Error::new(Code::AppFailed, why))
    }
}

fn binding(workspace: &WorkspaceId, kind: MessengerKind) -> String {
    json::to_text(&("messenger", workspace.to_string(), kind))
}

macro_rules! select_messengers {
    ($rest:literal) => {
        concat!(
            "SELECT workspace_id, kind, label, recipients, sealed, account, actor_id, key_id, problem, listening_problem
             FROM messengers WHERE ",
            $rest
        )
    };
}

pub async fn list(db: &Db, workspace: &WorkspaceId) -> Result<Vec<Messenger>> {
    db.all(sql!(workspace, select_messengers!("workspace_id = $1 ORDER BY kind"))).await
}

pub async fn find(db: &Db, workspace: &WorkspaceId, kind: MessengerKind) -> Result<Option<Messenger>> {
    db.first(sql!(workspace, select_messengers!("workspace_id = $1 AND kind = $2"), kind)).await
}

pub async fn of_all_workspaces(db: &Db, kind: MessengerKind) -> Result<Vec<Messenger>> {
    db.all(install_sql!(select_messengers!("kind = $1"), kind)).await
}

/// The caller holds the workspace's lock. Returns false if there was none.
pub async fn remove(tx: &Tx, workspace: &WorkspaceId, kind: MessengerKind) -> Result<bool> {
    let removed =
        tx.execute(sql!(workspace, "DELETE FROM messengers WHERE workspace_id = $1 AND kind = $2", kind)).await?;
    note_change(tx, workspace).await?;
    Ok(removed == 1)
}

/// The workspace's own row says whether it has any, so that a run's commit need not look.
async fn note_change(tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
    tx.wake(CHANGED);
    let update = install_sql!(
        "UPDATE workspaces SET messengers = (SELECT COUNT(*) FROM messengers WHERE workspace_id = $1) WHERE id = $1",
        workspace
    );
    tx.execute(update).await?;
    Ok(())
}

impl Messenger {
    /// Replaces the workspace's messenger of this kind. The caller holds the workspace's lock.
    pub async fn save(self, tx: &Tx) -> Result<()> {
        remove(tx, &self.workspace, self.kind).await?;
        let insert = sql!(
            self.workspace,
            "INSERT INTO messengers (workspace_id, kind, label, recipients, sealed, account, actor_id, key_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING",
            self.kind,
            self.label,
            self.recipients,
            self.sealed,
            self.account.as_deref(),
            self.actor_id,
            self.key_id,
        );
        if tx.execute(insert).await? == 0 {
            let why = "Another workspace uses this Slack app, and would get its answers. Make an app for each.";
            return Err(Error::new(Code::InUse, why));
        }
        note_change(tx, &self.workspace).await
    }

    /// Finds whoever set it up, with the rights that they have now.
    pub(crate) async fn maker(&self, db: &Db) -> Result<Option<Caller>> {
        callers::again(db, &self.workspace, &self.actor_id, &self.key_id).await
    }

    /// Notes how a message fared, unless the messenger has been set up anew meanwhile.
    pub(crate) async fn note_problem(&self, tx: &Tx, problem: Option<&str>) -> Result<()> {
        let update = sql!(
            self.workspace,
            "UPDATE messengers SET problem = $4
             WHERE workspace_id = $1 AND kind = $2 AND sealed = $3 AND COALESCE(problem, '') <> COALESCE($4, '')",
            self.kind,
            &self.sealed,
            problem,
        );
        tx.execute(update).await?;
        Ok(())
    }

    pub async fn note_listening_problem(&self, tx: &Tx, problem: Option<&str>) -> Result<()> {
        let update = sql!(
            self.workspace,
            "UPDATE messengers SET listening_problem = $4 WHERE workspace_id = $1 AND kind = $2 AND sealed = $3",
            self.kind,
            &self.sealed,
            problem,
        );
        tx.execute(update).await?;
        Ok(())
    }
}
