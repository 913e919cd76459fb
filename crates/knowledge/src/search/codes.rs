//! Finds the passages that have a query's codes in any spelling.

use std::collections::BTreeSet;

use synapse_base::Result;
use synapse_search::terms::codes::{Code, Cuts, codes_in};
use synapse_search::terms::{QueryWord, analyze_query};
use synapse_tasks::run_blocking;

use super::stored::StoredPassages;
use crate::index::{Index, Slot};
use crate::rank::{PassageKey, Ranker, Word};

/// Terms do not say whether a code's pieces stand together, so passages are read to see. A code whose pieces are in
/// more passages than this is taken on trust, in its usual spellings.
const MOST_PASSAGES_READ: usize = 100;

/// The passages that have the pieces of a code.
struct Sightings {
    code: Code,
    passages: Vec<PassageKey>,
    needs_reading: bool,
}

/// Makes each passage that has a code count as holding all the code's words.
pub(super) async fn match_codes(
    stored: &mut StoredPassages<'_>,
    ranker: Ranker,
    query: &str,
    words: &mut Vec<Word>,
) -> Result<Ranker> {
    let codes = codes_in(query);
    if codes.is_empty() {
        return Ok(ranker);
    }
    let find_all = move || (codes.into_iter().map(|code| find(&ranker, code)).collect::<Vec<_>>(), ranker);
    let (sightings, ranker) = run_blocking(find_all).await?;
    for Sightings { code, passages, needs_reading } in sightings {
        let mut holders = Vec::new();
        for key in passages {
            if !needs_reading || code.is_in(&stored.get(&ranker, key).await?.text) {
                holders.push(key);
            }
        }
        let own_words = analyze_query(&code.written).words;
        for word in words.iter_mut().filter(|word| own_words.iter().any(|own| own.is_same_as(&word.word))) {
            word.other_holders.extend(&holders);
        }
        // The whole code is one more word, which a passage with only its pieces lacks.
        if own_words.len() > 1 && needs_reading && !holders.is_empty() {
            words.push(Word { word: QueryWord { terms: Vec::new(), weight: 1.0 }, other_holders: holders });
        }
    }
    Ok(ranker)
}

fn find(ranker: &Ranker, code: Code) -> Sightings {
    let passages_with = |cuts| {
        let slots_by_base = ranker.indexes.iter().map(|index| slots_with_pieces(index, &code, cuts)).enumerate();
        slots_by_base.flat_map(|(base, slots)| slots.into_iter().map(move |slot| PassageKey { base, slot })).collect()
    };
    let mut passages: Vec<_> = passages_with(Cuts::Anywhere);
    if passages.len() > MOST_PASSAGES_READ {
        passages = passages_with(Cuts::Usual);
    }
    Sightings { needs_reading: passages.len() <= MOST_PASSAGES_READ, passages, code }
}

/// Returns the passages that hold every piece of some spelling.
fn slots_with_pieces(index: &Index, code: &Code, cuts: Cuts) -> BTreeSet<Slot> {
    // These passages hold pieces that spell the code up to each place. Where nothing had to be held yet, all do.
    let mut reaching = vec![BTreeSet::new(); code.length() + 1];
    let mut is_reached_by_all = vec![false; code.length() + 1];
    is_reached_by_all[0] = true;
    for piece in code.pieces(cuts) {
        let start = piece.span.start;
        let end = piece.span.end;
        if reaching[start].is_empty() && !is_reached_by_all[start] {
            continue;
        }
        let holders = index.holders(&piece.terms).into_iter().map(|posting| posting.slot());
        let mut going_on: Vec<_> =
            holders.filter(|slot| is_reached_by_all[start] || reaching[start].contains(slot)).collect();
        if piece.is_stop_word && cuts == Cuts::Anywhere {
            going_on.extend(&reaching[start]);
            is_reached_by_all[end] |= is_reached_by_all[start];
        }
        reaching[end].extend(going_on);
    }
    reaching.pop().unwrap_or_default()
}
