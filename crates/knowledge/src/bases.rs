//! Bases in the store.

use synapse_base::ids::KnowledgeBaseId;
use synapse_base::limits::{BASE_DESCRIPTION_CHARS, BASES_A_SEARCH};
use synapse_base::words::{list as quoted_list, name_fault, quote, suggest};
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Tx, WorkspaceId, names_around, row, sql};

use crate::content::is_reader_outdated;
use crate::jobs::Payload;

row! {
    #[derive(Debug, Clone)]
    pub struct Base {
        pub id: KnowledgeBaseId,
        pub name: String,
        pub description: String,
        pub is_active: bool,
        /// Each commit that changes what a search finds adds one.
        pub(crate) generation: i64,
        /// This counts deleted documents, so that an index knows when to look for them.
        pub(crate) removals: i64,
        pub passages: u32,
        /// The database has an index of this model's vectors. This is empty if it has none.
        pub(crate) vector_index: String,
    }
}

macro_rules! select_bases {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, description, is_active, generation, removals, passages, vector_index
             FROM knowledge_bases WHERE workspace_id = $1 ",
            $rest
        )
    };
}

/// `reference` is an id, a name, or `Name (kb_…)`, of which the id counts. An id wins over a name.
pub async fn find(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Base>> {
    let bracketed = reference.trim_end().strip_suffix(')').and_then(|start| start.rsplit_once('(')).map(|(_, id)| id);
    let id = bracketed.filter(|id| id.starts_with("kb_")).unwrap_or(reference);
    let found = db.all::<Base>(sql!(workspace, select_bases!("AND (id = $2 OR name = $3)"), id, reference)).await?;
    Ok(found.into_iter().max_by_key(|base| base.id.as_str() == id))
}

pub async fn get(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Base> {
    if let Some(base) = find(db, workspace, reference).await? {
        return Ok(base);
    }
    let names: Vec<String> =
        db.all(sql!(workspace, names_around!("knowledge_bases WHERE workspace_id = $1"), reference)).await?;
    let hint = suggest(reference, names.iter().map(String::as_str));
    refuse!(NotFound => ListBases, "There is no knowledge base {}.{hint}", quote(reference))
}

/// Lists bases in the order of their names.
pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<Base>> {
    db.all(sql!(workspace, select_bases!("AND name > $2 ORDER BY name LIMIT $3"), after, most)).await
}

/// Returns the bases that are named, or every active base if none is named.
pub async fn to_search(db: &Db, workspace: &WorkspaceId, references: &[String]) -> Result<Vec<Base>> {
    if references.len() > BASES_A_SEARCH {
        refuse!(LimitExceeded, "A search takes at most {BASES_A_SEARCH} bases.");
    }
    let mut bases = Vec::new();
    for reference in references {
        let base = get(db, workspace, reference).await?;
        if !base.is_active {
            refuse!(
                WrongStatus => ActivateBase,
                "The knowledge base {} is inactive.",
                quote(&base.name)
            );
        }
        bases.push(base);
    }
    if references.is_empty() {
        bases = db.all(sql!(workspace, select_bases!("AND is_active = 1 ORDER BY name LIMIT 30"))).await?;
    }
    if bases.len() > BASES_A_SEARCH {
        let names = quoted_list(bases.iter().map(|base| &base.name));
        refuse!(
            InvalidArguments,
            "The workspace has more than {BASES_A_SEARCH} bases, so name one in `kb`. Among them: {names}."
        );
    }
    bases.sort_by(|a, b| a.id.cmp(&b.id));
    bases.dedup_by(|a, b| a.id == b.id);
    Ok(bases)
}

impl Base {
    pub fn new(name: String, description: String) -> Self {
        Self {
            id: KnowledgeBaseId::generate(),
            name,
            description,
            is_active: true,
            generation: 0,
            removals: 0,
            passages: 0,
            vector_index: String::new(),
        }
    }

    /// Saves its name, its description and whether it is active. The caller holds the workspace's lock.
    pub async fn save(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        if let Some(fault) = name_fault(&self.name) {
            refuse!(InvalidArguments, "`name` {fault}.");
        }
        if self.description.chars().count() > BASE_DESCRIPTION_CHARS {
            refuse!(
                LimitExceeded,
                "`description` is limited to {BASE_DESCRIPTION_CHARS} characters. Put the rest in a document."
            );
        }
        if let Some(other) = find(tx, workspace, &self.name).await?.filter(|other| other.id != self.id) {
            refuse!(
                NameTaken,
                "The name {} belongs to the base {}. Choose another, or add to that one.",
                quote(&self.name),
                other.id
            );
        }
        let upsert = sql!(
            workspace,
            "INSERT INTO knowledge_bases (workspace_id, id, name, description, is_active, generation, removals,
                                          passages, vector_index, created_at)
             VALUES ($1, $2, $3, $4, $5, 0, 0, 0, '', $6)
             ON CONFLICT (workspace_id, id) DO UPDATE SET name = $3, description = $4, is_active = $5",
            &self.id,
            &self.name,
            &self.description,
            self.is_active,
            Timestamp::now(),
        );
        tx.execute(upsert).await?;
        Ok(())
    }

    /// Returns how many documents it has, and how many of them are pending.
    pub async fn counts(&self, db: &Db, workspace: &WorkspaceId) -> Result<(u32, u32)> {
        let select = sql!(
            workspace,
            "SELECT COALESCE((SELECT documents FROM knowledge_bases WHERE workspace_id = $1 AND id = $2), 0),
                    (SELECT COUNT(*) FROM documents WHERE workspace_id = $1 AND kb_id = $2 AND is_pending = 1)",
            &self.id,
        );
        db.one(select).await
    }

    /// Counts its documents that would be read better today.
    pub async fn count_outdated(&self, db: &Db, workspace: &WorkspaceId) -> Result<u32> {
        // There are few readers, so this jumps from each to the next in the index.
        let select = sql!(
            workspace,
            "WITH RECURSIVE readers (name) AS (
               SELECT (SELECT reader FROM documents WHERE workspace_id = $1 AND kb_id = $2 ORDER BY reader LIMIT 1)
               UNION ALL
               SELECT (SELECT reader FROM documents WHERE workspace_id = $1 AND kb_id = $2 AND reader > readers.name
                       ORDER BY reader LIMIT 1)
               FROM readers WHERE name IS NOT NULL)
             SELECT name FROM readers WHERE name IS NOT NULL",
            &self.id
        );
        let mut outdated = 0;
        for reader in db.all::<String>(select).await? {
            if is_reader_outdated(&reader) {
                let count = sql!(
                    workspace,
                    "SELECT COUNT(*) FROM documents WHERE workspace_id = $1 AND kb_id = $2 AND reader = $3",
                    &self.id,
                    reader
                );
                outdated += db.one::<u32>(count).await?;
            }
        }
        Ok(outdated)
    }

    pub async fn delete(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        tx.execute(sql!(workspace, "DELETE FROM knowledge_bases WHERE workspace_id = $1 AND id = $2", &self.id))
            .await?;
        Payload::SweepBase { base: self.id.clone() }.enqueue(tx, workspace).await
    }
}

/// Takes the base's lock, and returns the generation for what this transaction writes. `None` means that it is gone.
pub(crate) async fn next_generation(tx: &Tx, workspace: &WorkspaceId, id: &KnowledgeBaseId) -> Result<Option<i64>> {
    let update = sql!(
        workspace,
        "UPDATE knowledge_bases SET generation = generation + 1
         WHERE workspace_id = $1 AND id = $2 RETURNING generation",
        id,
    );
    tx.first(update).await
}
