//! A search, from its query to the passages' text.

use std::collections::HashMap;

use serde::Serialize;
use synapse_base::ids::new_id;
use synapse_base::json::Object;
use synapse_base::limits::QUERY_CHARS;
use synapse_base::{Error, Result, refuse};
use synapse_documents::Location;
use synapse_search::terms::{self, Query};
use synapse_search::{Availability, Embedding, Priority, Vector};
use synapse_store::{Json, WorkspaceId, sql};

use crate::index::Slot;
use crate::rank::{Candidate, EXAMPLES, NOMINEES, Ranker};
use crate::{Base, Filter, Knowledge, bases, documents};

const MEANING_COUNTS: f32 = 0.6;
/// For a query in a language that the model does not know.
const FOREIGN_MEANING_COUNTS: f32 = 0.15;
/// A filter that leaves no more passages than this has them all compared, in place of pgvector's index.
const FEW_PASSAGES: usize = 2_000;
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
    /// With none, every active base.
    pub bases: Vec<String>,
    pub filter: Option<Filter>,
    pub most: u32,
    pub mode: Mode,
    /// How many passages on each side of a hit are added to its text.
    pub neighbors: u32,
}

#[derive(Serialize)]
pub struct Found {
    pub query_id: String,
    pub hits: Vec<Hit>,
    /// Why meaning played no part, or not for every passage.
    pub warning: Option<String>,
}

#[derive(Serialize)]
pub struct Hit {
    pub label: String,
    pub chunk_id: String,
    pub doc_id: String,
    pub kb_id: String,
    pub content: String,
    pub score: f64,
    pub metadata: Object,
    pub citation: Citation,
    /// BM25, and closeness in meaning.
    #[serde(skip)]
    pub trace: (f32, Option<f32>),
}

#[derive(Serialize)]
pub struct Citation {
    pub kb: String,
    pub document: String,
    /// In words, and then in parts.
    pub location: String,
    #[serde(flatten)]
    pub place: Location,
}

