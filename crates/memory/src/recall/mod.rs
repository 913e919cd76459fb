//! Reading memories: by query, by age, or by id.

pub(crate) mod cache;
mod candidates;
pub(crate) mod entry;
mod index;
mod meaning;
mod query;
mod rank;
mod relevance;
mod score;
mod speakers;

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::{BoxFuture, try_join_all};
use jiff::civil::Date;
use synapse_base::limits::{FORGOTTEN_MEMORIES, QUERY_CHARS};
use synapse_base::words::{prefix, quote};
use synapse_base::{Result, refuse};
use synapse_search::{Availability, Embedding, Priority};
use synapse_tasks::run_blocking;

use self::entry::Entry;
use self::index::Index;
use self::query::Query;
pub(crate) use self::rank::Wanted;
use self::rank::{Scored, rank};
use crate::ids::MemoryId;
use crate::text::dates::Moment;
use crate::{FixedIds, Kind, Level, Memory, ProfileItem, Record, Scope};

/// Meaning alone offers a memory for forgetting only from here, and only to a person who will look at it.
const SURE_CLOSENESS: f32 = 0.5;

#[derive(Clone)]
pub struct Search {
    /// With no query, a search returns the newest memories.
    pub queries: Vec<String>,
    pub most: usize,
    pub most_a_query: usize,
    pub kinds: Vec<Kind>,
    pub today: Date,
}

impl Search {
    pub fn new(queries: Vec<String>, most: usize) -> Self {
        Self {
            queries,
            most,
            most_a_query: most,
            kinds: vec![Kind::Episode, Kind::Fact, Kind::Preference, Kind::TemporalEvent],
            today: Moment::now().day,
        }
    }

    fn wants(&self, record: &Record) -> bool {
        self.kinds.contains(&record.shown_kind())
    }
}

#[derive(Default)]
pub struct Recall {
    /// The best comes first.
    pub memories: Vec<Recalled>,
    /// This is the same whatever the query. Only a user has one.
    pub profile: Vec<ProfileItem>,
    /// This says why meaning played no part, or not for every memory.
    pub warning: Option<String>,
}

pub struct Recalled {
    pub record: Record,
    pub level: Level,
}

impl Memory {
    pub fn recall<'a>(&'a self, scope: &'a Scope, search: Search) -> BoxFuture<'a, Result<Recall>> {
        Box::pin(async move {
            let _timer = synapse_telemetry::metrics::RECALL_SECONDS.start_timer();
            let indexes = self.indexes.of(&self.store, &scope.readable()).await?;
            let profile = profile_in(&indexes, scope);
            if search.queries.is_empty() {
                return Ok(Recall { memories: newest(&indexes, &search), profile, warning: None });
            }
            let mut lists = Vec::new();
            let mut warning = None;
            let most = search.most_a_query.min(search.most);
            for query in &search.queries {
                let wanted = Wanted::RelevantOfKinds(search.kinds.clone());
                let ranking = self.search(&indexes, query, search.today, most, wanted).await?;
                warning = warning.or(ranking.warning);
                lists.push(ranking.best);
            }
            // Each query's best comes first, then each one's second best, as their scores are not on one scale.
            let interleaved = (0..search.most).flat_map(|place| lists.iter().filter_map(move |list| list.get(place)));
            let mut seen = HashSet::new();
            let unique = interleaved.filter(|scored| seen.insert(&scored.entry.record.id)).take(search.most);
            Ok(Recall {
                memories: unique.map(|scored| recalled(&scored.entry, scored.level)).collect(),
                profile,
                warning,
            })
        })
    }

    pub async fn profile(&self, scope: &Scope) -> Result<Vec<ProfileItem>> {
        Ok(profile_in(&self.indexes.of(&self.store, std::slice::from_ref(scope)).await?, scope))
    }

    /// Returns the scope's own memories that hold the most of `description`'s words, if that is enough to be sure.
    /// Two addresses are close in meaning, so meaning counts only where no words do, and `is_reviewed`.
    pub async fn matching(&self, scope: &Scope, description: &str, is_reviewed: bool) -> Result<Recall> {
        let indexes = self.indexes.of(&self.store, &scope.owned()).await?;
        let Ranking { best: found, warning } =
            self.search(&indexes, description, Moment::now().day, FORGOTTEN_MEMORIES, Wanted::Relevant).await?;
        let holds_enough =
            |scored: &&Scored| scored.coverage >= 0.6 || (scored.coverage >= 0.5 && scored.found.count_ones() > 1);
        let best = found.iter().filter(holds_enough).map(|scored| scored.coverage).reduce(f32::max);
        let is_sure = |scored: &&Scored| {
            best.map_or(is_reviewed && scored.closeness > Some(SURE_CLOSENESS), |best| scored.coverage >= best)
        };
        let memories: Vec<_> =
            found.iter().filter(is_sure).map(|scored| recalled(&scored.entry, scored.level)).collect();
        let too_many = (memories.len() == FORGOTTEN_MEMORIES)
            .then(|| format!("Only the best {FORGOTTEN_MEMORIES} matches are taken at once."));
        Ok(Recall { memories, profile: Vec::new(), warning: too_many.or(warning) })
    }

