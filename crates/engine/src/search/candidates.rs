//! The runs that may have some terms, the newest first. Segments overlap, and a run may be in several.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_search::postings::Matches;
use synapse_search::terms::Term;
use synapse_store::WorkspaceId;

use super::segments::{Reader, Segment, ids_in};

/// Checking this many runs costs no more than looking up another term.
const FEW: usize = 4;

pub(super) struct Candidates<'a> {
    reader: &'a Reader,
    workspace: &'a WorkspaceId,
    /// The ids that are still wanted.
    range: Range<String>,
    cursors: Vec<Cursor>,
    /// The candidates whose ids have been read.
    known: BTreeSet<RunId>,
}

/// Goes backwards through the groups of one segment that have a match.
struct Cursor {
    segment: Arc<Segment>,
    matches: Matches,
    /// The next group to read.
    group: Option<usize>,
}

impl Cursor {
    /// No id that is left is greater than this.
    fn greatest_id(&self) -> Option<&str> {
        Some(&self.segment.last_runs[self.group?])
    }

    fn move_to_group_before(&mut self, end: usize, range: &Range<String>) {
        let last_runs = &self.segment.last_runs;
        let end = end.min(last_runs.partition_point(|last| *last < range.end) + 1);
        let group = self.matches.last_group_before(end);
        self.group = group.filter(|group| last_runs[*group] >= range.start && self.segment.first_run < range.end);
    }

    /// Stays at its group if that still has a match in `range`.
    fn keep_to_range(&mut self, range: &Range<String>) {
        self.move_to_group_before(self.group.map_or(0, |group| group + 1), range);
    }

    fn counts_by_group(&self) -> impl Iterator<Item = usize> {
        let groups = std::iter::successors(self.group, |group| self.matches.last_group_before(*group));
        groups.map(|group| self.matches.count_in_group(group))
    }
}

impl<'a> Candidates<'a> {
    /// Each of the `unindexed` runs is a candidate.
    pub(super) async fn new(
        reader: &'a Reader,
        workspace: &'a WorkspaceId,
        terms: &[Term],
        range: Range<String>,
        mut unindexed: Vec<RunId>,
    ) -> Result<Self> {
        unindexed.retain(|id| is_within(&range, id));
        let cursors = reader.segments(workspace).await?.into_iter().map(|segment| {
            let groups = segment.last_runs.len();
            Cursor { segment, matches: Matches::all(groups), group: groups.checked_sub(1) }
        });
        let mut candidates =
            Self { reader, workspace, range, cursors: cursors.collect(), known: unindexed.into_iter().collect() };
        candidates.keep_to_range();
        for &term in terms {
            if candidates.are_few() {
                break;
            }
            candidates.keep_those_with(term).await?;
        }
        Ok(candidates)
    }

    fn keep_to_range(&mut self) {
        self.cursors.iter_mut().for_each(|cursor| cursor.keep_to_range(&self.range));
        self.cursors.retain(|cursor| cursor.group.is_some());
    }

    fn are_few(&self) -> bool {
        self.cursors.iter().flat_map(Cursor::counts_by_group).take(FEW + 1).sum::<usize>() <= FEW
    }

    async fn keep_those_with(&mut self, term: Term) -> Result<()> {
        let page_ids: Vec<_> = self.cursors.iter().map(|cursor| cursor.segment.page_of_term(term)).collect();
        let pages = self.reader.pages(self.workspace, &page_ids).await?;
        for (cursor, page) in self.cursors.iter_mut().zip(pages) {
            cursor.matches.keep_those_with(term, &page);
        }
        self.keep_to_range();
        Ok(())
    }

    /// Leaves only the candidates that are older than `run_id`.
    pub(super) fn skip_to(&mut self, run_id: &RunId) {
        self.range.end = run_id.to_string();
        self.known.split_off(run_id);
        self.keep_to_range();
    }

    /// Returns fewer than `count` only at the end.
    pub(super) async fn next(&mut self, count: usize) -> Result<Vec<RunId>> {
        let mut ids = Vec::new();
        while ids.len() < count {
            let greatest_unread = self.cursors.iter().filter_map(Cursor::greatest_id).max();
            if self.known.last().map(RunId::as_str) > greatest_unread {
                ids.extend(self.known.pop_last());
            } else if greatest_unread.is_some() {
                self.read_groups(count - ids.len()).await?;
            } else {
                break;
            }
        }
        Ok(ids)
    }

    /// Reads the ids of the newest groups, as many as have `count` matches between them.
    async fn read_groups(&mut self, count: usize) -> Result<()> {
        let mut groups = Vec::new();
        let mut page_ids = Vec::new();
        let mut matches = 0;
        while matches < count {
            let newest = self.cursors.iter().enumerate().max_by_key(|(_, cursor)| cursor.greatest_id());
            let Some((position, group)) = newest.and_then(|(position, cursor)| Some((position, cursor.group?))) else {
                break;
            };
            let cursor = &mut self.cursors[position];
            matches += cursor.matches.count_in_group(group);
            groups.push((position, group));
            page_ids.push(cursor.segment.page_of_group(group));
            cursor.move_to_group_before(group, &self.range);
        }
        let pages = self.reader.pages(self.workspace, &page_ids).await?;
        for ((position, group), page) in groups.into_iter().zip(pages) {
            let ids: Vec<_> = ids_in(&page).collect();
            let matching = self.cursors[position].matches.in_group(group).filter_map(|at| ids.get(at).copied());
            self.known.extend(matching.filter(|id| is_within(&self.range, id)).map(RunId::new));
        }
        Ok(())
    }
}

fn is_within(range: &Range<String>, id: &str) -> bool {
    range.start.as_str() <= id && id < range.end.as_str()
}
