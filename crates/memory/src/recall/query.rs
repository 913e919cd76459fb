//! Takes a query apart.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use jiff::civil::Date;
use synapse_search::bm25::MAX_QUERY_WORDS;
use synapse_search::terms;

use super::entry::has_a_name;
use super::index::Index;
use super::speakers::NamedSpeakers;
use crate::text::one_line;
use crate::text::phrases::{Cue, Wording};
use crate::text::transcript::THE_USER;
use crate::text::window::{Form, NamedDays, Window};

/// In "what did I mention about Rome", "mention" counts for this share of a word. It is small because a root is taken
/// of the score by words: "what kind of" must not find "kind words".
const FRAMING_WORD: f32 = 0.02;

/// What a query is after.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// "Where do I live?" is answered by a memory.
    Fact,
    /// "Which hotel should I book?" is not, but a memory of the person's tastes and needs bears on it.
    Advice,
    /// "What did I ask about Lisbon?"
    EarlierQuestion,
    /// "Hotels in Rome" may be after a fact or after advice.
    Unclear,
}

pub(super) struct Query {
    /// These are the texts to embed: the query in the first person, and its bare topic if that is another text. A model
    /// is swayed by how a thing is asked, and less so over two phrasings.
    pub(super) phrasings: Vec<String>,
    /// These leave out the speakers, who are matched separately.
    pub(super) words: terms::Query,
    /// This counts the words that tell what it is about. "What did I say yesterday?" has none.
    pub(super) topic_words: usize,
    pub(super) speakers: HashSet<String>,
    pub(super) purpose: Purpose,
    pub(super) window: Option<Window>,
    /// The window is when something was said, and not when it happened.
    pub(super) asks_what_was_said: bool,
    pub(super) asks_when: bool,
    /// "Where do I live?" is not answered by where someone else lives.
    pub(super) asks_of_oneself: bool,
    /// "What do you know about me?" names no topic, yet all that the person said answers it.
    pub(super) is_open: bool,
}

impl Query {
    pub(super) fn new(text: &str, indexes: &[Arc<Index>], today: Date) -> Self {
        let wording = Wording::new(text);
        let named = NamedSpeakers::in_query(text, indexes);
        let days = NamedDays::in_text(&wording, today);
        let purpose = Purpose::of(&wording, &named);

        let lead_ins = wording.find_any(&[Cue::AboutSaying, Cue::AboutMemory]);
        let mut framing = wording.find_any(&[Cue::AboutAsking, Cue::AboutPerson]);
        framing.extend(lead_ins.clone());
        framing.extend(named.spans.clone());
        let words_beside_the_framing = words_without(&wording, &framing).words;
        framing.extend(days.as_ref().map(|days| days.phrase.clone()));
        let topic_words = words_without(&wording, &framing).words.len();

        // "What should I cook today?" does not ask what was said today.
        let is_looking_back = wording.has(Cue::AboutPast) || topic_words == 0;
        let days = days.filter(|days| match days.form {
            Form::Past => true,
            Form::Calendar => purpose != Purpose::Advice,
            Form::Current => is_looking_back,
        });
        // The "yesterday" of a query is not the "yesterday" of a memory.
        let relative = days.as_ref().filter(|days| days.form != Form::Calendar).map(|days| days.phrase.clone());
        let mut left_out = named.spans.clone();
        left_out.extend(relative.clone());
        let mut words = words_without(&wording, &left_out);
        for word in &mut words.words {
            if !words_beside_the_framing.iter().any(|kept| kept.is_same_as(word)) {
                word.weight *= FRAMING_WORD;
            }
        }

        let mut phrasings = vec![in_the_first_person(&wording, &named, relative)];
        left_out.extend(lead_ins);
        let bare_topic = one_line(&wording.without(&left_out));
        if topic_words > 0 && bare_topic != phrasings[0] {
            phrasings.push(bare_topic);
        }

        let asks_what_was_said =
            purpose == Purpose::EarlierQuestion || (wording.has(Cue::AboutSaying) && wording.has(Cue::AboutPast));
        let is_about_the_user = asks_what_was_said
            || wording.has(Cue::AboutPerson)
            || named.speakers.contains(THE_USER)
            || (wording.has(Cue::AboutMemory) && wording.has(Cue::FirstPerson));
        let may_mean_someone_else = wording.has(Cue::OtherPerson) || wording.has(Cue::Possessive) || has_a_name(text);
        Self {
            phrasings,
            words,
            topic_words,
            purpose,
            asks_what_was_said,
            asks_when: wording.has(Cue::AsksWhen),
            asks_of_oneself: purpose == Purpose::Fact
                && wording.has(Cue::FirstPerson)
                && !wording.has(Cue::AsksWho)
                && !(asks_what_was_said || may_mean_someone_else),
            is_open: topic_words == 0 && days.is_none() && is_about_the_user && !named.has_others_than_the_user(),
            window: days.map(|days| days.window),
            speakers: named.speakers,
        }
    }

    /// Returns the days of a query that names nothing else.
    pub(super) fn only_days(&self) -> Option<Window> {
        self.window.filter(|_| self.topic_words == 0)
    }
}

fn words_without(query: &Wording<'_>, spans: &[Range<usize>]) -> terms::Query {
    let mut words = terms::analyze_query(&query.without(spans));
    words.words.truncate(MAX_QUERY_WORDS);
    words
}

/// Memories are in their speakers' own words, so "Where did Ana hike?" is closest to them as "Where did I hike?".
fn in_the_first_person(query: &Wording<'_>, named: &NamedSpeakers, left_out: Option<Range<usize>>) -> String {
    let pronouns = if named.has_others_than_the_user() { query.first_person_pronouns() } else { &[] };
    let pronoun = pronouns.first().copied().unwrap_or_default();
    let possessive = pronouns.get(1).copied().unwrap_or(pronoun);
    let mut text = String::new();
    for (at, c) in query.written.char_indices() {
        match named.spans.iter().chain(&left_out).find(|span| span.contains(&at)) {
            Some(span) if span.start == at && named.spans.contains(span) => {
                let is_a_possessive = query.written[span.clone()].contains(['\'', '’']);
                text += if is_a_possessive { possessive } else { pronoun };
            }
            Some(_) => {}
            None => text.push(c),
        }
    }
    // A name of two words has become two pronouns.
    let mut words: Vec<_> = text.split_whitespace().collect();
    words.dedup_by(|a, b| *a == pronoun && *b == pronoun);
    words.join(" ").replace(&format!(" {pronoun} {possessive} "), &format!(" {possessive} "))
}

impl Purpose {
    fn of(query: &Wording<'_>, named: &NamedSpeakers) -> Self {
        if query.has(Cue::AboutAsking) {
            Self::EarlierQuestion
        } else if query.has(Cue::AboutPast) || query.has(Cue::AsksWhen) || named.has_others_than_the_user() {
            Self::Fact
        } else if query.has(Cue::AsksAdvice) {
            Self::Advice
        } else if query.has(Cue::AsksWho)
            || (query.has(Cue::QuestionStart) && query.has(Cue::FirstPerson) && !query.has(Cue::Taste))
        {
            Self::Fact
        } else {
            Self::Unclear
        }
    }

    /// Returns how likely it is that advice is wanted.
    pub(super) fn advice(self) -> f32 {
        match self {
            Self::Fact | Self::EarlierQuestion => 0.0,
            Self::Unclear => 0.5,
            Self::Advice => 1.0,
        }
    }
}
