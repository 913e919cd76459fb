//! One memory in RAM, with all that ranking and the profile read from its text.

use std::sync::OnceLock;

use synapse_base::Result;
use synapse_search::Vector;
use synapse_search::terms::{self, Term};
use synapse_store::{FromRow, Value};

use super::query::Purpose;
use crate::profile::Disclosures;
use crate::rows::record::RECORD_COLUMNS;
use crate::text::gist::Gist;
use crate::text::phrases::{Cue, Wording};
use crate::text::sentences::{Sentence, sentence_of_fact, sentences};
use crate::text::window::{NamedDays, Window};
use crate::{Kind, Record, Voice};

pub(crate) struct Entry {
    pub(crate) record: Record,
    pub(crate) terms: Box<[Term]>,
    pub(crate) is_english: Option<bool>,
    pub(crate) vector_model: String,
    pub(crate) vector: Option<Vector>,
    /// A message that is one statement has none of these.
    pub(crate) statement_vectors: Box<[Vector]>,
    pub(crate) manner: Manner,
    pub(crate) disclosures: Option<Box<Disclosures>>,
    /// Few memories ever need these two.
    named_days: OnceLock<Box<[Window]>>,
    gist: OnceLock<Box<Gist>>,
}

/// How something is said. All but the first two go by its statements alone.
pub(crate) struct Manner {
    pub(crate) asks: bool,
    pub(crate) only_asks: bool,
    pub(crate) is_about_the_speaker: bool,
    /// It begins as "My sister lives…" or "Tom works…" does.
    pub(crate) is_about_someone_else: bool,
    /// A person says what they like, avoid or cannot do.
    pub(crate) tells_a_taste: bool,
    pub(crate) tells_when: bool,
    pub(crate) has_a_name: bool,
}

impl FromRow for Entry {
    fn from_row(mut row: Vec<Value>) -> Result<Self> {
        type Bytes = Vec<u8>;
        let (is_english, terms, vector_model, vector, statement_vectors) =
            <(Option<bool>, Bytes, String, Option<Bytes>, Option<Bytes>)>::from_row(row.split_off(RECORD_COLUMNS))?;
        let width = vector.as_ref().map_or(1, |bytes| bytes.len().max(1));
        Ok(Self {
            terms: terms::from_bytes(&terms),
            is_english,
            vector_model,
            vector: vector.map(|bytes| Vector::from_bytes(&bytes)),
            statement_vectors: statement_vectors
                .unwrap_or_default()
                .chunks_exact(width)
                .map(Vector::from_bytes)
                .collect(),
            ..Self::without_terms(Record::from_row(row)?)
        })
    }
}

fn sentences_of(record: &Record) -> Vec<Sentence<'_>> {
    if record.source_id.is_some() { vec![sentence_of_fact(&record.content)] } else { sentences(&record.content) }
}

impl Entry {
    pub(crate) fn without_terms(record: Record) -> Self {
        let sentences = sentences_of(&record);
        let disclosures = Disclosures::read(&record, &sentences);
        let manner = Manner::of(&record, &sentences, disclosures.as_deref());
        Self {
            record,
            terms: Box::default(),
            is_english: None,
            vector_model: String::new(),
            vector: None,
            statement_vectors: Box::default(),
            manner,
            disclosures,
            named_days: OnceLock::new(),
            gist: OnceLock::new(),
        }
    }

    /// Whether its text names days of `window`, as "yesterday" does when it is said the day after.
    pub(super) fn tells_of(&self, window: Window) -> bool {
        let said = self.record.day.0;
        let read = || {
            let statements = sentences_of(&self.record).into_iter().filter_map(|sentence| sentence.statement);
            statements.filter_map(|statement| Some(NamedDays::in_text(&statement, said)?.window)).collect()
        };
        self.named_days.get_or_init(read).iter().any(|told| window.is_meant_by(*told, said))
    }

    pub(crate) fn gist(&self) -> &Gist {
        self.gist.get_or_init(|| Gist::of(&self.record.content).into())
    }

    /// Between people a question is a part of the talk. To an agent it is mostly an errand, and soon of no interest.
    pub(super) fn is_an_errand(&self, purpose: Purpose) -> bool {
        let is_said_to_an_agent = self.record.kind == Kind::Episode && self.record.is_by_the_user();
        self.manner.asks && is_said_to_an_agent && purpose != Purpose::EarlierQuestion
    }

    pub(super) fn bytes(&self) -> usize {
        let metadata =
            self.record.metadata.as_ref().map_or(0, |metadata| 4 * synapse_base::json::byte_size(&metadata.0));
        let vectors = self.vector.iter().chain(&self.statement_vectors).map(Vector::dimensions).sum::<usize>();
        2 * size_of::<Self>() + self.record.content.len() + 4 * self.terms.len() + vectors + metadata
    }
}

impl Manner {
    fn of(record: &Record, sentences: &[Sentence<'_>], disclosures: Option<&Disclosures>) -> Self {
        let statements = || sentences.iter().filter_map(|sentence| sentence.statement.as_ref());
        let has = |cue| statements().any(|statement| statement.has(cue));
        let has_a_claim = disclosures.is_some_and(Disclosures::has_a_claim);
        Self {
            asks: sentences.iter().any(|sentence| sentence.asks),
            only_asks: statements().next().is_none(),
            is_about_the_speaker: record.source_id.is_some() || has_a_claim || has(Cue::FirstPerson),
            is_about_someone_else: disclosures.is_some_and(Disclosures::has_a_named_subject)
                || statements().next().is_some_and(has_someone_else_as_its_subject),
            tells_a_taste: record.kind == Kind::Preference
                || has_a_claim
                || (record.voice == Voice::Person && has(Cue::Taste)),
            tells_when: has(Cue::Time),
            has_a_name: statements().any(|statement| has_a_name(statement.written)),
        }
    }
}

fn has_someone_else_as_its_subject(statement: &Wording<'_>) -> bool {
    let Some(other) = statement.find(Cue::OtherPerson) else { return false };
    !statement.has(Cue::Together)
        && statement.find(Cue::Verb).is_some_and(|verb| (other.start..=other.end + 1).contains(&verb.start))
}

/// A name after a comma is mostly that of whom one speaks to, so it does not count.
pub(super) fn has_a_name(statement: &str) -> bool {
    let is_capitalised =
        |word: &str| word.starts_with(char::is_uppercase) && word.chars().nth(1).is_some_and(char::is_lowercase);
    let words = statement.split(' ');
    words.clone().zip(words.skip(1)).any(|(before, word)| before.ends_with(char::is_lowercase) && is_capitalised(word))
}