async fn off_the_runtime(mut ranker: Ranker, work: impl FnOnce(&mut Ranker) + Send + 'static) -> Result<Ranker> {
    let work = move || {
        work(&mut ranker);
        ranker
    };
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

impl Knowledge {
    pub async fn search(&self, workspace: &WorkspaceId, search: &Search) -> Result<Found> {
        if search.query.trim().is_empty() || search.query.chars().count() > QUERY_CHARS {
            refuse!(InvalidArguments, "`query` takes 1 to {QUERY_CHARS} characters. Say what to look for.");
        }
        let _timer = synapse_telemetry::metrics::SEARCH_SECONDS.start_timer();
        let mut tries = 0;
        loop {
            tries += 1;
            let bases = bases::to_search(&self.store, workspace, &search.bases).await?;
            let (ranker, warning) = self.rank(workspace, &bases, search).await?;
            let mut hits = Vec::new();
            let best = &ranker.candidates[..ranker.candidates.len().min(search.most as usize)];
            for candidate in best {
                hits.extend(self.hit(workspace, &bases[candidate.base], &ranker, candidate, search.neighbors).await?);
            }
            if hits.len() == best.len() || tries == TRIES {
                (1..).zip(&mut hits).for_each(|(number, hit)| hit.label = format!("K{number}"));
                return Ok(Found { query_id: new_id("query"), hits, warning });
            }
        }
    }

    async fn embed_query(&self, search: &Search) -> Result<Embedding, String> {
        self.embedder.embed(search.query.clone(), Priority::Query).await.map_err(|why| match why {
            Availability::Off(why) => format!("Only words were matched: {why}."),
            _ => "Only words were matched, as the embedding model is still being fetched.".into(),
        })
    }

    async fn rank(&self, workspace: &WorkspaceId, bases: &[Base], search: &Search) -> Result<(Ranker, Option<String>)> {
        let (embedding, mut warning) = match search.mode {
            _ if bases.is_empty() => {
                (None, Some("There is no active knowledge base. Make one with create_knowledge_base.".into()))
            }
            Mode::Lexical => (None, None),
            _ => {
                self.embed_query(search).await.map_or_else(|why| (None, Some(why)), |embedding| (Some(embedding), None))
            }
        };
        let Query { words, is_english } = terms::analyze_query(&search.query);
        let meaning_counts = match &embedding {
            None => 0.0,
            Some(_) if search.mode == Mode::Vector => 1.0,
            Some(embedding) if is_english == Some(false) && !embedding.is_multilingual => FOREIGN_MEANING_COUNTS,
            Some(_) => MEANING_COUNTS,
        };
        let model = if let Availability::Ready(model) = self.embedder.availability() { Some(model) } else { None };
        let mut indexes = Vec::new();
        for base in bases {
            indexes.push(
                self.indexes
                    .of(&self.store, workspace, base, model.clone().filter(|model| **model != base.vector_index))
                    .await?,
            );
        }
        let ranker = Ranker::new(indexes, embedding, meaning_counts);
        let (nominees, filter) =
            (self.nearest_in_database(workspace, bases, &ranker, search).await?, search.filter.clone());
        let slots = nominees.keys().copied().collect();
        let mut ranker = off_the_runtime(ranker, move |ranker| ranker.nominate(&words, filter.as_ref(), slots)).await?;
        self.add_vectors_from_database(workspace, bases, &mut ranker, nominees).await?;
        ranker.score();
        if ranker.embedding.is_some() && ranker.candidates.iter().any(|candidate| candidate.vector.is_none()) {
            warning = Some("Some documents are still being indexed, and were matched by their words alone.".into());
        }
        let mut examples = Vec::new();
        for Candidate { base, slot, .. } in ranker.candidates.iter().take(EXAMPLES) {
            let (entry, position) = ranker.indexes[*base].place_of(*slot);
            let select = sql!(
                workspace,
                "SELECT terms FROM passages WHERE workspace_id = $1 AND revision = $2 AND position = $3",
                &*entry.revision,
                position
            );
            examples.push(terms::from_bytes(&self.store.first::<Vec<u8>>(select).await?.unwrap_or_default()));
        }
        Ok((off_the_runtime(ranker, move |ranker| ranker.score_again(&examples)).await?, warning))
    }

    /// For the bases whose vectors are not in memory.
    async fn nearest_in_database(
        &self,
        workspace: &WorkspaceId,
        bases: &[Base],
        ranker: &Ranker,
        search: &Search,
    ) -> Result<HashMap<(usize, Slot), Vector>> {
        let mut nominees = HashMap::new();
        let Some(Embedding { model, vector, .. }) = &ranker.embedding else { return Ok(nominees) };
        for (at, base) in bases.iter().enumerate().filter(|(_, base)| *base.vector_index == **model) {
            let (Some(database), index) = (self.store.vector_index(workspace, &base.id), &ranker.indexes[at]) else {
                continue;
            };
            let passing = search.filter.as_ref().map(|filter| index.passing(Some(filter)));
            let found = match &passing {
                Some(few) if few.iter().map(|entry| entry.slots.len()).sum::<usize>() <= FEW_PASSAGES => {
                    let all: Vec<_> = few
                        .iter()
                        .flat_map(|entry| (0..entry.slots.len() as i64).map(|position| (&*entry.revision, position)))
                        .collect();
                    database.vectors_of(model, &all).await?
                }
                _ => {
                    let among: Option<Vec<_>> =
                        passing.as_ref().map(|entries| entries.iter().map(|entry| &*entry.revision).collect());
                    database.nearest(model, &vector.to_bytes(), among.as_deref(), NOMINEES).await?
                }
            };
            let placed = found.iter().filter_map(|(revision, position, bytes)| {
                Some(((at, index.slot(revision, *position as u32)?), Vector::from_bytes(bytes)))
            });
            nominees.extend(placed);
        }
        Ok(nominees)
    }

    async fn add_vectors_from_database(
        &self,
        workspace: &WorkspaceId,
        bases: &[Base],
        ranker: &mut Ranker,
        mut known: HashMap<(usize, Slot), Vector>,
    ) -> Result<()> {
        let Some(Embedding { model, .. }) = &ranker.embedding else { return Ok(()) };
        for (at, base) in bases.iter().enumerate().filter(|(_, base)| *base.vector_index == **model) {
            let (Some(database), index) = (self.store.vector_index(workspace, &base.id), &ranker.indexes[at]) else {
                continue;
            };
            let unknown = ranker
                .candidates
                .iter()
                .filter(|candidate| candidate.base == at && !known.contains_key(&(at, candidate.slot)));
            let places: Vec<_> = unknown
                .map(|candidate| index.place_of(candidate.slot))
                .map(|(entry, position)| (&*entry.revision, position.into()))
                .collect();
            for (revision, position, bytes) in database.vectors_of(model, &places).await? {
                known.extend(
                    index.slot(&revision, position as u32).map(|slot| ((at, slot), Vector::from_bytes(&bytes))),
                );
            }
        }
        for candidate in ranker.candidates.iter_mut().filter(|candidate| candidate.vector.is_none()) {
            candidate.vector = known.remove(&(candidate.base, candidate.slot));
        }
        Ok(())
    }

    /// `None` if its document was replaced or removed meanwhile.
    async fn hit(
        &self,
        workspace: &WorkspaceId,
        base: &Base,
        ranker: &Ranker,
        candidate: &Candidate,
        neighbors: u32,
    ) -> Result<Option<Hit>> {
        let (entry, position) = ranker.indexes[candidate.base].place_of(candidate.slot);
        let select = sql!(
            workspace,
            "SELECT position, location, text FROM passages WHERE workspace_id = $1 AND revision = $2 AND position BETWEEN $3 AND $4 ORDER BY position",
            &*entry.revision,
            position.saturating_sub(neighbors),
            position + neighbors,
        );
        let passages: Vec<(u32, Json<Location>, String)> = self.store.all(select).await?;
        let document = documents::with_id(&self.store, workspace, &base.id, &entry.id)
            .await?
            .filter(|document| *document.revision == *entry.revision);
        let Some((document, (_, Json(place), _))) = document.zip(passages.iter().find(|(at, ..)| *at == position))
        else {
            return Ok(None);
        };
        Ok(Some(Hit {
            label: String::new(),
            chunk_id: document.passage_id(position),
            doc_id: document.id,
            kb_id: base.id.clone(),
            content: passages.iter().map(|(.., text)| text.as_str()).collect::<Vec<_>>().join("\n\n"),
            score: (f64::from(candidate.score) * 1e4).round() / 1e4,
            metadata: document.fields.0,
            citation: Citation {
                kb: base.name.clone(),
                document: document.name,
                location: place.to_string(),
                place: place.clone(),
            },
            trace: (candidate.words, candidate.meaning),
        }))
    }
}
