//! Reading memories: by query, by age, or by id.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::civil::Date;
use synapse_base::words::{prefix, quote};
use synapse_base::{Error, Result, refuse};
use synapse_search::{Availability, Priority};

use crate::index::{Entry, Index};
use crate::rank::{Question, Scored, rank};
use crate::text::dates::Moment;
use crate::{FixedIds, Kind, Level, Memory, Record, Scope};

/// Meaning alone offers a memory for forgetting only from here, and only to a person who will look at it.
const SURE_CLOSENESS: f32 = 0.5;
/// Only the start of a longer query would reach the embedding model anyway.
const QUERY_CHARS: usize = 2_000;
const MOST_TO_FORGET: usize = 100;

#[derive(Clone)]
pub struct Search {
    /// With none, the newest memories.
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

impl Record {
    /// What is no longer true is not listed among facts.
    pub fn shown_kind(&self) -> Kind {
        if self.superseded_on.is_some() { Kind::Episode } else { self.kind }
    }
}

#[derive(Default)]
pub struct Recall {
    /// Best first.
    pub memories: Vec<Recalled>,
    /// Why meaning played no part, or not for every memory.
    pub warning: Option<String>,
}

pub struct Recalled {
    pub record: Record,
    pub level: Level,
}

impl Memory {
    pub async fn recall(&self, scope: &Scope, search: Search) -> Result<Recall> {
        let _timer = synapse_telemetry::metrics::RECALL_SECONDS.start_timer();
        let indexes = self.indexes.of(&self.store, &scope.readable()).await?;
        if search.queries.is_empty() {
            return Ok(Recall { memories: newest(&indexes, &search), warning: None });
        }
        let (mut lists, mut warning) = (Vec::new(), None);
        for query in &search.queries {
            let wanted = search.clone();
            let keep = move |entry: &Entry, is_relevant| is_relevant && wanted.wants(&entry.record);
            let (found, problem) =
                self.search(&indexes, query, search.today, search.most_a_query.min(search.most), keep).await?;
            warning = warning.or(problem);
            lists.push(found);
        }
        // Each query's best, then each one's second best: scores of different queries are not on one scale.
        let in_turn = (0..search.most).flat_map(|place| lists.iter().filter_map(move |list| list.get(place)));
        let mut seen = HashSet::new();
        let unique = in_turn.filter(|scored| seen.insert(&scored.entry.record.id)).take(search.most);
        Ok(Recall { memories: unique.map(|scored| recalled(&scored.entry, scored.level)).collect(), warning })
    }

    /// The scope's own memories that hold the most of `description`'s words, if that is enough to be sure.
    /// Two addresses are close in meaning, so meaning counts only where no words do, and `is_reviewed`.
    pub async fn matching(&self, scope: &Scope, description: &str, is_reviewed: bool) -> Result<Recall> {
        let indexes = self.indexes.of(&self.store, &scope.owned()).await?;
        let (found, warning) =
            self.search(&indexes, description, Moment::now().day, MOST_TO_FORGET, |_, is_relevant| is_relevant).await?;
        let holds_enough =
            |scored: &&Scored| scored.coverage >= 0.6 || (scored.coverage >= 0.5 && scored.found.count_ones() > 1);
        let best = found.iter().filter(holds_enough).map(|scored| scored.coverage).reduce(f32::max);
        let is_sure = |scored: &&Scored| {
            best.map_or(is_reviewed && scored.closeness > Some(SURE_CLOSENESS), |best| scored.coverage >= best)
        };
        let memories: Vec<_> =
            found.iter().filter(is_sure).map(|scored| recalled(&scored.entry, scored.level)).collect();
        let too_many = (memories.len() == MOST_TO_FORGET)
            .then(|| format!("Only the best {MOST_TO_FORGET} matches are taken at once."));
        Ok(Recall { memories, warning: too_many.or(warning) })
    }

    /// Those of `ids` that `scope` can still read.
    pub async fn recall_by_id(&self, scope: &Scope, ids: &[String], search: &Search) -> Result<Vec<Recalled>> {
        let indexes = self.indexes.of(&self.store, &scope.readable()).await?;
        let find = |id: &String| {
            indexes.iter().find_map(|index| {
                let at = index.entries.binary_search_by(|entry| entry.record.id.cmp(id)).ok()?;
                Some(recalled(&index.entries[at], index.level))
            })
        };
        Ok(ids.iter().filter_map(find).filter(|memory| search.wants(&memory.record)).take(search.most).collect())
    }

    /// Refuses an id that is not the scope's own.
    pub async fn own_by_id(&self, scope: &Scope, ids: &[String]) -> Result<Vec<Recalled>> {
        let mut own = Vec::new();
        for id in ids {
            let (of, record) = Record::get(&self.store, &scope.workspace, &FixedIds::default(), id).await?;
            if !scope.owned().contains(&of) {
                refuse!(
                    NotFound,
                    "The memory {} is not under these ids. Send the ids of the person whose it is.",
                    quote(id)
                );
            }
            own.push(Recalled { record, level: of.level });
        }
        Ok(own)
    }

    pub(crate) async fn search(
        &self,
        indexes: &[Arc<Index>],
        query: &str,
        today: Date,
        most: usize,
        keep: impl Fn(&Entry, bool) -> bool + Send + 'static,
    ) -> Result<(Vec<Scored>, Option<String>)> {
        if indexes.iter().all(|index| index.entries.is_empty()) {
            return Ok(Default::default());
        }
        let (question, indexes) = (Question::new(prefix(query, QUERY_CHARS), indexes, today), indexes.to_vec());
        let embedding = self.embedder.embed(question.topic.clone(), Priority::Query).await;
        let work = move || {
            let warning = match &embedding {
                Err(Availability::Off(cause)) => Some(format!("Searched by words alone: {cause}.")),
                Err(_) => Some("Searched by words alone: the embedding model is still loading.".into()),
                Ok(embedding) => {
                    let entries = indexes.iter().flat_map(|index| &index.entries);
                    let waiting = entries.filter(|entry| *embedding.model != entry.vector_model).count();
                    (waiting > 0).then(|| {
                        format!("Memories that are still being indexed ({waiting}) were searched by words alone.")
                    })
                }
            };
            (rank(&indexes, &question, embedding.as_ref().ok(), most, keep), warning)
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::internal)
    }
}

fn recalled(entry: &Entry, level: Level) -> Recalled {
    Recalled { record: entry.record.clone(), level }
}

fn newest(indexes: &[Arc<Index>], search: &Search) -> Vec<Recalled> {
    let all = indexes.iter().flat_map(|index| index.entries.iter().map(|entry| (entry, index.level)));
    let mut current: Vec<_> = all.filter(|(entry, _)| search.wants(&entry.record)).collect();
    current.sort_by(|(a, ..), (b, ..)| (b.record.said_at, &b.record.id).cmp(&(a.record.said_at, &a.record.id)));
    current.into_iter().take(search.most).map(|(entry, level)| recalled(entry, level)).collect()
}
