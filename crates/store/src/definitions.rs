//! The one store of versioned definitions: workflows, agents, skills and tools.
//!
//! A version never changes, and it outlives what it defines, because a run keeps the versions that it began with.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use synapse_base::words::{quote, suggest};
use synapse_base::{Error, Result, Timestamp, json, refuse};

use crate::references::Source;
use crate::{Db, FromRow, FromValue, Json, Tx, Value, WorkspaceId, names_around, row, sql};

/// The definitions of one kind. Each is a `T`, and its id is an `Id`.
pub struct DefinitionStore<T, Id = String> {
    kind: Kind,
    types: PhantomData<fn() -> (T, Id)>,
}

/// The current version of a definition.
#[derive(Clone)]
pub struct Versioned<T, Id = String> {
    pub id: Id,
    pub name: String,
    pub version: u32,
    pub definition: T,
}

impl<T: DeserializeOwned, Id: FromValue> FromRow for Versioned<T, Id> {
    fn from_row(row: Vec<Value>) -> Result<Self> {
        let (id, name, version, Json(definition)) = FromRow::from_row(row)?;
        Ok(Self { id, name, version, definition })
    }
}

impl<T: Serialize + DeserializeOwned, Id: FromValue + AsRef<str>> DefinitionStore<T, Id> {
    /// `kind` is stored, and messages call a definition by it.
    pub const fn new(kind: &'static str) -> Self {
        Self { kind: Kind(kind), types: PhantomData }
    }

