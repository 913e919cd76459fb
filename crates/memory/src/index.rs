//! A scope's memories in RAM, so that they can be ranked whole.
//!
//! Each read checks the scope's row. After an addition only the new rows are fetched; after a removal, all of them.
//! So nothing stale is served. Apart from that, an erase drops the scope on every node, so that its text is not kept.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use parking_lot::Mutex;
use synapse_base::limits::MIB;
use synapse_base::{Error, Result};
use synapse_search::Vector;
use synapse_search::terms::{self, Term};
use synapse_store::{Db, FromRow, Listener, Store, Value, WorkspaceId, sql};

use crate::record::{RECORD_COLUMNS, select_records};
use crate::{Level, Record, Scope};

const CACHE_BYTES: usize = 128 * MIB;

/// Woken with each [`erase_topic`].
pub(crate) const ANY_ERASE: &str = "erased";

/// For a scope's key or a workspace's id.
pub(crate) fn erase_topic(owner: &str) -> String {
    format!("erased {owner}")
}

static TIME_TERMS: LazyLock<Vec<Term>> = LazyLock::new(|| {
    let words = "yesterday today tonight tomorrow ago last next recently weekend week month year since \
                 monday tuesday wednesday thursday friday saturday sunday";
    terms::analyze(words).terms
});

pub(crate) struct Entry {
    pub(crate) record: Record,
    pub(crate) terms: Box<[Term]>,
    pub(crate) vector: Option<Vector>,
    pub(crate) vector_model: String,
    pub(crate) is_english: Option<bool>,
    pub(crate) asks: bool,
    pub(crate) only_asks: bool,
    pub(crate) tells_when: bool,
    pub(crate) is_about_the_speaker: bool,
}

impl FromRow for Entry {
    fn from_row(mut row: Vec<Value>) -> Result<Self> {
        let (is_english, terms, vector_model, vector) =
            <(Option<bool>, Vec<u8>, String, Option<Vec<u8>>)>::from_row(row.split_off(RECORD_COLUMNS))?;
        let (record, terms) = (Record::from_row(row)?, terms::from_bytes(&terms));
        Ok(Self {
            asks: record.content.contains('?') || record.content.contains('？'),
            only_asks: record.content.ends_with(['?', '？']),
            tells_when: terms.iter().any(|term| TIME_TERMS.contains(term)),
            is_about_the_speaker: record.source_id.is_some()
                || record.content.split([' ', '\'', '’']).any(is_first_person),
            vector: vector.map(|bytes| Vector::from_bytes(&bytes)),
            record,
            terms,
            vector_model,
            is_english,
        })
    }
}

fn is_first_person(word: &str) -> bool {
    word.len() <= 3 && ["i", "my", "me", "we", "our"].iter().any(|pronoun| word.eq_ignore_ascii_case(pronoun))
}

impl Entry {
    fn bytes(&self) -> usize {
        let metadata =
            self.record.metadata.as_ref().map_or(0, |metadata| 4 * synapse_base::json::byte_size(&metadata.0));
        2 * size_of::<Self>()
            + self.record.content.len()
            + 4 * self.terms.len()
            + self.vector.as_ref().map_or(0, Vector::dimensions)
            + metadata
    }
}

/// An entry's place among the others.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub(crate) before: Option<usize>,
    pub(crate) after: Option<usize>,
    /// The first entry of its conversation.
    pub(crate) thread: usize,
}

pub(crate) struct Index {
    pub(crate) level: Level,
    /// Oldest first.
    pub(crate) entries: Vec<Arc<Entry>>,
    pub(crate) places: Vec<Place>,
    pub(crate) speakers: HashSet<String>,
    /// Decides for texts that are too bare to tell.
    pub(crate) is_mostly_english: bool,
    epoch: String,
    generation: i64,
    bytes: usize,
}

