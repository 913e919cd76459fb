//! Which of some numbered documents have a term, in pages that can be stored and read one at a time.
//!
//! A page has terms in their order. Each is followed by a length and its documents: a list of their numbers, or one bit
//! for every document if that is no longer. All numbers are little-endian.

use crate::terms::Term;

/// A document's number takes two bytes.
pub const MOST_DOCUMENTS: usize = 1 << 16;
/// Documents are handed out in groups of this many.
pub const GROUP: usize = u128::BITS as usize;

/// This fits in one page of SQLite. A term that is larger gets a page to itself.
const PAGE_BYTES: usize = 3_800;
const HEADER_BYTES: usize = size_of::<Term>() + size_of::<u16>();

pub struct Page {
    pub first_term: Term,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Builder {
    /// Each has a term in its high bits and a document in its low 16.
    postings: Vec<u64>,
    documents: usize,
}

impl Builder {
    /// Adds the next document, and returns how many different terms it has.
    pub fn add(&mut self, mut terms: Vec<Term>) -> usize {
        assert!(self.documents < MOST_DOCUMENTS, "a document's number must fit in two bytes");
        terms.sort_unstable();
        terms.dedup();
        self.postings.extend(terms.iter().map(|term| (u64::from(*term) << 16) | self.documents as u64));
        self.documents += 1;
        terms.len()
    }

    pub fn finish(mut self) -> Vec<Page> {
        self.postings.sort_unstable();
        let mut pages: Vec<Page> = Vec::new();
        let mut entry = Vec::new();
        for postings in self.postings.chunk_by(|a, b| a >> 16 == b >> 16) {
            let term = (postings[0] >> 16) as Term;
            write_entry(&mut entry, term, postings, bytes_of_bits(self.documents));
            match pages.last_mut() {
                Some(page) if page.bytes.len() + entry.len() <= PAGE_BYTES => page.bytes.extend(&entry),
                _ => pages.push(Page { first_term: term, bytes: entry.clone() }),
            }
        }
        pages
    }
}

fn bytes_of_bits(documents: usize) -> usize {
    documents.div_ceil(GROUP) * size_of::<u128>()
}

fn write_entry(entry: &mut Vec<u8>, term: Term, postings: &[u64], bytes_of_bits: usize) {
    let documents = postings.iter().map(|posting| *posting as u16);
    let length = (postings.len() * size_of::<u16>()).min(bytes_of_bits);
    entry.clear();
    entry.extend(term.to_le_bytes());
    entry.extend((length as u16).to_le_bytes());
    if length < bytes_of_bits {
        entry.extend(documents.flat_map(u16::to_le_bytes));
        return;
    }
    entry.resize(HEADER_BYTES + length, 0);
    for document in documents {
        entry[HEADER_BYTES + usize::from(document / 8)] |= 1 << (document % 8);
    }
}

/// Returns the number of the only page that can have `term`, given the first term of each.
pub fn page_of(first_terms: &[Term], term: Term) -> usize {
    first_terms.partition_point(|first| *first <= term).saturating_sub(1)
}

fn documents_in(mut page: &[u8], term: Term) -> Option<&[u8]> {
    loop {
        let (found, rest) = page.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (documents, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
        if Term::from_le_bytes(*found) == term {
            return Some(documents);
        }
        page = rest;
    }
}

/// The documents that have every term so far. Before the first term, it has all of each group.
pub struct Matches(Vec<u128>);

impl Matches {
    pub fn all(groups: usize) -> Self {
        Self(vec![u128::MAX; groups])
    }

    /// `page` is the one that [`page_of`] names.
    pub fn keep_those_with(&mut self, term: Term, page: &[u8]) {
        let Some(documents) = documents_in(page, term) else { return self.0.clear() };
        if documents.len() == size_of_val(self.0.as_slice()) {
            for (group, bits) in self.0.iter_mut().zip(documents.as_chunks().0) {
                *group &= u128::from_le_bytes(*bits);
            }
            return;
        }
        let mut kept = vec![0; self.0.len()];
        for document in documents.as_chunks().0.iter().map(|number| usize::from(u16::from_le_bytes(*number))) {
            if let Some(group) = self.0.get(document / GROUP) {
                kept[document / GROUP] |= group & (1 << (document % GROUP));
            }
        }
        self.0 = kept;
    }

    /// Returns the last group before `end` that has a match.
    pub fn last_group_before(&self, end: usize) -> Option<usize> {
        self.0[..end.min(self.0.len())].iter().rposition(|group| *group != 0)
    }

    /// Yields the positions of the matches within `group`.
    pub fn in_group(&self, group: usize) -> impl Iterator<Item = usize> {
        let bits = self.0[group];
        (0..GROUP).filter(move |position| bits & (1 << position) != 0)
    }

    pub fn count_in_group(&self, group: usize) -> usize {
        self.0[group].count_ones() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A document has the term `n` if `n` divides its number, and one term of its own.
    fn assert_finds_multiples(documents: usize) {
        const DIVISORS: [Term; 6] = [1, 2, 15, 16, 17, 1_000];
        const OWN: Term = 1_000_000;
        let mut builder = Builder::default();
        for document in 0..documents as Term {
            let divisors = DIVISORS.into_iter().filter(|divisor| document.is_multiple_of(*divisor));
            builder.add(divisors.chain([OWN + document; 2]).collect());
        }
        let pages = builder.finish();
        let first_terms: Vec<_> = pages.iter().map(|page| page.first_term).collect();
        let find = |terms: &[Term]| {
            let mut matches = Matches::all(documents.div_ceil(GROUP));
            for &term in terms {
                matches.keep_those_with(term, &pages[page_of(&first_terms, term)].bytes);
            }
            let groups =
                std::iter::successors(matches.last_group_before(usize::MAX), |group| matches.last_group_before(*group));
            let mut found: Vec<_> =
                groups.flat_map(|group| matches.in_group(group).map(move |at| (group * GROUP + at) as Term)).collect();
            found.sort_unstable();
            found
        };
        for terms in DIVISORS.into_iter().flat_map(|a| [[a, 17], [2, a]]) {
            let fits = |document: &Term| terms.iter().all(|term| document.is_multiple_of(*term));
            assert_eq!(find(&terms), (0..documents as Term).filter(fits).collect::<Vec<_>>(), "{terms:?}");
        }
        let last = documents as Term - 1;
        assert_eq!(find(&[OWN + last, 1]), [last]);
        for absent in [0, 3, Term::MAX] {
            assert!(find(&[absent, 1]).is_empty());
        }
    }

    #[test]
    fn lists_and_bits_give_the_documents_that_have_all_terms() {
        for documents in [1, 127, 128, 129, 2_048, MOST_DOCUMENTS] {
            assert_finds_multiples(documents);
        }
    }
}
