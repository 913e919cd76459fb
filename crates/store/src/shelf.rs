//! Versioned definitions. A version never changes, and outlives what it defines, because runs keep the one that they
//! began with.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use synapse_base::words::quote;
use synapse_base::{Result, json, refuse};

use crate::{Db, Json, Tx, WorkspaceId, sql};

/// The definitions of one kind.
pub struct Shelf<T> {
    kind: &'static str,
    holds: PhantomData<fn() -> T>,
}

/// The current version of a definition.
pub struct Shelved<T> {
    pub id: String,
    pub name: String,
    pub version: u32,
    pub definition: T,
}

fn shelved<T>((id, name, version, Json(definition)): (String, String, u32, Json<T>)) -> Shelved<T> {
    Shelved { id, name, version, definition }
}

impl<T: Serialize + DeserializeOwned> Shelf<T> {
    /// `kind` is stored, and is what messages call one.
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, holds: PhantomData }
    }

    /// By id, or else by exact name.
    pub async fn find(&self, db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Shelved<T>>> {
        let select = sql!(
            workspace,
            "SELECT id, name, version, document FROM definitions WHERE workspace_id = $1 AND kind = $2 AND id = $3 AND is_current = 1
             UNION ALL
             SELECT id, name, version, document FROM definitions WHERE workspace_id = $1 AND kind = $2 AND name = $3 AND id <> $3 AND is_current = 1",
            self.kind,
            reference,
        );
        Ok(db.all(select).await?.into_iter().map(shelved).max_by_key(|found| found.id == reference))
    }

    pub async fn get(&self, db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Shelved<T>> {
        let kind = self.kind;
        match self.find(db, workspace, reference).await? {
            Some(found) => Ok(found),
            None => refuse!(NotFound, "There is no {kind} {}. list_{kind}s shows them.", quote(reference)),
        }
    }

    pub async fn version(&self, db: &Db, workspace: &WorkspaceId, id: &str, version: u32) -> Result<T> {
        let select = sql!(
            workspace,
            "SELECT document FROM definitions WHERE workspace_id = $1 AND kind = $2 AND id = $3 AND version = $4",
            self.kind,
            id,
            version
        );
        db.one(select).await.map(|Json(definition)| definition)
    }

    /// In the order of their names.
    pub async fn list(&self, db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<Shelved<T>>> {
        let select = sql!(
            workspace,
            "SELECT id, name, version, document FROM definitions
             WHERE workspace_id = $1 AND kind = $2 AND name > $3 AND is_current = 1 ORDER BY name LIMIT $4",
            self.kind,
            after,
            most,
        );
        Ok(db.all(select).await?.into_iter().map(shelved).collect())
    }

    pub async fn all(&self, db: &Db, workspace: &WorkspaceId) -> Result<Vec<Shelved<T>>> {
        self.list(db, workspace, "", u32::MAX).await
    }

    /// Whether the id was ever used, or the name is now.
    pub async fn has_had(&self, db: &Db, workspace: &WorkspaceId, (id, name): (&str, &str)) -> Result<bool> {
        Ok(self.last_version(db, workspace, id).await? > 0 || self.find(db, workspace, name).await?.is_some())
    }

    async fn last_version(&self, db: &Db, workspace: &WorkspaceId, id: &str) -> Result<u32> {
        let last = sql!(
            workspace,
            "SELECT MAX(version) FROM definitions WHERE workspace_id = $1 AND kind = $2 AND id = $3",
            self.kind,
            id
        );
        Ok(db.one::<Option<u32>>(last).await?.unwrap_or_default())
    }

    /// Replaces the one with this id, and returns its version, which is new if it has changed. The caller holds the
    /// workspace's lock.
    pub async fn save(
        &self,
        tx: &Tx,
        workspace: &WorkspaceId,
        (id, name): (&str, &str),
        definition: &T,
    ) -> Result<u32> {
        let (kind, document) = (self.kind, json::to_text(definition));
        match self.find(tx, workspace, name).await? {
            Some(other) if other.id != id => {
                let (name, other) = (quote(name), other.id);
                refuse!(NameTaken, "The name {name} belongs to the {kind} {other}. Choose another, or update that one.")
            }
            Some(same) if json::to_text(&same.definition) == document => return Ok(same.version),
            _ => {}
        }
        let last = self.last_version(tx, workspace, id).await?;
        self.try_retire(tx, workspace, id, last).await?;
        let insert = sql!(
            workspace,
            "INSERT INTO definitions (workspace_id, kind, id, version, name, is_current, document) VALUES ($1, $2, $3, $4, $5, 1, $6)",
            kind,
            id,
            last + 1,
            name,
            document,
        );
        tx.execute(insert).await.map(|_| last + 1)
    }

    /// Refuses if it has changed since it was read.
    pub async fn retire(&self, tx: &Tx, workspace: &WorkspaceId, read: &Shelved<T>) -> Result<()> {
        if !self.try_retire(tx, workspace, &read.id, read.version).await? {
            refuse!(VersionConflict, "{} was changed meanwhile. Ask for a new preview.", quote(&read.name));
        }
        Ok(())
    }

    async fn try_retire(&self, tx: &Tx, workspace: &WorkspaceId, id: &str, version: u32) -> Result<bool> {
        let update = sql!(
            workspace,
            "UPDATE definitions SET is_current = 0 WHERE workspace_id = $1 AND kind = $2 AND id = $3 AND version = $4 AND is_current = 1",
            self.kind,
            id,
            version,
        );
        Ok(tx.execute(update).await? == 1)
    }
}