    pub fn kind(&self) -> &'static str {
        self.kind.0
    }

    /// Looks for an id first, and then for an exact name.
    pub async fn find(&self, db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Versioned<T, Id>>> {
        self.kind.find(db, workspace, reference).await?.map(Current::parse).transpose()
    }

    pub async fn get(&self, db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Versioned<T, Id>> {
        if let Some(found) = self.find(db, workspace, reference).await? {
            return Ok(found);
        }
        let kind = self.kind();
        let hint = self.suggest(db, workspace, reference).await?;
        refuse!(NotFound, "There is no {kind} {}.{hint} list_{kind}s shows them.", quote(reference))
    }

    /// Returns " Did you mean `x`?" if a name is close to `typed`, and otherwise an empty text.
    pub async fn suggest(&self, db: &Db, workspace: &WorkspaceId, typed: &str) -> Result<String> {
        let select = sql!(
            workspace,
            names_around!("definitions WHERE workspace_id = $1 AND kind = $3 AND is_current = 1"),
            typed,
            self.kind()
        );
        Ok(suggest(typed, db.all::<String>(select).await?.iter().map(String::as_str)))
    }

    /// Works as [`get`](Self::get), but gives `version` if there is one. The name is always the current one.
    pub async fn get_at(
        &self,
        db: &Db,
        workspace: &WorkspaceId,
        reference: &str,
        version: Option<u32>,
    ) -> Result<Versioned<T, Id>> {
        let current = self.get(db, workspace, reference).await?;
        let Some(version) = version else { return Ok(current) };
        match self.find_version(db, workspace, current.id.as_ref(), version).await? {
            Some(definition) => Ok(Versioned { version, definition, ..current }),
            None => refuse!(NotFound => ListVersions, "{} has no version {version}.", quote(&current.name)),
        }
    }

    pub async fn find_version(&self, db: &Db, workspace: &WorkspaceId, id: &str, version: u32) -> Result<Option<T>> {
        let select = sql!(
            workspace,
            "SELECT document FROM definitions WHERE workspace_id = $1 AND kind = $2 AND id = $3 AND version = $4",
            self.kind(),
            id,
            version
        );
        Ok(db.first(select).await?.map(|Json(definition)| definition))
    }

    /// Reads a version that must exist, because a run or a current row names it.
    pub async fn version(&self, db: &Db, workspace: &WorkspaceId, id: &str, version: u32) -> Result<T> {
        let found = self.find_version(db, workspace, id, version).await?;
        found.ok_or_else(|| Error::internal(format!("The {} {} has no version {version}.", self.kind(), quote(id))))
    }

    /// Lists them in the order of their names.
    pub async fn list(
        &self,
        db: &Db,
        workspace: &WorkspaceId,
        after: &str,
        most: u32,
    ) -> Result<Vec<Versioned<T, Id>>> {
        let select = sql!(
            workspace,
            "SELECT id, name, version, document FROM definitions
             WHERE workspace_id = $1 AND kind = $2 AND name > $3 AND is_current = 1 ORDER BY name LIMIT $4",
            self.kind(),
            after,
            most,
        );
        db.all(select).await
    }

    pub async fn all(&self, db: &Db, workspace: &WorkspaceId) -> Result<Vec<Versioned<T, Id>>> {
        self.list(db, workspace, "", u32::MAX).await
    }

    /// Finds those of `references` that exist.
    pub async fn find_each(
        &self,
        db: &Db,
        workspace: &WorkspaceId,
        references: &BTreeSet<String>,
    ) -> Result<Vec<Versioned<T, Id>>> {
        let mut found = Vec::new();
        for reference in references {
            found.extend(self.find(db, workspace, reference).await?);
        }
        Ok(found)
    }

    /// This reads only an index, where [`all`](Self::all) reads every document.
    pub async fn names(&self, db: &Db, workspace: &WorkspaceId) -> Result<Vec<String>> {
        let select = sql!(
            workspace,
            "SELECT name FROM definitions WHERE workspace_id = $1 AND kind = $2 AND is_current = 1 ORDER BY name",
            self.kind()
        );
        db.all(select).await
    }

    /// Where the references of the definition with this id are stored. They are forgotten when it is retired.
    pub fn source<'a>(&self, id: &'a str) -> Source<'a> {
        Source { kind: self.kind(), id }
    }

    /// Returns the id and the name of each definition for which a source of `source_kind` has one of these references
    /// to a thing of `kind`. They come in the order of their names.
    pub async fn referring_to(
        &self,
        db: &Db,
        workspace: &WorkspaceId,
        source_kind: &str,
        kind: &str,
        [id, name]: [&str; 2],
    ) -> Result<Vec<(String, String)>> {
        // `CROSS JOIN` makes SQLite begin with the references, and not with every definition.
        let select = sql!(
            workspace,
            "SELECT DISTINCT d.id, d.name FROM stored_references r CROSS JOIN definitions d
             WHERE r.workspace_id = $1 AND r.source_kind = $2 AND r.kind = $3 AND r.reference IN ($4, $5)
               AND d.workspace_id = $1 AND d.kind = $6 AND d.id = r.source_id AND d.is_current = 1
             ORDER BY d.name",
            source_kind,
            kind,
            id,
            name,
            self.kind(),
        );
        db.all(select).await
    }

    /// Returns the newest version that was ever saved under `id`, or 0 if there is none.
    pub async fn newest_version(&self, db: &Db, workspace: &WorkspaceId, id: &str) -> Result<u32> {
        self.kind.last_version(db, workspace, id).await
    }

    /// Whether a definition has this id, or had it before it was deleted.
    pub async fn has_existed(&self, db: &Db, workspace: &WorkspaceId, id: &str) -> Result<bool> {
        Ok(self.newest_version(db, workspace, id).await? > 0)
    }

    /// Whether the id was never used, and the name is not in use now.
    pub async fn is_new(&self, db: &Db, workspace: &WorkspaceId, id: &str, name: &str) -> Result<bool> {
        Ok(!self.has_existed(db, workspace, id).await? && self.kind.find(db, workspace, name).await?.is_none())
    }

    /// Replaces the definition with this id, and returns its version. One that has not changed keeps its version. The
    /// caller holds the workspace's lock.
    pub async fn save(&self, tx: &Tx, workspace: &WorkspaceId, id: &str, name: &str, definition: &T) -> Result<u32> {
        let document = json::to_text(definition);
        if let Some(current) = self.kind.find(tx, workspace, name).await? {
            if current.id != id {
                refuse!(
                    NameTaken,
                    "The name {} belongs to the {} {}. Choose another, or update that one.",
                    quote(name),
                    self.kind(),
                    current.id
                );
            }
            // An earlier release may have written the same definition in other words, so it is written again first.
            let current: Versioned<T, Id> = current.parse()?;
            if json::to_text(&current.definition) == document {
                return Ok(current.version);
            }
        }
        self.kind.add_version(tx, workspace, id, name, document).await
    }

    /// Deletes a definition and keeps its versions. Refuses if it has changed since it was read.
    pub async fn retire(&self, tx: &Tx, workspace: &WorkspaceId, read: &Versioned<T, Id>) -> Result<()> {
        if !self.kind.retire(tx, workspace, read.id.as_ref(), read.version).await? {
            refuse!(VersionConflict, "{} was changed meanwhile. Ask for a new preview.", quote(&read.name));
        }
        self.source(read.id.as_ref()).forget(tx, workspace).await
    }
}

