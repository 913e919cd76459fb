//! Takes a query apart.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use jiff::civil::Date;
use synapse_search::fusion::MAX_QUERY_WORDS;
use synapse_search::terms::{self, fold};

use super::index::Index;
use crate::text::dates::Window;

const WHEN_PHRASES: [&str; 8] =
    ["when ", "how long", "what year", "which year", "what month", "which month", "what day", "what date"];

static ABOUT_MEMORY: LazyLock<Vec<terms::Term>> =
    LazyLock::new(|| terms::analyze("know remember recall tell told everything anything user").terms);

pub(super) struct Question {
    /// This is the query without the speakers that it names, who are matched separately.
    pub(super) topic: String,
    pub(super) speakers: HashSet<String>,
    pub(super) words: terms::Query,
    pub(super) window: Option<Window>,
    pub(super) asks_when: bool,
    /// "What do you know about me?" names no topic, yet all that the person said answers it.
    pub(super) is_open: bool,
}

impl Question {
    pub(super) fn new(query: &str, indexes: &[Arc<Index>], today: Date) -> Self {
        let bare_words: Vec<_> = query.split_whitespace().map(bare).collect();
        let speakers = speakers_named_in(&bare_words, indexes);
        let name_parts: HashSet<_> = speakers.iter().flat_map(|speaker| speaker.split(' ')).map(bare).collect();
        let mut topic_words = Vec::new();
        for (word, bare_word) in query.split_whitespace().zip(&bare_words) {
            if !name_parts.contains(bare_word) {
                topic_words.push(word);
            }
        }
        let topic = topic_words.join(" ");

        let lowercase = query.trim_start().to_lowercase();
        let mut words = terms::analyze_query(&topic);
        let has_no_topic =
            words.is_english == Some(true) && words.words.iter().all(|word| ABOUT_MEMORY.contains(&word.terms[0]));
        let is_about_the_user = speakers.iter().all(|speaker| speaker == "User")
            && [" me", " user", "am i"].iter().any(|who| lowercase.contains(who));
        words.words.truncate(MAX_QUERY_WORDS);
        Self {
            topic,
            speakers,
            words,
            window: Window::named_in(query, today),
            asks_when: WHEN_PHRASES.iter().any(|phrase| lowercase.starts_with(phrase)),
            is_open: has_no_topic && is_about_the_user,
        }
    }
}

/// A first name is enough to name a speaker.
fn speakers_named_in(bare_words: &[String], indexes: &[Arc<Index>]) -> HashSet<String> {
    let words: HashSet<_> = bare_words.iter().collect();
    let is_named = |speaker: &&String| words.contains(&bare(speaker.split(' ').next().unwrap_or_default()));
    indexes.iter().flat_map(|index| &index.speakers).filter(is_named).cloned().collect()
}

fn bare(word: &str) -> String {
    fold(word).trim_matches(|c: char| !c.is_alphanumeric()).trim_end_matches("'s").to_owned()
}
