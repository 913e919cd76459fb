//! A segment is the index of some runs, which it numbers in the order of their ids. It has pages of terms, and a page
//! of ids for each group of runs. Neither ever changes, so a node may keep what it has read.

use std::collections::HashMap;
use std::sync::Arc;

use synapse_base::ids::{RunId, new_id};
use synapse_base::limits::MIB;
use synapse_base::{Cache, Code, Error, Result};
use synapse_search::postings::{self, GROUP, MOST_DOCUMENTS};
use synapse_search::terms::{self, Term};
use synapse_store::{Db, InList, Insert, Store, Tx, Value, WorkspaceId, row, sql};

/// A run weighs as much as it has terms, and at least this.
const LEAST_WEIGHT: usize = 64;
/// A segment of this weight is full. Building it takes eight bytes of memory for each unit.
pub(super) const FULL_WEIGHT: usize = MOST_DOCUMENTS * LEAST_WEIGHT;

const CACHED_SEGMENT_BYTES: usize = 16 * MIB;
const CACHED_PAGE_BYTES: usize = 8 * MIB;

static SEGMENTS: InList =
    InList::new("SELECT id, first_run, first_terms, last_runs FROM run_segments WHERE workspace_id = $1 AND id");
static PAGES: InList = InList::new("SELECT id, content FROM run_segment_pages WHERE workspace_id = $1 AND id");
static SAVE_PAGES: Insert<2> = Insert::new("INSERT INTO run_segment_pages (workspace_id, id, content)", "");

/// In a page's id, one of these follows its segment's. They are letters, so that every collation sorts them alike.
const IDS: char = 'a';
const TERMS: char = 'b';
const AFTER_ALL_PAGES: char = 'c';

fn page_id(segment_id: &str, kind: char, number: usize) -> String {
    format!("{segment_id}{kind}{number:05x}")
}

pub(super) fn ids_in(page: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(page).unwrap_or_default().lines()
}

/// A segment that is being filled, with the oldest run first.
#[derive(Default)]
pub(super) struct Builder {
    runs: Vec<String>,
    postings: postings::Builder,
    weight: usize,
}

impl Builder {
    pub(super) fn is_full(&self) -> bool {
        self.weight >= FULL_WEIGHT
    }

    pub(super) fn add(&mut self, run_id: RunId, terms: Vec<Term>) {
        self.runs.push(run_id.into());
        self.weight += self.postings.add(terms).max(LEAST_WEIGHT);
    }

    /// Returns `None` if it has no run.
    pub(super) fn finish(self) -> Option<NewSegment> {
        let id = new_id("seg");
        let (first_run, last_run) = (self.runs.first()?.clone(), self.runs.last()?.clone());
        let mut pages = Vec::new();
        let mut add_page =
            |kind, number, content| pages.push([page_id(&id, kind, number).into(), Some(content).into()]);
        let mut last_runs = Vec::new();
        for (number, group) in self.runs.chunks(GROUP).enumerate() {
            last_runs.extend(group.last().map(String::as_str));
            add_page(IDS, number, group.join("\n").into_bytes());
        }
        let mut first_terms = Vec::new();
        for (number, page) in self.postings.finish().into_iter().enumerate() {
            first_terms.push(page.first_term);
            add_page(TERMS, number, page.bytes);
        }
        let last_runs = last_runs.join("\n");
        Some(NewSegment { id, weight: self.weight, first_run, last_run, first_terms, last_runs, pages })
    }
}

pub(super) struct NewSegment {
    id: String,
    weight: usize,
    first_run: String,
    last_run: String,
    first_terms: Vec<Term>,
    last_runs: String,
    pages: Vec<[Value; 2]>,
}

impl NewSegment {
    pub(super) async fn save(self, tx: &Tx, workspace: &WorkspaceId, is_stale: bool) -> Result<()> {
        let insert = sql!(
            workspace,
            "INSERT INTO run_segments (workspace_id, id, is_stale, weight, first_run, last_run, first_terms, last_runs)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            self.id,
            is_stale,
            self.weight as i64,
            self.first_run,
            self.last_run,
            Some(terms::to_bytes(&self.first_terms)),
            self.last_runs,
        );
        tx.execute(insert).await?;
        SAVE_PAGES.run(tx, workspace, self.pages).await
    }
}