impl Index {
    fn new(level: Level, epoch: String, generation: i64, kept: &[Arc<Entry>], mut changed: Vec<Entry>) -> Self {
        let mut entries = kept.to_vec();
        changed.sort_unstable_by(|a, b| a.record.id.cmp(&b.record.id));
        for entry in changed {
            let is_newest = entries.last().is_none_or(|last| last.record.id < entry.record.id);
            match if is_newest {
                Err(entries.len())
            } else {
                entries.binary_search_by(|other| other.record.id.cmp(&entry.record.id))
            } {
                Ok(at) => entries[at] = entry.into(),
                Err(at) => entries.insert(at, entry.into()),
            }
        }

        let (mut places, mut last_of_thread) = (Vec::<Place>::with_capacity(entries.len()), HashMap::new());
        let mut speakers = HashSet::new();
        for (at, record) in entries.iter().map(|entry| &entry.record).enumerate() {
            let before = if record.thread.is_empty() { None } else { last_of_thread.insert(&record.thread, at) };
            let thread = before.map_or(at, |before| places[before].thread);
            before.into_iter().for_each(|before| places[before].after = Some(at));
            places.push(Place { before, after: None, thread });
            if !record.speaker.is_empty() && !speakers.contains(&record.speaker) {
                speakers.insert(record.speaker.clone());
            }
        }
        let bytes = size_of::<Self>() + entries.iter().map(|entry| entry.bytes()).sum::<usize>();
        let in_language = |is_english| entries.iter().filter(|entry| entry.is_english == Some(is_english)).count();
        let is_mostly_english = in_language(true) >= 10 * in_language(false);
        Self { level, entries, places, speakers, is_mostly_english, epoch, generation, bytes }
    }
}

pub(crate) struct Indexes {
    store: Store,
    cached: Mutex<Cached>,
}

#[derive(Default)]
struct Cached {
    indexes: HashMap<(WorkspaceId, String), Kept>,
    bytes: usize,
}

#[derive(Clone)]
struct Kept {
    index: Arc<Index>,
    used: Instant,
    /// They hear of each erase in the scope, or of its workspace, since its first rows were read.
    erases: Arc<[Listener; 2]>,
}

impl Kept {
    fn may_hold_erased_text(&self) -> bool {
        self.erases.iter().any(Listener::was_woken)
    }
}

impl Indexes {
    pub(crate) fn start(store: Store) -> Arc<Self> {
        let mut erases = store.listen(ANY_ERASE);
        let indexes = Arc::new(Self { store, cached: Mutex::default() });
        let weak = Arc::downgrade(&indexes);
        tokio::spawn(async move {
            loop {
                erases.woken().await;
                let Some(indexes) = weak.upgrade() else { return };
                indexes.cached.lock().drop_erased();
            }
        });
        indexes
    }

    /// Those of up to three `scopes` that hold anything, as they are now.
    pub(crate) async fn of(&self, db: &Db, scopes: &[Scope]) -> Result<Vec<Arc<Index>>> {
        let key = |at: usize| scopes.get(at).map_or("", |scope| &scope.key);
        let select = sql!(
            scopes[0].workspace,
            "SELECT scope, epoch, generation FROM memory_scopes WHERE workspace_id = $1 AND scope IN ($2, $3, $4)",
            key(0),
            key(1),
            key(2),
        );
        let current: Vec<(String, String, i64)> = db.all(select).await?;
        let mut indexes = Vec::new();
        for scope in scopes {
            if let Some((_, epoch, generation)) = current.iter().find(|(key, ..)| *key == scope.key) {
                indexes.push(self.refreshed(db, scope, epoch.clone(), *generation).await?);
            }
        }
        Ok(indexes)
    }