    /// Returns those of `ids` that `scope` can still read.
    pub async fn recall_by_id(&self, scope: &Scope, ids: &[MemoryId], search: &Search) -> Result<Recall> {
        let indexes = self.indexes.of(&self.store, &scope.readable()).await?;
        let find = |id: &MemoryId| {
            indexes.iter().find_map(|index| {
                let at = index.entries.binary_search_by(|entry| entry.record.id.cmp(id)).ok()?;
                Some(recalled(&index.entries[at], index.level))
            })
        };
        let wanted = ids.iter().filter_map(find).filter(|memory| search.wants(&memory.record));
        Ok(Recall { memories: wanted.take(search.most).collect(), profile: profile_in(&indexes, scope), warning: None })
    }

    /// Refuses an id that is not the scope's own.
    pub async fn own_by_id(&self, scope: &Scope, ids: &[MemoryId]) -> Result<Vec<Recalled>> {
        let mut own = Vec::new();
        for id in ids {
            let (owner, record) = Record::get(&self.store, &scope.workspace, &FixedIds::default(), id).await?;
            if !scope.owned().contains(&owner) {
                refuse!(
                    NotFound,
                    "The memory {} is not under these ids. Send the ids of the person whose it is.",
                    quote(id)
                );
            }
            own.push(Recalled { record, level: owner.level });
        }
        Ok(own)
    }

    pub(crate) async fn search(
        &self,
        indexes: &[Arc<Index>],
        text: &str,
        today: Date,
        most: usize,
        wanted: Wanted,
    ) -> Result<Ranking> {
        if indexes.iter().all(|index| index.entries.is_empty()) {
            return Ok(Ranking { best: Vec::new(), warning: None });
        }
        let query = Query::new(prefix(text, QUERY_CHARS), indexes, today);
        let embed = |phrasing: &String| self.embedder.embed(phrasing.clone(), Priority::Query);
        let embedding = try_join_all(query.phrasings.iter().map(embed)).await.map(Embedding::mean);
        let indexes = indexes.to_vec();
        let work = move || Ranking {
            best: rank(&indexes, &query, embedding.as_ref().ok(), most, &wanted),
            warning: warning_about_meaning(&indexes, &embedding),
        };
        run_blocking(work).await
    }
}

pub(crate) struct Ranking {
    pub(crate) best: Vec<Scored>,
    warning: Option<String>,
}

fn warning_about_meaning(indexes: &[Arc<Index>], embedding: &Result<Embedding, Availability>) -> Option<String> {
    let model = match embedding {
        Ok(embedding) => &*embedding.model,
        Err(Availability::Off(cause)) => return Some(format!("Searched by words alone: {cause}.")),
        Err(_) => return Some("Searched by words alone: the embedding model is still loading.".into()),
    };
    let entries = indexes.iter().flat_map(|index| &index.entries);
    let waiting = entries.filter(|entry| entry.vector_model != model).count();
    (waiting > 0).then(|| format!("Memories that are still being indexed ({waiting}) were searched by words alone."))
}

/// What is shared may have been said by anyone, so it is no part of a profile.
fn profile_in(indexes: &[Arc<Index>], scope: &Scope) -> Vec<ProfileItem> {
    let own = indexes.iter().find(|index| index.level == Level::User);
    own.map(|index| index.profile(&scope.user_id).to_vec()).unwrap_or_default()
}

fn recalled(entry: &Entry, level: Level) -> Recalled {
    Recalled { record: entry.record.clone(), level }
}

fn newest(indexes: &[Arc<Index>], search: &Search) -> Vec<Recalled> {
    let all = indexes.iter().flat_map(|index| index.entries.iter().map(|entry| (entry, index.level)));
    let mut wanted: Vec<_> = all.filter(|(entry, _)| search.wants(&entry.record)).collect();
    wanted.sort_by(|(a, _), (b, _)| (b.record.said_at, &b.record.id).cmp(&(a.record.said_at, &a.record.id)));
    wanted.into_iter().take(search.most).map(|(entry, level)| recalled(entry, level)).collect()
}
