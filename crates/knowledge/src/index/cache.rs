//! Keeps the indexes of the bases in use. Each search checks its bases' rows, and reads only what has changed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use synapse_base::ids::KnowledgeBaseId;
use synapse_base::limits::MIB;
use synapse_base::{Cache, Result};
use synapse_store::{Store, WorkspaceId};
use synapse_tasks::run_to_end;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::base_index::Index;
use super::loader::Loader;
use crate::Base;

const CACHE_BYTES: usize = 1_024 * MIB;

/// A base is known by its workspace and its id.
type Key = (WorkspaceId, KnowledgeBaseId);
pub(crate) type IndexGuard = OwnedRwLockReadGuard<Index>;

pub(crate) struct Indexes {
    /// This keeps indexes alive between searches.
    cache: Cache<Key, Arc<RwLock<Index>>>,
    /// This finds every index that is alive, also one that is still loading or that only a search holds. So a base is
    /// loaded once, however many searches ask for it.
    alive: Mutex<HashMap<Key, Weak<RwLock<Index>>>>,
}

impl Default for Indexes {
    fn default() -> Self {
        Self { cache: Cache::new(CACHE_BYTES), alive: Mutex::default() }
    }
}

impl Indexes {
    /// Returns an index for each base, at least as new as the base's row. It has the vectors of `model`, unless the
    /// database searches those.
    pub(crate) async fn of(
        self: &Arc<Self>,
        store: &Store,
        workspace: &WorkspaceId,
        bases: &[Base],
        model: Option<Arc<str>>,
    ) -> Result<Vec<IndexGuard>> {
        let mut indexes = Vec::new();
        for base in bases {
            let model = model.clone().filter(|model| **model != base.vector_index);
            indexes.push(self.refreshed(store, workspace, base, model).await?);
        }
        // The bases of one search all stay, even if together they are larger than the cache. Otherwise each would push
        // out another, and every search would load them again. So each then weighs only its share of the cache.
        let total_bytes: usize = indexes.iter().map(|index| index.bytes).sum();
        if total_bytes > CACHE_BYTES {
            for (base, index) in bases.iter().zip(&indexes) {
                let share = index.bytes as u128 * CACHE_BYTES as u128 / total_bytes as u128;
                self.keep((workspace.clone(), base.id.clone()), index, share as usize);
            }
        }
        Ok(indexes)
    }

    async fn refreshed(
        self: &Arc<Self>,
        store: &Store,
        workspace: &WorkspaceId,
        base: &Base,
        model: Option<Arc<str>>,
    ) -> Result<IndexGuard> {
        let key = (workspace.clone(), base.id.clone());
        let shared = self.find_or_create(&key);
        let index = shared.clone().read_owned().await;
        if index.generation >= base.generation && index.model == model {
            return Ok(index);
        }
        drop(index);

        let index = shared.write_owned().await;
        let loader = Loader { store: store.clone(), workspace: workspace.clone(), base: base.clone(), index };
        let indexes = self.clone();
        // The load goes on if the caller hangs up, so that no index is left half loaded.
        let load = async move {
            let index = loader.refresh(model).await?;
            indexes.keep(key, &index, index.bytes);
            Ok(index)
        };
        run_to_end(load).await?
    }

    fn find_or_create(&self, key: &Key) -> Arc<RwLock<Index>> {
        if let Some(index) = self.cache.get(key) {
            return index;
        }
        let mut alive = self.alive.lock();
        if let Some(index) = alive.get(key).and_then(Weak::upgrade) {
            return index;
        }
        alive.retain(|_, index| index.strong_count() > 0);
        let index = Arc::default();
        alive.insert(key.clone(), Arc::downgrade(&index));
        index
    }

    /// Puts the index in the cache, unless its base was deleted while it was loading.
    fn keep(&self, key: Key, index: &IndexGuard, bytes: usize) {
        let shared = IndexGuard::rwlock(index);
        let alive = self.alive.lock();
        if alive.get(&key).is_some_and(|known| known.as_ptr() == Arc::as_ptr(shared)) {
            self.cache.insert(key, shared.clone(), bytes);
        }
    }

    pub(crate) fn forget(&self, workspace: &WorkspaceId, base: &KnowledgeBaseId) {
        let key = (workspace.clone(), base.clone());
        self.alive.lock().remove(&key);
        self.cache.take(&key);
    }
}
