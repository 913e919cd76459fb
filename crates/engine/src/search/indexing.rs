//! Puts runs into segments, and merges small segments by reading their runs again.
//!
//! Runs are not committed in the order of their ids, and may complete at any time. So the index first says which ids it
//! is about to pass, then waits for the commits that may not have seen that, and only then reads. Any later commit
//! that starts or completes such a run sets its `needs_indexing`.

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_search::postings::MOST_DOCUMENTS;
use synapse_store::{Db, IDS_PER_STATEMENT, InList, Tx, WorkspaceId, install_sql, row, sql};
use synapse_workflow::machine::Status;

use super::segments::{self, Builder, FULL_WEIGHT, NewSegment};
use super::{RunSearch, labels, texts};

static CLEAR_MARKS: InList = InList::new("UPDATE runs SET needs_indexing = NULL WHERE workspace_id = $1 AND id");
/// A run that has completed since it was read keeps its mark.
static CLEAR_MARKS_UNLESS_COMPLETED: InList = InList::new(
    "UPDATE runs SET needs_indexing = CASE WHEN status = 'completed' THEN 1 END WHERE workspace_id = $1 AND id",
);

/// Returns up to `most` of the runs that the index has not reached, and as many of those that it must read again.
pub(super) async fn unindexed(db: &Db, workspace: &WorkspaceId, most: u32) -> Result<Vec<RunId>> {
    let select = sql!(
        workspace,
        "SELECT id FROM (SELECT id FROM runs WHERE workspace_id = $1
                           AND id > COALESCE((SELECT indexed_upto FROM run_indexes WHERE workspace_id = $1), '')
                         ORDER BY id LIMIT $2) AS newer
         UNION ALL
         SELECT id FROM (SELECT id FROM runs WHERE workspace_id = $1 AND needs_indexing = 1
                         ORDER BY id LIMIT $2) AS marked",
        most,
    );
    db.all(select).await
}

/// A transaction calls this before it removes or changes the texts of runs. The segments that may have their terms are
/// then built again in the background.
pub(crate) async fn forget(tx: &Tx, workspace: &WorkspaceId, run_ids: &[RunId]) -> Result<()> {
    let (Some(first), Some(last)) = (run_ids.iter().min(), run_ids.iter().max()) else { return Ok(()) };
    let count = sql!(
        workspace,
        "INSERT INTO run_indexes (workspace_id, erasures) SELECT id, 1 FROM workspaces WHERE id = $1
         ON CONFLICT (workspace_id) DO UPDATE SET erasures = run_indexes.erasures + 1"
    );
    tx.execute(count).await?;
    let mark = sql!(
        workspace,
        "UPDATE run_segments SET is_stale = 1
         WHERE workspace_id = $1 AND is_stale = 0 AND last_run >= $2 AND first_run <= $3",
        first,
        last,
    );
    tx.execute(mark).await?;
    Ok(())
}

/// A transaction calls this before it corrects a run's texts.
pub async fn index_again(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    forget(tx, workspace, std::slice::from_ref(run_id)).await?;
    tx.execute(sql!(workspace, "UPDATE runs SET needs_indexing = 1 WHERE workspace_id = $1 AND id = $2", run_id))
        .await?;
    Ok(())
}

row! {
    /// How a workspace's index stood before the runs of a segment were read.
    #[derive(Clone)]
    struct IndexState {
        indexed_upto: String,
        builds: i64,
        erasures: i64,
    }
}

/// What one commit does to an index.
#[derive(Default)]
struct Build {
    segment: Option<NewSegment>,
    replaced: Vec<String>,
    /// These runs had `needs_indexing`, and were read after they had completed.
    marked_and_completed: Vec<RunId>,
    marked_and_open: Vec<RunId>,
}

impl RunSearch {
    /// Indexes the runs that exist now, a segment at a time for as long as `may_go_on` says so.
    pub(super) async fn catch_up(&self, workspace: &WorkspaceId, mut may_go_on: impl FnMut() -> bool) -> Result<()> {
        let Some(newest) = self.pass_newest_run(workspace).await? else { return Ok(()) };
        while self.index_oldest(workspace, &newest).await? {
            if !may_go_on() {
                return Ok(());
            }
        }
        while may_go_on() && self.merge_lightest(workspace).await? {}
        Ok(())
    }

