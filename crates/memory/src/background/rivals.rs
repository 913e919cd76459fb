//! Lets a fact that the caller gave supersede those that it makes untrue. This goes by words, and needs no model.

use synapse_base::Result;
use synapse_store::Tx;
use synapse_store::jobs::{Job, Then};
use synapse_tasks::run_blocking;

use crate::ids::MemoryId;
use crate::recall::entry::Entry;
use crate::rows::changes::next_generation_if_kept;
use crate::rows::facts::supersede;
use crate::{Memory, Record, Scope};

struct Rivals {
    older: Record,
    newer: Record,
}

impl Memory {
    /// `records` are the memories of one ingestion.
    pub(super) async fn supersede_rivals(&self, job: &Job, scope: &Scope, records: &[Record]) -> Result<()> {
        let given: Vec<_> = records.iter().filter(|it| it.is_a_current_fact()).map(|it| it.id.clone()).collect();
        if given.is_empty() {
            return Ok(());
        }
        let Some(index) = self.indexes.of(&self.store, std::slice::from_ref(scope)).await?.pop() else { return Ok(()) };
        let find = move || {
            let facts: Vec<_> =
                index.entries.iter().map(|it| &**it).filter(|it| it.record.is_a_current_fact()).collect();
            rivals_among(&facts, &given)
        };
        let rivals = run_blocking(find).await?;
        if !rivals.is_empty() {
            let scope = scope.clone();
            job.fenced(&self.store, Then::GoOn, |tx| supersede_if_unchanged(tx, scope, rivals)).await?;
        }
        Ok(())
    }
}

/// A given fact may be the older of two, if its conversation was imported late. Facts that came together are no rivals.
fn rivals_among(facts: &[&Entry], given: &[MemoryId]) -> Vec<Rivals> {
    let (own, others): (Vec<&Entry>, Vec<&Entry>) = facts.iter().partition(|fact| given.contains(&fact.record.id));
    let mut rivals = Vec::new();
    for fact in own {
        for &other in others.iter().filter(|other| other.record.speaker == fact.record.speaker) {
            let (older, newer) =
                if other.record.said_at <= fact.record.said_at { (other, fact) } else { (fact, other) };
            if newer.gist().supersedes(older.gist()) {
                rivals.push(Rivals { older: older.record.clone(), newer: newer.record.clone() });
            }
        }
    }
    rivals
}

/// Either fact may have been corrected, erased or said again since it was read.
async fn supersede_if_unchanged(tx: Tx, scope: Scope, all: Vec<Rivals>) -> Result<()> {
    let Some(generation) = next_generation_if_kept(&tx, &scope.workspace, &scope.key).await? else { return Ok(()) };
    for Rivals { older, newer } in all {
        let older_now = Record::find(&tx, &scope, &older.id).await?;
        let newer_now = Record::find(&tx, &scope, &newer.id).await?;
        let is_as_read = |now: &Record| now.content == older.content && now.said_at == older.said_at;
        if older_now.is_some_and(|now| now.is_a_current_fact() && is_as_read(&now))
            && newer_now.is_some_and(|now| now.content == newer.content)
        {
            supersede(&tx, &scope, generation, &older.id, &newer.id, newer.day).await?;
        }
    }
    Ok(())
}
