//! Finds runs by the words of their message, inputs and response.
//!
//! A run's own commits index nothing. They keep its `request`, and set `needs_indexing` if the index may have passed
//! it. `indexing` puts runs into `segments`, when a search finds many that are in none or when `upkeep` finds the server
//! quiet. The segments and the runs outside them give `candidates`, and each of those is checked against its `texts`.
//! So the index may say too much, and never too little.

mod candidates;
mod indexing;
mod request;
mod segments;
mod texts;
mod upkeep;

use futures::future::BoxFuture;
use synapse_base::ids::RunId;
use synapse_base::{Code, Result};
use synapse_search::terms::Term;
pub use synapse_search::terms::exact::Phrases;
use synapse_search::terms::exact::label;
use synapse_store::{IDS_PER_STATEMENT, Store, WorkspaceId};
use synapse_workflow::machine::Status;
use tokio::sync::Mutex;

use crate::runs::{self, Listed, RunFilter};
use candidates::Candidates;
pub(crate) use indexing::forget;
pub use indexing::index_again;
pub use request::correct_message;
pub(crate) use request::{Request, start_of_inputs};
use segments::Reader;
pub(crate) use texts::message_start;
pub use upkeep::keep_indexing;

/// Reading this many runs costs a search less than a commit would.
const MOST_LEFT_UNINDEXED: u32 = 16;
/// A search starts again if a segment is replaced while it reads.
const MOST_TRIES: u32 = 8;

pub struct RunSearch {
    store: Store,
    reader: Reader,
    /// A node builds one segment at a time, which bounds the memory for that.
    building: Mutex<()>,
}

impl RunSearch {
    pub(crate) fn new(store: Store) -> Self {
        Self { reader: Reader::new(store.clone()), store, building: Mutex::default() }
    }

    /// Works as [`runs::list`], for the runs that have all of `phrases`.
    pub fn find<'a>(
        &'a self,
        workspace: &'a WorkspaceId,
        phrases: &'a Phrases,
        filter: RunFilter<'a>,
        most: u32,
    ) -> BoxFuture<'a, Result<Vec<Listed>>> {
        Box::pin(async move {
            let search = Search { store: &self.store, workspace, phrases, filter, most: most as usize };
            let mut tries = 1;
            loop {
                match self.try_to_find(&search).await {
                    Err(error) if error.code == Code::VersionConflict && tries < MOST_TRIES => tries += 1,
                    found => return found,
                }
            }
        })
    }

    async fn try_to_find(&self, search: &Search<'_>) -> Result<Vec<Listed>> {
        let workspace = search.workspace;
        // These are read before the segments, so that a run which is indexed meanwhile is among one or the other.
        let mut unindexed = indexing::unindexed(&self.store, workspace, MOST_LEFT_UNINDEXED + 1).await?;
        if unindexed.len() > MOST_LEFT_UNINDEXED as usize {
            if let Err(error) = Box::pin(self.catch_up(workspace, || true)).await {
                tracing::warn!("a search reads runs that could not be indexed: {error}");
            }
            unindexed = indexing::unindexed(&self.store, workspace, u32::MAX).await?;
        }
        let first_batch = search.most + unindexed.len().min(IDS_PER_STATEMENT);
        let range = search.filter.id_range();
        let candidates = Candidates::new(&self.reader, workspace, &search.terms(), range, unindexed).await?;
        search.among(candidates, first_batch).await
    }
}

/// The terms of what a filter asks for. Completing is the only change of status of which the index hears.
fn labels(definition_id: Option<&str>, status: Option<Status>) -> impl Iterator<Item = Term> {
    let progress = status.map(|status| if status == Status::Completed { "completed" } else { "not completed" });
    definition_id.into_iter().chain(progress).map(label)
}

struct Search<'a> {
    store: &'a Store,
    workspace: &'a WorkspaceId,
    phrases: &'a Phrases,
    filter: RunFilter<'a>,
    most: usize,
}

impl Search<'_> {
    fn terms(&self) -> Vec<Term> {
        self.phrases.terms().into_iter().chain(labels(self.filter.definition_id, self.filter.status)).collect()
    }

    /// The database knows which runs have failed or wait, and the segments know which have the words. Either may be
    /// few, so the two take turns at naming the next runs to check.
    async fn among(&self, mut candidates: Candidates<'_>, mut batch: usize) -> Result<Vec<Listed>> {
        let takes_turns = self.filter.status.is_some_and(|status| status != Status::Completed);
        let mut found = Vec::new();
        loop {
            let ids = candidates.next(batch).await?;
            self.check(&ids, &mut found).await?;
            if found.len() == self.most || ids.len() < batch {
                return Ok(found);
            }
            if takes_turns {
                let filter = RunFilter { before: ids.last().map(RunId::as_str), ..self.filter };
                let listed = runs::list(self.store, self.workspace, filter, batch as u32).await?;
                let ids: Vec<_> = listed.into_iter().map(|run| run.head.id).collect();
                self.check(&ids, &mut found).await?;
                if found.len() == self.most || ids.len() < batch {
                    return Ok(found);
                }
                candidates.skip_to(&ids[batch - 1]);
            }
            batch = (2 * batch).min(IDS_PER_STATEMENT);
        }
    }

    /// Adds the runs that fit to `found`, until that is full. `ids` has the newest first.
    async fn check(&self, ids: &[RunId], found: &mut Vec<Listed>) -> Result<()> {
        for some in ids.chunks(IDS_PER_STATEMENT) {
            for mut run in texts::read(self.store, self.workspace, some).await?.into_iter().rev() {
                if !self.filter.fits(&run.head) {
                    continue;
                }
                if run.with_words(self.store, self.workspace, |words| self.phrases.are_all_in(words)).await? {
                    found.push(run.into_listed());
                }
                if found.len() == self.most {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