    async fn refreshed(&self, db: &Db, scope: &Scope, epoch: String, generation: i64) -> Result<Arc<Index>> {
        let key = (scope.workspace.clone(), scope.key.clone());
        let mut kept = None;
        if let Some(found) = self.cached.lock().indexes.get_mut(&key).filter(|found| found.index.epoch == epoch) {
            found.used = Instant::now();
            kept = Some(found.clone());
        }
        let cached = kept.as_ref().map(|kept| kept.index.clone());
        let known = cached.as_ref().map_or(0, |index| index.generation);
        if let Some(index) = cached.clone().filter(|_| known >= generation) {
            return Ok(index);
        }
        let listen = |owner: &str| self.store.listen(&erase_topic(owner));
        let erases = kept
            .map_or_else(|| Arc::new([listen(&scope.key), listen(&scope.workspace.to_string())]), |kept| kept.erases);
        let select = sql!(
            scope.workspace,
            select_records!(
                ", is_english, terms, vector_model, vector FROM memories WHERE workspace_id = $1 AND scope = $2 AND generation > $3"
            ),
            &scope.key,
            known,
        );
        let (changed, level) = (db.all::<Vec<Value>>(select).await?, scope.level);
        let build = move || {
            let changed = changed.into_iter().map(Entry::from_row).collect::<Result<_>>()?;
            Ok(Arc::new(Index::new(
                level,
                epoch,
                generation,
                cached.as_ref().map_or(&[], |index| &index.entries),
                changed,
            )))
        };
        let index: Arc<Index> = tokio::task::spawn_blocking(build).await.map_err(Error::internal)??;
        self.cached.lock().put(key, Kept { index: index.clone(), used: Instant::now(), erases });
        Ok(index)
    }
}

impl Cached {
    fn drop_erased(&mut self) {
        self.indexes.retain(|_, kept| !kept.may_hold_erased_text());
        self.bytes = self.indexes.values().map(|kept| kept.index.bytes).sum();
    }

    fn put(&mut self, key: (WorkspaceId, String), kept: Kept) {
        if kept.may_hold_erased_text() {
            return;
        }
        self.bytes += kept.index.bytes;
        self.bytes -= self.indexes.insert(key, kept).map_or(0, |old| old.index.bytes);
        if self.bytes <= CACHE_BYTES {
            return;
        }
        // A quarter goes at once, so that the sorting is rare. The newest stays even if it alone is too large.
        let mut by_use: Vec<_> = self.indexes.iter().map(|(key, kept)| (kept.used, key.clone())).collect();
        by_use.sort_unstable_by_key(|(used, _)| *used);
        by_use.pop();
        for (_, key) in by_use {
            if self.bytes > CACHE_BYTES / 4 * 3 {
                self.bytes -= self.indexes.remove(&key).map_or(0, |kept| kept.index.bytes);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use synapse_store::Location;

    use super::*;
    use crate::erase;

    /// No call shows what a cache holds. Wake-ups reach another node's in the same way.
    #[tokio::test]
    async fn an_erase_drops_its_scope_from_the_cache_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Location::Sqlite(folder.path().join("test.db"))).await.unwrap();
        let workspace = WorkspaceId::generate();
        let indexes = Indexes::start(store.clone());
        let [ana, ben] =
            ["ana", "ben"].map(|user| Scope::new(workspace.clone(), Level::User, String::new(), user.into()));
        for scope in [&ana, &ben] {
            indexes.refreshed(&store, scope, "epoch".into(), 1).await.unwrap();
        }

        for (owner, left) in [(ana.key, vec![ben.key]), (workspace.to_string(), vec![])] {
            let cached = || indexes.cached.lock().indexes.keys().map(|(_, key)| key.clone()).collect::<Vec<_>>();
            let before = cached();
            let announce = |tx| async move {
                erase::announce(&tx, &owner);
                Ok(())
            };
            store.write(announce).await.unwrap();
            let changed = async {
                while cached() == before {
                    tokio::task::yield_now().await;
                }
            };
            tokio::time::timeout(std::time::Duration::from_secs(60), changed).await.unwrap();
            assert_eq!(cached(), left);
        }
    }
}