row! {
    /// A current version whose document is still text.
    struct Current {
        id: String,
        name: String,
        version: u32,
        document: String,
    }
}

impl Current {
    fn parse<T: DeserializeOwned, Id: FromValue>(self) -> Result<Versioned<T, Id>> {
        let Json(definition) = Json::from_value(Value::Text(Some(self.document)))?;
        Ok(Versioned { id: Id::from_value(self.id.into())?, name: self.name, version: self.version, definition })
    }
}

/// The queries that need no types, and so are compiled once.
#[derive(Clone, Copy)]
struct Kind(&'static str);

impl Kind {
    async fn find(self, db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Current>> {
        let select = sql!(
            workspace,
            "SELECT id, name, version, document FROM definitions
             WHERE workspace_id = $1 AND kind = $2 AND id = $3 AND is_current = 1
             UNION ALL
             SELECT id, name, version, document FROM definitions
             WHERE workspace_id = $1 AND kind = $2 AND name = $3 AND id <> $3 AND is_current = 1",
            self.0,
            reference,
        );
        Ok(db.shared().all::<Current>(select).await?.into_iter().max_by_key(|found| found.id == reference))
    }

    async fn last_version(self, db: &Db, workspace: &WorkspaceId, id: &str) -> Result<u32> {
        // For `MAX`, PostgreSQL would read every version, since it expects only one.
        let select = sql!(
            workspace,
            "SELECT version FROM definitions WHERE workspace_id = $1 AND kind = $2 AND id = $3
             ORDER BY version DESC LIMIT 1",
            self.0,
            id
        );
        Ok(db.first(select).await?.unwrap_or_default())
    }

    async fn add_version(
        self,
        tx: &Tx,
        workspace: &WorkspaceId,
        id: &str,
        name: &str,
        document: String,
    ) -> Result<u32> {
        let last = self.last_version(tx, workspace, id).await?;
        self.retire(tx, workspace, id, last).await?;
        let version = last + 1;
        let insert = sql!(
            workspace,
            "INSERT INTO definitions (workspace_id, kind, id, version, name, is_current, saved_at, document)
             VALUES ($1, $2, $3, $4, $5, 1, $6, $7)",
            self.0,
            id,
            version,
            name,
            Timestamp::now(),
            document,
        );
        tx.execute(insert).await?;
        Ok(version)
    }

    /// Returns false if `version` is not the current one.
    async fn retire(self, tx: &Tx, workspace: &WorkspaceId, id: &str, version: u32) -> Result<bool> {
        let update = sql!(
            workspace,
            "UPDATE definitions SET is_current = 0
             WHERE workspace_id = $1 AND kind = $2 AND id = $3 AND version = $4 AND is_current = 1",
            self.0,
            id,
            version,
        );
        Ok(tx.execute(update).await? == 1)
    }
}