pub(super) async fn delete(tx: &Tx, workspace: &WorkspaceId, segment_id: &str) -> Result<()> {
    let delete =
        sql!(workspace, "DELETE FROM run_segments WHERE workspace_id = $1 AND id = $2 RETURNING is_stale", segment_id);
    if tx.first(delete).await? == Some(true) {
        tx.scrub_afterwards();
    }
    let delete_pages = sql!(
        workspace,
        "DELETE FROM run_segment_pages WHERE workspace_id = $1 AND id > $2 AND id < $3",
        segment_id,
        format!("{segment_id}{AFTER_ALL_PAGES}"),
    );
    tx.execute(delete_pages).await?;
    Ok(())
}

pub(super) async fn runs_of(db: &Db, workspace: &WorkspaceId, segment_id: &str) -> Result<Vec<RunId>> {
    let select = sql!(
        workspace,
        "SELECT content FROM run_segment_pages WHERE workspace_id = $1 AND id > $2 AND id < $3 ORDER BY id",
        segment_id,
        format!("{segment_id}{TERMS}"),
    );
    let pages: Vec<Vec<u8>> = db.all(select).await?;
    Ok(pages.iter().flat_map(|page| ids_in(page)).map(RunId::new).collect())
}

/// What a search needs in order to pick a segment's pages.
pub(super) struct Segment {
    id: String,
    pub(super) first_run: String,
    first_terms: Box<[Term]>,
    /// The last id of each group.
    pub(super) last_runs: Vec<String>,
}

impl Segment {
    pub(super) fn page_of_term(&self, term: Term) -> String {
        page_id(&self.id, TERMS, postings::page_of(&self.first_terms, term))
    }

    pub(super) fn page_of_group(&self, group: usize) -> String {
        page_id(&self.id, IDS, group)
    }
}

row! {
    struct SegmentRow {
        id: String,
        first_run: String,
        first_terms: Vec<u8>,
        last_runs: String,
    }
}

/// Its reads fail with `VersionConflict` if a segment has been replaced meanwhile.
pub(super) struct Reader {
    store: Store,
    segments: Cache<String, Arc<Segment>>,
    pages: Cache<String, Arc<[u8]>>,
}

impl Reader {
    pub(super) fn new(store: Store) -> Self {
        Self { store, segments: Cache::new(CACHED_SEGMENT_BYTES), pages: Cache::new(CACHED_PAGE_BYTES) }
    }

    pub(super) async fn segments(&self, workspace: &WorkspaceId) -> Result<Vec<Arc<Segment>>> {
        let ids = self.store.all(sql!(workspace, "SELECT id FROM run_segments WHERE workspace_id = $1")).await?;
        let (mut known, missing) = look_up(&self.segments, &ids);
        for SegmentRow { id, first_run, first_terms, last_runs } in
            SEGMENTS.all(&self.store, workspace, &missing).await?
        {
            let bytes = first_terms.len() + 2 * last_runs.len();
            let first_terms = terms::from_bytes(&first_terms);
            let last_runs = last_runs.lines().map(String::from).collect();
            let segment = Arc::new(Segment { id: id.clone(), first_run, first_terms, last_runs });
            self.segments.insert(id.clone(), segment.clone(), bytes);
            known.insert(id, segment);
        }
        in_order(known, &ids)
    }

    /// Returns the pages in the order of `ids`.
    pub(super) async fn pages(&self, workspace: &WorkspaceId, ids: &[String]) -> Result<Vec<Arc<[u8]>>> {
        let (mut known, missing) = look_up(&self.pages, ids);
        for (id, content) in PAGES.all::<(String, Vec<u8>)>(&self.store, workspace, &missing).await? {
            let page = Arc::<[u8]>::from(content);
            self.pages.insert(id.clone(), page.clone(), id.len() + page.len());
            known.insert(id, page);
        }
        in_order(known, ids)
    }
}

/// Returns what the cache has, and the ids of the rest.
fn look_up<T: Clone>(cache: &Cache<String, T>, ids: &[String]) -> (HashMap<String, T>, Vec<String>) {
    let mut known = HashMap::with_capacity(ids.len());
    let mut missing = Vec::new();
    for id in ids {
        match cache.get(id) {
            Some(value) => _ = known.insert(id.clone(), value),
            None => missing.push(id.clone()),
        }
    }
    (known, missing)
}

fn in_order<T>(mut known: HashMap<String, T>, ids: &[String]) -> Result<Vec<T>> {
    let replaced = || Error::new(Code::VersionConflict, "The index of runs changed during the search. Try again.");
    ids.iter().map(|id| known.remove(id).ok_or_else(replaced)).collect()
}
