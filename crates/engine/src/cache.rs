use std::hash::Hash;

use indexmap::IndexMap;
use parking_lot::Mutex;
use synapse_base::Result;

/// Holds at most `CAPACITY` entries, and forgets the oldest first.
pub(crate) struct Cache<K, V, const CAPACITY: usize>(Mutex<IndexMap<K, V>>);

impl<K, V, const CAPACITY: usize> Default for Cache<K, V, CAPACITY> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V, const CAPACITY: usize> Cache<K, V, CAPACITY> {
    fn get(&self, key: &K) -> Option<V>
    where
        V: Clone,
    {
        self.0.lock().get(key).cloned()
    }

    pub(crate) async fn get_or_load(&self, key: K, load: impl Future<Output = Result<V>>) -> Result<V>
    where
        V: Clone,
    {
        if let Some(value) = self.get(&key) {
            return Ok(value);
        }
        load.await.inspect(|value| self.put(key, value.clone()))
    }

    pub(crate) fn take(&self, key: &K) -> Option<V> {
        self.0.lock().shift_remove(key)
    }

    pub(crate) fn put(&self, key: K, value: V) {
        let mut entries = self.0.lock();
        if entries.len() >= CAPACITY {
            entries.shift_remove_index(0);
        }
        entries.insert(key, value);
    }
}
