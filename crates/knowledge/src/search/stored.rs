//! Reads from the store what an index does not hold of a passage.

use std::collections::hash_map::{Entry, HashMap};

use synapse_base::Result;
use synapse_documents::Location;
use synapse_search::terms::{self, Term};
use synapse_store::{Json, Store, WorkspaceId, sql};

use crate::passages::text_in_context;
use crate::rank::{PassageKey, Ranker};

/// Several steps of a search look at the same few passages, and this reads each of them once.
pub(super) struct StoredPassages<'s> {
    store: &'s Store,
    workspace: &'s WorkspaceId,
    known: HashMap<PassageKey, StoredPassage>,
}

/// A passage that has just been removed is empty.
#[derive(Default)]
pub(super) struct StoredPassage {
    terms: Box<[Term]>,
    /// This includes its headings.
    pub(super) text: String,
}

impl<'s> StoredPassages<'s> {
    pub(super) fn new(store: &'s Store, workspace: &'s WorkspaceId) -> Self {
        Self { store, workspace, known: HashMap::new() }
    }

    pub(super) async fn get(&mut self, ranker: &Ranker, key: PassageKey) -> Result<&StoredPassage> {
        let unread = match self.known.entry(key) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(unread) => unread,
        };
        let place = ranker.indexes[key.base].place_of(key.slot);
        let select = sql!(
            self.workspace,
            "SELECT terms, location, text FROM passages WHERE workspace_id = $1 AND revision = $2 AND position = $3",
            &*place.document.revision,
            place.position,
        );
        let row = self.store.first::<(Vec<u8>, Json<Location>, String)>(select).await?;
        let passage = row.map(|(terms, Json(location), text)| StoredPassage {
            terms: terms::from_bytes(&terms),
            text: text_in_context(place.document.title(), &location, &text),
        });
        Ok(unread.insert(passage.unwrap_or_default()))
    }

    pub(super) async fn terms_of_the_first(&mut self, ranker: &Ranker, candidates: usize) -> Result<Vec<Box<[Term]>>> {
        let mut all = Vec::new();
        for candidate in ranker.candidates.iter().take(candidates) {
            all.push(self.get(ranker, candidate.key).await?.terms.clone());
        }
        Ok(all)
    }
}
