//! The indexes of the bases in use. Each search checks its bases' rows, and reads only what has changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use synapse_base::limits::MIB;
use synapse_base::{Error, Result};
use synapse_search::terms;
use synapse_store::{Store, WorkspaceId, sql};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use crate::Base;
use crate::documents::{self, Document};
use crate::index::Index;

/// Bases that a search is using stay, even if they alone are larger.
const CACHE_BYTES: usize = 1_024 * MIB;
/// After more commits than this a base is read anew, which bounds the vectors that one query fetches.
const CHANGES_TO_CATCH_UP: i64 = 2_000;
const ROWS_A_READ: u32 = 2_000;

struct Cached {
    index: Arc<RwLock<Index>>,
    bytes: usize,
    used: Instant,
}

#[derive(Default)]
pub(crate) struct Indexes(Mutex<HashMap<(WorkspaceId, String), Cached>>);

impl Indexes {
    /// At least as new as `base`, with the vectors of `model`.
    pub(crate) async fn of(
        &self,
        store: &Store,
        workspace: &WorkspaceId,
        base: &Base,
        model: Option<Arc<str>>,
    ) -> Result<OwnedRwLockReadGuard<Index>> {
        let key = (workspace.clone(), base.id.clone());
        let shared = {
            let mut all = self.0.lock();
            let cached = all.entry(key.clone()).or_insert_with(|| Cached {
                index: Arc::default(),
                bytes: 0,
                used: Instant::now(),
            });
            cached.used = Instant::now();
            cached.index.clone()
        };
        let index = shared.clone().read_owned().await;
        if index.generation >= base.generation && index.model == model {
            return Ok(index);
        }
        drop(index);
        let loader = Loader {
            store: store.clone(),
            workspace: workspace.clone(),
            base: base.clone(),
            index: shared.write_owned().await,
        };
        // A task of its own, so that a caller who hangs up leaves no index half loaded.
        let index = tokio::spawn(loader.refresh(model)).await.map_err(Error::internal)??;
        self.account(&key, index.bytes);
        Ok(index)
    }

    fn account(&self, key: &(WorkspaceId, String), bytes: usize) {
        let mut all = self.0.lock();
        all.get_mut(key).into_iter().for_each(|cached| cached.bytes = bytes);
        while all.values().map(|cached| cached.bytes).sum::<usize>() > CACHE_BYTES {
            let others = all.iter().filter(|(_, cached)| Arc::strong_count(&cached.index) == 1);
            let Some(oldest) = others.min_by_key(|(_, cached)| cached.used).map(|(key, _)| key.clone()) else { return };
            all.remove(&oldest);
        }
    }

    pub(crate) fn forget(&self, workspace: &WorkspaceId, base: &str) {
        self.0.lock().remove(&(workspace.clone(), base.into()));
    }
}

struct Loader {
    store: Store,
    workspace: WorkspaceId,
    base: Base,
    index: OwnedRwLockWriteGuard<Index>,
}

impl Loader {
    async fn refresh(mut self, model: Option<Arc<str>>) -> Result<OwnedRwLockReadGuard<Index>> {
        let is_mostly_dead = self.index.slots() > 2 * self.index.live_passages + ROWS_A_READ as usize;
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
        let (known, mut read_up_to) = (self.index.generation, self.index.generation);
        // Until there is no more: a document that is replaced while it is read comes again, whole.
        loop {
            let mut changed =
                documents::changed_since(&self.store, &self.workspace, &self.base.id, read_up_to, ROWS_A_READ).await?;
            let Some(last) = changed.last() else { break };
            read_up_to = last.generation;
            changed.retain(|document| self.index.add_document(document));
            let mut rest = &changed[..];
            while !rest.is_empty() {
                let mut passages = 0;
                let fitting = rest.iter().take_while(|document| {
                    passages += document.passages;
                    passages <= ROWS_A_READ
                });
                let (batch, later) = rest.split_at(fitting.count().max(1));
                self.read_passages(batch).await?;
                rest = later;
            }
        }
        if known > 0 {
            self.read_new_vectors(known).await?;
        }
        if known > 0 && self.index.removals != self.base.removals {
            let select =
                sql!(self.workspace, "SELECT id FROM documents WHERE workspace_id = $1 AND kb_id = $2", &self.base.id);
            let ids: HashSet<String> = self.store.all(select).await?.into_iter().collect();
            self.index.retain(|id| ids.contains(id));
        }
        (self.index.generation, self.index.removals) = (self.base.generation, self.base.removals);
        Ok(())
    }

    /// A few small documents at once, or a large one in parts.
    async fn read_passages(&mut self, documents: &[Document]) -> Result<()> {
        let (first, last) = (&documents[0], &documents[documents.len() - 1]);
        for start in (0..first.passages).step_by(ROWS_A_READ as usize) {
            let select = sql!(
                self.workspace,
                "SELECT p.revision, position, terms, CASE WHEN p.vector_model = $7 THEN vector END FROM documents d
                 CROSS JOIN passages p WHERE d.workspace_id = $1 AND d.kb_id = $2 AND d.generation BETWEEN $3 AND $4
                   AND p.workspace_id = $1 AND p.revision = d.revision AND position >= $5 AND position < $6",
                &self.base.id,
                first.generation,
                last.generation,
                start,
                start + ROWS_A_READ,
                self.index.model.as_deref(),
            );
            for (revision, position, terms, vector) in
                self.store.all::<(String, u32, Vec<u8>, Option<Vec<u8>>)>(select).await?
            {
                let Some(slot) = self.index.slot(&revision, position) else { continue };
                self.index.set_terms(slot, &mut terms::from_bytes(&terms));
                vector.iter().for_each(|vector| self.index.set_vector(slot, vector));
            }
        }
        Ok(())
    }

    async fn read_new_vectors(&mut self, since: i64) -> Result<()> {
        let Some(model) = self.index.model.clone() else { return Ok(()) };
        let select = sql!(
            self.workspace,
            "SELECT revision, position, vector FROM passages WHERE workspace_id = $1 AND kb_id = $2 AND generation > $3 AND vector_model = $4",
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
