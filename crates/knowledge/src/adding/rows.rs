//! The rows of a new revision's passages.

use std::collections::HashMap;

use synapse_base::Result;
use synapse_base::ids::KnowledgeBaseId;
use synapse_base::secret::sha256_hex;
use synapse_documents::Passage;
use synapse_search::terms;
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};

use crate::content::Source;
use crate::documents::Document;
use crate::passages::text_in_context;

pub(super) struct Row {
    position: u32,
    passage: Passage,
    terms: Vec<u8>,
    digest: String,
    /// The same text had this vector in the document's last revision.
    reused: Option<StoredVector>,
}

#[derive(Clone)]
struct StoredVector {
    model: String,
    bytes: Vec<u8>,
}

pub(super) fn of(document: &Document, source: Source, passages: Vec<Passage>) -> Vec<Row> {
    let file_name = document.name.rsplit('/').next().unwrap_or_default();
    let file_stem = match file_name.rsplit_once('.') {
        Some((stem, _)) if source != Source::Record => stem,
        _ => file_name,
    };
    let mut rows = Vec::with_capacity(passages.len());
    for (position, passage) in (0..).zip(passages) {
        let text = text_in_context(document.title(), &passage.location, &passage.text);
        // A file is often asked for by its name, which then leads to its start.
        let words = if position == 0 { &format!("{file_stem}\n{text}") } else { &text };
        let terms = terms::to_bytes(&terms::analyze(words).terms);
        let digest = sha256_hex(&text)[..32].into();
        rows.push(Row { position, passage, terms, digest, reused: None });
    }
    rows
}

/// Gives each row whose text has not changed the vector that it had in `old_revision`.
pub(super) async fn reuse_vectors(
    db: &Db,
    workspace: &WorkspaceId,
    old_revision: &str,
    rows: &mut [Row],
) -> Result<()> {
    let select = sql!(
        workspace,
        "SELECT digest, vector_model, vector FROM passages
         WHERE workspace_id = $1 AND revision = $2 AND vector IS NOT NULL",
        old_revision
    );
    let mut by_digest = HashMap::new();
    for (digest, model, bytes) in db.all::<(String, String, Vec<u8>)>(select).await? {
        by_digest.insert(digest, StoredVector { model, bytes });
    }
    for row in rows {
        row.reused = by_digest.get(&row.digest).cloned();
    }
    Ok(())
}

pub(super) async fn insert(
    tx: &Tx,
    workspace: &WorkspaceId,
    base: &KnowledgeBaseId,
    revision: &str,
    rows: Vec<Row>,
) -> Result<()> {
    for Row { position, passage, terms, digest, reused } in rows {
        let (model, vector) = reused.map(|vector| (vector.model, vector.bytes)).unzip();
        let insert = sql!(
            workspace,
            "INSERT INTO passages (workspace_id, revision, position, kb_id, generation, digest, vector_model, vector,
                                   terms, location, text)
             VALUES ($1, $2, $3, $4, 0, $5, $6, $7, $8, $9, $10)",
            revision,
            position,
            base,
            digest,
            model.unwrap_or_default(),
            vector,
            Some(terms),
            Json(passage.location),
            passage.text,
        );
        tx.execute(insert).await?;
    }
    Ok(())
}
