//! A search, from its query to the passages' text.

mod codes;
mod hit;
mod languages;
mod pgvector;
mod rerank;
mod stored;

use futures::future::BoxFuture;
use synapse_base::ids::new_id;
use synapse_base::limits::QUERY_CHARS;
use synapse_base::{Result, refuse};
use synapse_search::terms::analyze_query;
use synapse_search::{Availability, Priority};
use synapse_store::WorkspaceId;
use synapse_tasks::run_blocking;

pub use self::hit::{Citation, Hit};
use self::stored::StoredPassages;
use crate::rank::{Basis, EXAMPLES, LEADERS, Naming, Ranker, Word};
use crate::{Base, Filter, Knowledge, bases};

/// A search starts over if a document that it found was replaced under it.
const TRIES: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Hybrid,
    Lexical,
    Vector,
}

#[derive(Default)]
pub struct Search {
    pub query: String,
    /// If this is empty, every active base is searched.
    pub bases: Vec<String>,
    pub filter: Option<Filter>,
    pub most: u32,
    pub mode: Mode,
    /// This many passages on each side of a hit are added to its text.
    pub neighbors: u32,
    /// The best passages are ranked again, sentence by sentence.
    pub rerank: bool,
}

pub struct Found {
    pub query_id: String,
    pub hits: Vec<Hit>,
    /// This says why meaning played no part, or not for every passage.
    pub warning: Option<String>,
}

struct Ranking {
    ranker: Ranker,
    warning: Option<String>,
}

/// Does a long step of the ranking on a thread where it holds up no other task.
async fn compute(mut ranker: Ranker, work: impl FnOnce(&mut Ranker) + Send + 'static) -> Result<Ranker> {
    let work = move || {
        work(&mut ranker);
        ranker
    };
    run_blocking(work).await
}

impl Knowledge {
    pub fn search<'a>(&'a self, workspace: &'a WorkspaceId, search: &'a Search) -> BoxFuture<'a, Result<Found>> {
        Box::pin(async move {
            if search.query.trim().is_empty() || search.query.chars().count() > QUERY_CHARS {
                refuse!(InvalidArguments, "`query` takes 1 to {QUERY_CHARS} characters. Say what to look for.");
            }
            let _timer = synapse_telemetry::metrics::SEARCH_SECONDS.start_timer();
            let mut tries = 0;
            loop {
                tries += 1;
                let bases = bases::to_search(&self.store, workspace, &search.bases).await?;
                let Ranking { ranker, warning } = self.rank(workspace, &bases, search).await?;
                let best = &ranker.candidates[..ranker.candidates.len().min(search.most as usize)];
                let mut hits = Vec::new();
                for candidate in best {
                    let base = &bases[candidate.key.base];
                    let index = &ranker.indexes[candidate.key.base];
                    if let Some(hit) =
                        Hit::read(&self.store, workspace, base, index, candidate, search.neighbors).await?
                    {
                        hits.push(Hit { label: format!("K{}", hits.len() + 1), ..hit });
                    }
                }
                if hits.len() == best.len() || tries == TRIES {
                    return Ok(Found { query_id: new_id("query"), hits, warning });
                }
            }
        })
    }

    async fn rank(&self, workspace: &WorkspaceId, bases: &[Base], search: &Search) -> Result<Ranking> {
        let mut embedding = None;
        let mut warning = None;
        if bases.is_empty() {
            warning = Some("There is no active knowledge base. Create one, or make one active.".into());
        } else if search.mode != Mode::Lexical {
            match self.embedder.embed(search.query.clone(), Priority::Query).await {
                Ok(embedded) => embedding = Some(embedded),
                Err(Availability::Off(cause)) => warning = Some(format!("Only words were matched: {cause}.")),
                Err(_) => {
                    warning = Some("Only words were matched, as the embedding model is still being fetched.".into());
                }
            }
        }
        let query = analyze_query(&search.query);
        let basis = match &embedding {
            None => Basis::Words,
            Some(_) if search.mode == Mode::Vector => Basis::Meaning,
            Some(embedding) if query.is_english == Some(false) && !embedding.is_multilingual => Basis::MostlyWords,
            Some(_) => Basis::Both,
        };
        let model = match self.embedder.availability() {
            Availability::Ready(model) => Some(model),
            Availability::Loading | Availability::Off(_) => None,
        };
        let indexes = self.indexes.of(&self.store, workspace, bases, model).await?;
        let mut ranker = Ranker::new(indexes, embedding, basis);
        let mut stored = StoredPassages::new(&self.store, workspace);

        let mut words = Vec::new();
        if basis != Basis::Meaning {
            words.extend(query.words.into_iter().map(Word::from));
            let text = search.query.clone();
            let filter = search.filter.clone();
            let find_names =
                move |ranker: &mut Ranker| ranker.naming = Naming::of(&text, &ranker.indexes, filter.as_ref());
            ranker = compute(ranker, find_names).await?;
            ranker = codes::match_codes(&mut stored, ranker, &search.query, &mut words).await?;
        }
        let filter = search.filter.clone();
        let nearest = pgvector::nearest(&self.store, workspace, bases, &ranker, filter.as_ref()).await?;
        let nearest_keys = nearest.keys().copied().collect();
        let mut ranker = compute(ranker, move |ranker| ranker.nominate(&words, filter.as_ref(), nearest_keys)).await?;
        pgvector::add_vectors(&self.store, workspace, bases, &mut ranker, nearest).await?;
        ranker.score();
        if ranker.embedding.is_some() && ranker.candidates.iter().any(|candidate| candidate.vector.is_none()) {
            warning = Some("Some documents are still being indexed, and were matched by their words alone.".into());
        }

        let leaders = stored.terms_of_the_first(&ranker, LEADERS).await?;
        ranker.reward_proximity(&leaders);
        languages::even_out(&mut stored, &mut ranker).await?;
        let examples = stored.terms_of_the_first(&ranker, EXAMPLES).await?;
        let mut ranker = compute(ranker, move |ranker| ranker.score_again(&examples)).await?;
        if search.rerank && basis.trusts_meaning() {
            self.rerank(&mut stored, &mut ranker).await?;
        } else if search.rerank {
            warning.get_or_insert("`rerank` was left out, as it goes by meaning and this search by words.".into());
        }
        Ok(Ranking { ranker, warning })
    }
}
