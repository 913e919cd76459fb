//! Brings an index up to date with its base's rows.

use std::collections::HashSet;
use std::sync::Arc;

use synapse_base::Result;
use synapse_base::ids::DocumentId;
use synapse_search::terms;
use synapse_store::{Store, WorkspaceId, sql};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

use super::base_index::Index;
use crate::Base;
use crate::documents::{self, Document};

/// After more commits than this a base is loaded again, which bounds the vectors that one query fetches.
const CHANGES_TO_CATCH_UP: i64 = 2_000;
const ROWS_PER_READ: u32 = 2_000;

pub(super) struct Loader {
    pub(super) store: Store,
    pub(super) workspace: WorkspaceId,
    pub(super) base: Base,
    pub(super) index: OwnedRwLockWriteGuard<Index>,
}

impl Loader {
    pub(super) async fn refresh(mut self, model: Option<Arc<str>>) -> Result<OwnedRwLockReadGuard<Index>> {
        let is_mostly_dead = self.index.slots() > 2 * self.index.live_passages + ROWS_PER_READ as usize;
        let is_far_behind = self.base.generation - self.index.generation > CHANGES_TO_CATCH_UP;
        if self.index.model != model || is_mostly_dead || is_far_behind {
            *self.index = Index::default();
            self.index.model = model;
        }
        if self.index.generation < self.base.generation
            && let Err(error) = self.catch_up().await
        {
            *self.index = Index::default();
            return Err(error);
        }
        Ok(self.index.downgrade())
    }

    async fn catch_up(&mut self) -> Result<()> {
        let known_generation = self.index.generation;
        self.read_changed_documents(known_generation).await?;
        if known_generation > 0 {
            self.read_new_vectors(known_generation).await?;
            if self.index.removals != self.base.removals {
                self.drop_deleted_documents().await?;
            }
        }
        self.index.generation = self.base.generation;
        self.index.removals = self.base.removals;
        Ok(())
    }

    /// Reads until nothing is left, so a document that is replaced while it is read comes again, whole.
    async fn read_changed_documents(&mut self, mut since: i64) -> Result<()> {
        loop {
            let mut changed =
                documents::changed_since(&self.store, &self.workspace, &self.base.id, since, ROWS_PER_READ).await?;
            let Some(last) = changed.last() else { return Ok(()) };
            since = last.generation;
            changed.retain(|document| self.index.add_document(document));
            let mut unread = &changed[..];
            while !unread.is_empty() {
                let (batch, rest) = unread.split_at(batch_length(unread));
                self.read_passages(batch).await?;
                unread = rest;
            }
        }
    }

    async fn drop_deleted_documents(&mut self) -> Result<()> {
        let select =
            sql!(self.workspace, "SELECT id FROM documents WHERE workspace_id = $1 AND kb_id = $2", &self.base.id);
        let ids: HashSet<DocumentId> = self.store.all(select).await?.into_iter().collect();
        self.index.retain(|id| ids.contains(id));
        Ok(())
    }

    /// Reads a few small documents at once, or a large one in parts.
    async fn read_passages(&mut self, documents: &[Document]) -> Result<()> {
        let first = &documents[0];
        let last = &documents[documents.len() - 1];
        for start in (0..first.passages).step_by(ROWS_PER_READ as usize) {
            let select = sql!(
                self.workspace,
                "SELECT p.revision, position, terms, CASE WHEN p.vector_model = $7 THEN vector END FROM documents d
                 CROSS JOIN passages p WHERE d.workspace_id = $1 AND d.kb_id = $2 AND d.generation BETWEEN $3 AND $4
                   AND p.workspace_id = $1 AND p.revision = d.revision AND position >= $5 AND position < $6",
                &self.base.id,
                first.generation,
                last.generation,
                start,
                start + ROWS_PER_READ,
                self.index.model.as_deref(),
            );
            for (revision, position, terms, vector) in
                self.store.all::<(String, u32, Vec<u8>, Option<Vec<u8>>)>(select).await?
            {
                let Some(slot) = self.index.slot(&revision, position) else { continue };
                self.index.set_terms(slot, &mut terms::from_bytes(&terms));
                if let Some(vector) = vector {
                    self.index.set_vector(slot, &vector);
                }
            }
        }
        Ok(())
    }

    async fn read_new_vectors(&mut self, since: i64) -> Result<()> {
        let Some(model) = self.index.model.clone() else { return Ok(()) };
        let select = sql!(
            self.workspace,
            "SELECT revision, position, vector FROM passages
             WHERE workspace_id = $1 AND kb_id = $2 AND generation > $3 AND vector_model = $4",
            &self.base.id,
            since,
            &*model,
        );
        for (revision, position, vector) in self.store.all::<(String, u32, Vec<u8>)>(select).await? {
            if let Some(slot) = self.index.slot(&revision, position).filter(|slot| self.index.vector(*slot).is_none()) {
                self.index.set_vector(slot, &vector);
            }
        }
        Ok(())
    }
}

/// Returns how many of the first documents fit in one read. A larger document makes a batch by itself.
fn batch_length(documents: &[Document]) -> usize {
    let mut passages = 0;
    for (at, document) in documents.iter().enumerate() {
        passages += document.passages;
        if passages > ROWS_PER_READ {
            return at.max(1);
        }
    }
    documents.len()
}
