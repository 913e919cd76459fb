//! Saves the facts that the memory model proposed.
//!
//! The model only proposes. What it says is applied row by row to the store as it is by then, so nothing that was added
//! or deleted during the call is undone.

use std::collections::HashSet;

use serde::Deserialize;
use synapse_base::Result;
use synapse_base::limits::FACT_CHARS;
use synapse_base::words::prefix;
use synapse_store::Tx;

use crate::rows::changes::next_generation_if_kept;
use crate::rows::facts::{save_fact, supersede};
use crate::rows::write::Analysed;
use crate::text::{normalized, one_line, redact};
use crate::{Kind, Record, Scope, Voice};

#[derive(Clone, Deserialize)]
pub(super) struct Proposal {
    turn: usize,
    kind: Kind,
    text: String,
    date: Option<String>,
    supersedes: Option<Vec<usize>>,
}

/// One reply of the model, with the two numbered lists that its prompt showed.
#[derive(Clone)]
pub(super) struct Proposals {
    pub(super) scope: Scope,
    pub(super) episodes: Vec<Record>,
    pub(super) known: Vec<Record>,
    pub(super) items: Vec<Proposal>,
}

impl Proposals {
    /// Returns the facts that are new.
    pub(super) async fn apply(self, tx: Tx) -> Result<Vec<Record>> {
        let scope = &self.scope;
        let Some(generation) = next_generation_if_kept(&tx, &scope.workspace, &scope.key).await? else {
            return Ok(Vec::new());
        };
        let mut removed_meanwhile = HashSet::new();
        for fact in &self.known {
            if !is_unchanged(&tx, scope, fact).await? {
                removed_meanwhile.insert(normalized(&fact.content));
            }
        }
        let mut new_facts = Vec::new();
        for proposal in &self.items {
            let Some(episode) = numbered(&self.episodes, proposal.turn) else { continue };
            let Some(fact) = proposal.to_fact(episode) else { continue };
            if removed_meanwhile.contains(&normalized(&fact.content)) || !is_unchanged(&tx, scope, episode).await? {
                continue;
            }
            let fact = Analysed::from(fact);
            let id = save_fact(&tx, scope, generation, &fact, &episode.id).await?;
            let contradicted = proposal.supersedes.iter().flatten().filter_map(|number| numbered(&self.known, *number));
            for old in contradicted.filter(|old| old.id != id) {
                // An old conversation may be imported late. What was said last is what holds.
                if old.said_at <= episode.said_at {
                    supersede(&tx, scope, generation, &old.id, &id, episode.day).await?;
                } else if is_unchanged(&tx, scope, old).await? {
                    supersede(&tx, scope, generation, &id, &old.id, old.day).await?;
                }
            }
            if id == fact.record.id {
                new_facts.push(fact.record);
            }
        }
        Ok(new_facts)
    }
}

impl Proposal {
    /// Returns `None` for a proposal that breaks the instructions.
    fn to_fact(&self, episode: &Record) -> Option<Record> {
        let text = redact(prefix(&one_line(&self.text), FACT_CHARS));
        if text.is_empty() || self.kind == Kind::Episode || episode.voice != Voice::Person {
            return None;
        }
        let day = match &self.date {
            Some(date) if self.kind == Kind::TemporalEvent => date.parse().unwrap_or(episode.day.0),
            _ => episode.day.0,
        };
        Some(episode.fact(self.kind, &text, day))
    }
}

/// The prompt's lists start at 1.
fn numbered(records: &[Record], number: usize) -> Option<&Record> {
    records.get(number.checked_sub(1)?)
}

async fn is_unchanged(tx: &Tx, scope: &Scope, record: &Record) -> Result<bool> {
    let current = Record::find(tx, scope, &record.id).await?;
    Ok(current.is_some_and(|current| current.content == record.content))
}
