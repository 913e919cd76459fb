//! Which of an assistant's replies tell again what some memories say.
//!
//! It goes by words. Where a memory that stays explains a reply better, the reply is taken to be about that one.

use std::collections::{BTreeSet, HashSet};

use synapse_base::Result;
use synapse_store::{Db, sql};
use unicode_segmentation::UnicodeSegmentation;

use crate::ids::MemoryId;
use crate::text::normalized;
use crate::text::words::{Class, Word, content_stems, stems, words};
use crate::{Record, Scope, Voice};

/// Shorter text is looked for only as a whole message: "no" is a part of too many.
const QUOTABLE_BYTES: usize = 12;

#[derive(Default, Clone)]
pub struct Topic {
    texts: BTreeSet<String>,
    /// These are the words with content of each sentence that a person or a document said.
    sentences: Vec<Vec<Word>>,
    /// These are the stems of each memory that stays and has a word in common with them.
    others: Vec<HashSet<String>>,
}

/// What a reply, with its question, has in common with one sentence.
struct Overlap<'t> {
    sentence_words: usize,
    shared_words: usize,
    in_reply: Vec<&'t Word>,
}

impl Topic {
    pub(crate) fn add(&mut self, record: &Record) {
        self.texts.insert(normalized(&record.content));
        if record.voice == Voice::Assistant {
            return;
        }
        for sentence in record.content.unicode_sentences() {
            let mut seen = HashSet::new();
            let mut words = words(sentence);
            words.retain(|word| word.has_content() && seen.insert(word.stem().to_owned()));
            self.sentences.push(words);
        }
    }

    /// Reads what else the people of `scope` have said, apart from the memories `own`.
    pub(crate) async fn learn_others(&mut self, db: &Db, scope: &Scope, own: &[MemoryId]) -> Result<()> {
        let select = sql!(
            scope.workspace,
            "SELECT id, content FROM memories WHERE workspace_id = $1 AND scope = $2 AND voice <> 'assistant'",
            &scope.key
        );
        let own_stems: HashSet<_> = self.sentences.iter().flatten().map(|word| word.stem().to_owned()).collect();
        self.others.clear();
        for (id, content) in db.all::<(MemoryId, String)>(select).await? {
            let stems = stems(&content);
            if !own.contains(&id) && !stems.is_disjoint(&own_stems) {
                self.others.push(stems);
            }
        }
        Ok(())
    }

    pub fn is_quoted_in(&self, content: &str) -> bool {
        let content = normalized(content);
        self.texts.iter().any(|text| content == *text || (text.len() >= QUOTABLE_BYTES && quotes(&content, text)))
    }

    /// Whether `reply` quotes the topic, answers it or says it in other words. This is sure enough to erase the reply.
    pub fn is_retold_in(&self, question: &str, reply: &str) -> bool {
        self.is_found_in(question, reply, |overlap| {
            let has_value = overlap.in_reply.iter().any(|word| word.class != Class::Plain);
            overlap.shared_words >= 2 && (has_value || 3 * overlap.shared_words > 2 * overlap.sentence_words)
        })
    }

    /// This asks for less, which is enough to take an old value out of the reply.
    pub(crate) fn is_touched_in(&self, question: &str, reply: &str) -> bool {
        self.is_found_in(question, reply, |overlap| overlap.shared_words >= overlap.sentence_words.min(2))
    }

    fn is_found_in(&self, question: &str, reply: &str, is_enough: impl Fn(&Overlap<'_>) -> bool) -> bool {
        if self.is_quoted_in(question) || self.is_quoted_in(reply) {
            return true;
        }
        let in_reply = stems(reply);
        let in_either = &in_reply | &stems(question);
        self.sentences.iter().any(|sentence| {
            let overlap = Overlap {
                sentence_words: sentence.len(),
                shared_words: sentence.iter().filter(|word| in_either.contains(word.stem())).count(),
                in_reply: sentence.iter().filter(|word| in_reply.contains(word.stem())).collect(),
            };
            let has_identifier = overlap.in_reply.iter().any(|word| word.class == Class::Identifier);
            if overlap.in_reply.is_empty() || !(has_identifier || is_enough(&overlap)) {
                return false;
            }
            let said = &content_stems(question) | &content_stems(reply);
            let explains_it_better = |other: &HashSet<String>| {
                overlap.in_reply.iter().all(|word| other.contains(word.stem()))
                    && other.intersection(&said).count() > overlap.shared_words
            };
            !self.others.iter().any(explains_it_better)
        })
    }
}

/// "Room 1" is not in "room 12".
fn quotes(content: &str, text: &str) -> bool {
    let goes_on = |c: char| c.is_ascii_alphanumeric();
    content
        .match_indices(text)
        .any(|(at, _)| !content[..at].ends_with(goes_on) && !content[at + text.len()..].starts_with(goes_on))
}
