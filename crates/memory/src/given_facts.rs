//! The facts that a caller's own model drew from an exchange. They are kept like those of the memory model.

use synapse_base::limits::{FACT_CHARS, GIVEN_FACTS};
use synapse_base::{Result, refuse};
use synapse_store::Tx;

use crate::ids::MemoryId;
use crate::rows::facts::save_fact;
use crate::rows::write::Analysed;
use crate::text::phrases::{Cue, Wording};
use crate::text::transcript::Utterance;
use crate::text::words::{content_stems, stems};
use crate::text::{is_small_talk, one_line, redact};
use crate::{Kind, Record, Scope, Voice};

pub(crate) struct GivenFact {
    fact: Analysed,
    /// This is the position of its episode among the document's memories.
    source: usize,
}

/// Returns the texts that are to be kept.
pub(crate) fn checked(facts: &[String], utterances: &[Utterance]) -> Result<Vec<String>> {
    if facts.len() > GIVEN_FACTS || facts.iter().any(|fact| fact.chars().count() > FACT_CHARS) {
        refuse!(
            LimitExceeded,
            "`facts` takes up to {GIVEN_FACTS} texts of {FACT_CHARS} characters, so nothing was saved. Send one short \
             sentence for each fact."
        );
    }
    let mut texts: Vec<_> = facts.iter().map(|fact| redact(&one_line(fact))).filter(|fact| !fact.is_empty()).collect();
    let said_by = |voice| utterances.iter().filter(move |it| it.voice == voice).map(|it| it.text.as_str());
    // If the person has said nothing, a fact in the words of the reply is the assistant's own.
    if !texts.is_empty() && said_by(Voice::Person).all(is_small_talk) {
        let in_reply = stems(&said_by(Voice::Assistant).collect::<Vec<_>>().join(" "));
        texts.retain(|fact| {
            let own = content_stems(fact);
            2 * own.intersection(&in_reply).count() < own.len()
        });
    }
    Ok(texts)
}

impl GivenFact {
    /// Its source is the person's episode that has most of its words.
    pub(crate) fn new(text: &str, records: &[Record]) -> Result<Self> {
        let own = stems(text);
        let episodes = records.iter().enumerate().filter(|(_, record)| record.voice == Voice::Person);
        let Some((source, episode)) = episodes.max_by_key(|(_, it)| stems(&it.content).intersection(&own).count())
        else {
            refuse!(
                InvalidArguments,
                "`facts` must come with what a person said. Send a conversation, or leave them out."
            );
        };
        let kind = if Wording::new(text).has(Cue::Taste) { Kind::Preference } else { Kind::Fact };
        Ok(Self { fact: episode.fact(kind, text, episode.day.0).into(), source })
    }

    pub(crate) fn id(&self) -> &MemoryId {
        &self.fact.record.id
    }

    /// `ids` are those that the document's memories were saved under. An episode that was said before has its old one.
    pub(crate) async fn save(&self, tx: &Tx, scope: &Scope, generation: i64, ids: &[MemoryId]) -> Result<MemoryId> {
        let mut fact = self.fact.clone();
        fact.record.source_id = Some(ids[self.source].clone());
        save_fact(tx, scope, generation, &fact, &ids[self.source]).await
    }
}