    async fn pass_newest_run(&self, workspace: &WorkspaceId) -> Result<Option<RunId>> {
        let select = sql!(workspace, "SELECT id FROM runs WHERE workspace_id = $1 ORDER BY id DESC LIMIT 1");
        let Some(newest) = self.store.first::<RunId>(select).await? else { return Ok(None) };
        let pass = install_sql!(
            "UPDATE workspaces SET runs_passed = $2 WHERE id = $1 AND runs_passed < $2",
            workspace,
            &newest
        );
        let create = sql!(
            workspace,
            "INSERT INTO run_indexes (workspace_id, builds) SELECT id, 0 FROM workspaces WHERE id = $1
             ON CONFLICT DO NOTHING"
        );
        // These are two commits, because an erasure locks the two rows in the other order.
        if self.state(workspace).await?.is_none() {
            self.store.write(|tx| async move { tx.execute(create).await }).await?;
        }
        self.store.write(|tx| async move { tx.execute(pass).await }).await?;
        self.store.outlast_writers_of("runs").await?;
        Ok(Some(newest))
    }

    /// Returns `None` if the workspace has no index, as after its deletion.
    async fn state(&self, workspace: &WorkspaceId) -> Result<Option<IndexState>> {
        let select = sql!(workspace, "SELECT indexed_upto, builds, erasures FROM run_indexes WHERE workspace_id = $1");
        self.store.first(select).await
    }

    /// Builds one segment from the unindexed runs up to `newest`. Returns whether some of those may be left.
    async fn index_oldest(&self, workspace: &WorkspaceId, newest: &RunId) -> Result<bool> {
        let _building = self.building.lock().await;
        let Some(mut state) = self.state(workspace).await? else { return Ok(false) };
        let most = MOST_DOCUMENTS as u32;
        let select_newer = sql!(
            workspace,
            "SELECT id FROM runs WHERE workspace_id = $1 AND id > $2 AND id <= $3 ORDER BY id LIMIT $4",
            &state.indexed_upto,
            newest,
            most,
        );
        let select_marked = sql!(
            workspace,
            "SELECT id FROM runs WHERE workspace_id = $1 AND needs_indexing = 1 AND id <= $2 ORDER BY id LIMIT $3",
            newest,
            most,
        );
        let mut ids: Vec<RunId> = self.store.all(select_newer).await?;
        let mut marked: Vec<RunId> = self.store.all(select_marked).await?;
        marked.sort_unstable();
        ids.extend(marked.iter().cloned());
        ids.sort_unstable();
        ids.dedup();
        ids.truncate(MOST_DOCUMENTS);
        if ids.is_empty() {
            return Ok(false);
        }

        let Filled { segment, taken, open } = self.fill(workspace, &ids).await?;
        let last = &ids[taken - 1];
        marked.retain(|id| id <= last);
        let (marked_and_open, marked_and_completed) = marked.into_iter().partition(|id| open.binary_search(id).is_ok());
        state.indexed_upto = state.indexed_upto.max(last.to_string());
        let build = Build { segment, marked_and_completed, marked_and_open, ..Build::default() };
        let is_saved = self.save(workspace, state, build).await?;
        Ok(!is_saved || taken < ids.len() || taken == MOST_DOCUMENTS)
    }

    /// Returns whether any segments were due.
    async fn merge_lightest(&self, workspace: &WorkspaceId) -> Result<bool> {
        let _building = self.building.lock().await;
        let Some(state) = self.state(workspace).await? else { return Ok(false) };
        let select = sql!(workspace, "SELECT id, weight FROM run_segments WHERE workspace_id = $1 ORDER BY weight");
        let (mut ids, weights): (Vec<String>, Vec<u32>) =
            self.store.all::<(String, u32)>(select).await?.into_iter().unzip();
        ids.truncate(count_to_merge(&weights));
        if ids.is_empty() {
            return Ok(false);
        }
        self.replace(workspace, state, ids).await?;
        Ok(true)
    }

    pub(super) async fn rebuild(&self, workspace: &WorkspaceId, segment_id: String) -> Result<()> {
        let _building = self.building.lock().await;
        let Some(state) = self.state(workspace).await? else { return Ok(()) };
        self.replace(workspace, state, vec![segment_id]).await
    }

    /// Indexes the runs of some segments as they are now. They may have grown, and then need more than one.
    async fn replace(&self, workspace: &WorkspaceId, mut state: IndexState, segment_ids: Vec<String>) -> Result<()> {
        let mut ids = Vec::new();
        for segment_id in &segment_ids {
            ids.extend(segments::runs_of(&self.store, workspace, segment_id).await?);
        }
        ids.sort();
        ids.dedup();
        let mut left = ids.as_slice();
        while !left.is_empty() {
            let Filled { segment, taken, .. } = self.fill(workspace, left).await?;
            left = &left[taken..];
            let replaced = if left.is_empty() { segment_ids.clone() } else { Vec::new() };
            if !self.save(workspace, state.clone(), Build { segment, replaced, ..Build::default() }).await? {
                break;
            }
            state.builds += 1;
        }
        Ok(())
    }

