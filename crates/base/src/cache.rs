//! The one cache in memory. It is bounded by the bytes of its entries, not by their number.

use std::hash::Hash;

use parking_lot::Mutex;
use quick_cache::unsync::{self, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

/// The cache uses this guess only to decide how many evicted keys it remembers.
const TYPICAL_ENTRIES: usize = 1_024;

pub struct Cache<K, V>(Mutex<unsync::Cache<K, Entry<V>, ByBytes>>);

struct Entry<V> {
    value: V,
    bytes: u64,
}

#[derive(Clone)]
struct ByBytes;

impl<K, V> Weighter<K, Entry<V>> for ByBytes {
    fn weight(&self, _: &K, entry: &Entry<V>) -> u64 {
        entry.bytes
    }
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(capacity_bytes: usize) -> Self {
        let options = OptionsBuilder::new()
            .estimated_items_capacity(TYPICAL_ENTRIES)
            .weight_capacity(capacity_bytes as u64)
            // The cache refuses an entry that is larger than its hot part, so that part is all of it.
            .hot_allocation(1.0)
            .build()
            .expect("both capacities are set");
        let entries =
            unsync::Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default());
        Self(Mutex::new(entries))
    }

    pub fn get(&self, key: &K) -> Option<V>
    where
        V: Clone,
    {
        self.0.lock().get(key).map(|entry| entry.value.clone())
    }

    /// Removes the entry and returns it.
    pub fn take(&self, key: &K) -> Option<V> {
        self.0.lock().remove(key).map(|(_, entry)| entry.value)
    }

    /// A value that is larger than the whole cache is kept too, in place of the others. Its user needs it in memory
    /// anyway, and would otherwise build it again for every call.
    pub fn insert(&self, key: K, value: V, bytes: usize) {
        let mut entries = self.0.lock();
        let bytes = (bytes as u64).clamp(1, entries.capacity());
        entries.insert(key, Entry { value, bytes });
    }

    pub fn retain(&self, keep: impl Fn(&K, &V) -> bool) {
        self.0.lock().retain(|key, entry| keep(key, &entry.value));
    }
}

#[cfg(test)]
mod tests {
    use super::Cache;

    fn count(cache: &Cache<u32, ()>) -> usize {
        (0..100).filter(|key| cache.get(key).is_some()).count()
    }

    #[test]
    fn large_entries_leave_room_for_fewer_than_small_ones() {
        for (bytes, expected) in [(10, 100), (250, 4)] {
            let cache = Cache::new(1_000);
            (0..100).for_each(|key| cache.insert(key, (), bytes));
            assert_eq!(count(&cache), expected);
        }
    }

    #[test]
    fn an_entry_that_is_larger_than_the_cache_takes_the_place_of_the_others() {
        let cache = Cache::new(1_000);
        (0..10).for_each(|key| cache.insert(key, (), 100));
        cache.insert(99, (), 5_000);
        assert!(cache.get(&99).is_some());
        assert_eq!(count(&cache), 1);
    }
}
