use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_store::{Db, Json, Store, Tx, WorkspaceId, install_sql, row, tables, text_enum};

use crate::plans::Limits;
use crate::{Role, names, people};

pub const DEFAULT_NAME: &str = "default";

row! {
    #[derive(Debug, Clone)]
    pub struct Workspace {
        pub id: WorkspaceId,
        pub name: String,
        pub isolation: Isolation,
        /// It may use the provider keys of the server's environment.
        pub lent_providers: bool,
        pub providers: Json<OwnProviders>,
        pub has_knowledge: bool,
        /// The one that it chose.
        pub default_model: Option<String>,
        pub announcer: Option<Json<Announcer>>,
        pub plan_name: Option<String>,
        limits: Option<Json<Limits>>,
    }
}

impl Workspace {
    /// With none, it has no quota and no ledger.
    pub fn plan(&self) -> Option<Limits> {
        self.limits.as_ref().map(|limits| limits.0)
    }

    /// Of a new key for which none is named.
    pub fn usual_key_role(&self) -> Role {
        if self.plan().is_some() { Role::Runner } else { Role::Builder }
    }
}

pub(crate) const WORKSPACE_COLUMNS: usize = 10;

macro_rules! select_workspaces {
    () => {
        "SELECT w.id, w.name, w.isolation, w.lent_providers, w.providers, w.knowledge, w.default_model, w.announcer,
                w.plan, (SELECT limits FROM plans WHERE plans.name = w.plan)"
    };
    ($rest:literal) => {
        concat!(select_workspaces!(), " FROM workspaces w ", $rest)
    };
}
pub(crate) use select_workspaces;

/// Where new questions and failed runs are announced.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Announcer {
    /// The address and the signing secret. The address may be a secret too.
    pub sealed: String,
    pub host: String,
    /// Why the last try failed, if it did.
    pub problem: Option<String>,
}

/// By the provider's name.
pub type OwnProviders = BTreeMap<String, OwnProvider>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OwnProvider {
    pub url: Option<String>,
    pub sealed_key: Option<String>,
}

/// Whether an end user is known by a user id alone, or by a customer id and a user id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    #[default]
    EqualsCustomer,
    Strict,
}

text_enum!(Isolation);

pub async fn ensure_default(store: &Store) -> Result<Workspace> {
    loop {
        if let Some(workspace) = find(store, DEFAULT_NAME).await? {
            return Ok(workspace);
        }
        match store.write(|tx| async move { create(&tx, DEFAULT_NAME.into(), Isolation::default(), true).await }).await
        {
            // Another node has just made it.
            Err(error) if error.code == Code::NameTaken => {}
            made => return made,
        }
    }
}

/// The caller holds the lock of `default`, so that two names that look alike cannot be made at once.
pub async fn create(tx: &Tx, name: String, isolation: Isolation, lent_providers: bool) -> Result<Workspace> {
    let name = name.trim();
    if let Some(fault) = name_fault(name) {
        refuse!(InvalidArguments, "A workspace's name {fault}.");
    }
    // A workspace is picked by its id or its name, so a new name must differ from both.
    for (id, taken) in tx.all::<(String, String)>(install_sql!("SELECT id, name FROM workspaces")).await? {
        if names::look_alike(name, &taken) || name == id {
            refuse!(
                NameTaken,
                "There is already a workspace named {}. Choose a name that cannot be taken for it.",
                quote(&taken)
            );
        }
    }
    let id = WorkspaceId::generate();
    let insert = install_sql!(
        "INSERT INTO workspaces (id, name, isolation, lent_providers, created_at, changed_at)
         VALUES ($1, $2, $3, $4, $5, $5) ON CONFLICT (name) DO NOTHING",
        &id,
        name,
        isolation,
        lent_providers,
        Timestamp::now(),
    );
    if tx.execute(insert).await? == 0 {
        refuse!(NameTaken, "There is already a workspace named {}. Choose another name.", quote(name));
    }
    get(tx, &id).await
}

/// By id, or else by name.
pub async fn find(db: &Db, reference: &str) -> Result<Option<Workspace>> {
    db.first(install_sql!(select_workspaces!("WHERE id = $1 OR name = $1 ORDER BY id = $1 DESC LIMIT 1"), reference))
        .await
}

pub async fn list(db: &Db, after: &str, most: u32) -> Result<Vec<Workspace>> {
    let select = install_sql!(select_workspaces!("WHERE id > $1 ORDER BY id LIMIT $2"), after, most);
    db.all(select).await
}

/// Makes builds and deletes in one workspace take turns, so that what one has checked still holds when it commits.
pub async fn lock(tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
    let touch = install_sql!("UPDATE workspaces SET changed_at = $2 WHERE id = $1", workspace, Timestamp::now());
    if tx.execute(touch).await? == 1 { Ok(()) } else { Err(deleted()) }
}

pub async fn get(db: &Db, id: &WorkspaceId) -> Result<Workspace> {
    db.first(install_sql!(select_workspaces!("WHERE id = $1"), id)).await?.ok_or_else(deleted)
}

fn deleted() -> Error {
    Error::new(Code::NotFound, "The workspace has been deleted.")
}

pub async fn delete(tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
    tables::purge(tx, workspace).await?;
    people::forget_those_with_no_workspace(tx).await?;
    tx.execute(install_sql!("DELETE FROM workspaces WHERE id = $1", workspace)).await.map(drop)
}

/// Whether the install serves more than its operator.
pub async fn are_shared(db: &Db) -> Result<bool> {
    let other = install_sql!(
        "SELECT id FROM workspaces WHERE name <> $1 UNION ALL SELECT id FROM people UNION ALL SELECT id FROM invitations LIMIT 1",
        DEFAULT_NAME
    );
    Ok(db.first::<String>(other).await?.is_some())
}

pub async fn set_lent(tx: &Tx, workspace: &WorkspaceId, is_lent: bool) -> Result<()> {
    tx.execute(install_sql!("UPDATE workspaces SET lent_providers = $2 WHERE id = $1", workspace, is_lent))
        .await
        .map(drop)
}

pub async fn set_providers(tx: &Tx, workspace: &WorkspaceId, providers: OwnProviders) -> Result<()> {
    tx.execute(install_sql!("UPDATE workspaces SET providers = $2 WHERE id = $1", workspace, Json(providers)))
        .await
        .map(drop)
}

pub async fn set_knowledge(tx: &Tx, workspace: &WorkspaceId, is_on: bool) -> Result<()> {
    tx.execute(install_sql!("UPDATE workspaces SET knowledge = $2 WHERE id = $1", workspace, is_on)).await.map(drop)
}

pub async fn set_default_model(tx: &Tx, workspace: &WorkspaceId, model: Option<&str>) -> Result<()> {
    tx.execute(install_sql!("UPDATE workspaces SET default_model = $2 WHERE id = $1", workspace, model)).await.map(drop)
}

pub async fn set_announcer(tx: &Tx, workspace: &WorkspaceId, announcer: Option<&Announcer>) -> Result<()> {
    let text = announcer.map(synapse_base::json::to_text);
    tx.execute(install_sql!("UPDATE workspaces SET announcer = $2 WHERE id = $1", workspace, text.as_deref()))
        .await
        .map(drop)
}