    /// Reads the first of the runs, as many as one segment holds. `ids` is sorted.
    async fn fill(&self, workspace: &WorkspaceId, ids: &[RunId]) -> Result<Filled> {
        let mut builder = Builder::default();
        let mut open = Vec::new();
        let mut taken = ids.len();
        'filling: for some in ids.chunks(IDS_PER_STATEMENT) {
            for mut run in texts::read(&self.store, workspace, some).await? {
                if builder.is_full() {
                    taken = ids.partition_point(|id| *id < run.head.id);
                    break 'filling;
                }
                let mut terms: Vec<_> = run.with_words(&self.store, workspace, |words| words.terms().collect()).await?;
                terms.extend(labels(Some(&run.head.definition_id), Some(run.head.status)));
                if run.head.status != Status::Completed {
                    open.push(run.head.id.clone());
                }
                builder.add(run.head.id, terms);
            }
        }
        Ok(Filled { segment: synapse_tasks::compute(|| builder.finish()).await, taken, open })
    }

    /// Returns false, and saves nothing, if another node has built a segment since `state` was read.
    async fn save(&self, workspace: &WorkspaceId, state: IndexState, build: Build) -> Result<bool> {
        let workspace = workspace.clone();
        self.store.write(move |tx| async move { build.save(&tx, &workspace, state).await }).await
    }
}

struct Filled {
    segment: Option<NewSegment>,
    /// How many of the ids it covers, with those of the runs that are private or gone.
    taken: usize,
    /// The runs that had not completed when they were read.
    open: Vec<RunId>,
}

impl Build {
    async fn save(self, tx: &Tx, workspace: &WorkspaceId, state: IndexState) -> Result<bool> {
        let advance = sql!(
            workspace,
            "UPDATE run_indexes SET builds = builds + 1, indexed_upto = $3 WHERE workspace_id = $1 AND builds = $2
             RETURNING erasures",
            state.builds,
            state.indexed_upto,
        );
        let Some(erasures) = tx.first::<i64>(advance).await? else { return Ok(false) };
        // What was read may have been erased since. It may also have been corrected, and must then keep its mark.
        let is_stale = erasures != state.erasures;
        if !is_stale {
            CLEAR_MARKS.execute(tx, workspace, &self.marked_and_completed).await?;
            CLEAR_MARKS_UNLESS_COMPLETED.execute(tx, workspace, &self.marked_and_open).await?;
        }
        for segment_id in &self.replaced {
            segments::delete(tx, workspace, segment_id).await?;
        }
        if let Some(segment) = self.segment {
            segment.save(tx, workspace, is_stale).await?;
        }
        Ok(true)
    }
}

/// Returns how many of the segments should become one, given their weights from the lightest on. A merge triples the
/// segment of each of its runs, or adds a quarter of a full one. So a run is read again only a few times.
fn count_to_merge(weights: &[u32]) -> usize {
    let mut count = 0;
    let mut lighter = 0;
    for (position, weight) in weights.iter().map(|weight| *weight as usize).enumerate() {
        if lighter + weight > FULL_WEIGHT {
            break;
        }
        if lighter >= (2 * weight).min(FULL_WEIGHT / 4) {
            count = position + 1;
        }
        lighter += weight;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_builds_leave_few_segments_and_read_each_run_a_few_times() {
        const RUNS: usize = 1_000_000;
        const RUN_WEIGHT: usize = FULL_WEIGHT / MOST_DOCUMENTS;
        for runs_a_build in [20, 1_000, 25_000] {
            let mut weights = Vec::new();
            let mut merged_weight = 0;
            for _ in 0..RUNS / runs_a_build {
                weights.push((runs_a_build * RUN_WEIGHT) as u32);
                weights.sort_unstable();
                while let count @ 1.. = count_to_merge(&weights) {
                    let merged: u32 = weights.drain(..count).sum();
                    merged_weight += merged as usize;
                    weights.push(merged);
                    weights.sort_unstable();
                }
                assert!(weights.len() <= 45, "{} segments at {runs_a_build} runs a build", weights.len());
            }
            assert!(merged_weight <= 10 * RUNS * RUN_WEIGHT, "{runs_a_build} runs a build");
        }
    }
}
