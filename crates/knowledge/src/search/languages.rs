//! Keeps words from deciding between two languages.
//!
//! Only a passage in the query's language can share its words. In a base that mixes languages, a German notice with two
//! of a German question's words would so beat the English page that answers it.

use synapse_base::Result;
use synapse_base::words::prefix;

use super::stored::StoredPassages;
use crate::rank::Ranker;

/// This much of a passage tells its language.
const SAMPLE_CHARS: usize = 400;

/// Gives the passages that are closest in meaning their due, if they are in another language than the best by words.
pub(super) async fn even_out(stored: &mut StoredPassages<'_>, ranker: &mut Ranker) -> Result<()> {
    let Some(handicaps) = ranker.handicaps() else { return Ok(()) };
    let mut language_of = async |key| -> Result<_> {
        Ok(whatlang::detect_lang(prefix(&stored.get(ranker, key).await?.text, SAMPLE_CHARS)))
    };
    let language_of_the_words = language_of(handicaps.best_by_words).await?;
    let mut foreign = Vec::new();
    for handicap in handicaps.of_the_closest {
        if language_of(handicap.key).await? != language_of_the_words {
            foreign.push(handicap);
        }
    }
    ranker.make_up_for(&foreign);
    Ok(())
}
