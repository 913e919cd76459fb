//! Carries a correction to the other places that hold the old value. They change in that value, and in nothing else.

use std::collections::HashSet;
use std::sync::Arc;

use synapse_base::Result;
use synapse_store::{Tx, sql};

use crate::record::{next_generation_if_kept, rewrite};
use crate::text::rewording::{MARK, Mending, Rewording};
use crate::text::words::{Word, content_stems, stems};
use crate::topic::Topic;
use crate::{Level, Record, Scope, copies, erase};

/// Takes an old value out of what was said in one scope.
pub struct Mender {
    pub scope: Scope,
    rewording: Arc<Rewording>,
    topic: Topic,
    /// False for a scope that only reads the corrected memory. What its people said is their own.
    has_the_memory: bool,
}

impl Mender {
    /// What a person's message becomes. `None` if it stays.
    pub fn question(&self, question: &str) -> Option<String> {
        if !self.has_the_memory {
            return None;
        }
        if self.topic.is_quoted_in(question) {
            return self.rewording.apply(question, Mending::Restate);
        }
        self.rewording.apply(question, Mending::RestateIdentifiers).filter(|_| self.topic.is_touched_in("", question))
    }

    /// What a text of the assistant's, or of its tools, becomes. `None` if it stays.
    pub fn reply(&self, question: &str, reply: &str) -> Option<String> {
        let mending = if self.has_the_memory { Mending::Blank } else { Mending::BlankIdentifiers };
        self.rewording.apply(reply, mending).filter(|_| self.topic.is_touched_in(question, reply))
    }

    async fn mend_copies(&self, tx: &Tx, replies: Vec<copies::Reply>) -> Result<()> {
        for reply in replies {
            if let Some(content) = self.reply(&reply.question, &reply.content)
                && let Some(record) = Record::find(tx, &self.scope, &reply.id).await?
            {
                rewrite(tx, &self.scope, Record { content, ..record }).await?;
            }
        }
        for (message, question) in copies::messages(tx, &self.scope).await? {
            let mended = match question {
                Some(question) => self.reply(&question, &message.content),
                None => self.question(&message.content),
            };
            if let Some(content) = mended {
                message.rewrite(tx, &self.scope, &content).await?;
            }
        }
        Ok(())
    }
}

/// A correction's reach: the memory, and its other forms.
pub(crate) struct Spread {
    scope: Scope,
    old: Record,
    rewording: Rewording,
}

impl Spread {
    pub(crate) fn new(scope: &Scope, old: Record, new_text: &str) -> Self {
        Self { scope: scope.clone(), rewording: Rewording::new(&old.content, new_text), old }
    }

    /// Mends all that memory keeps, but the corrected row. Returns a mender for each scope whose chats may need it too.
    pub(crate) async fn mend(mut self, tx: &Tx) -> Result<Vec<Mender>> {
        // Read first, while their questions still have the old words.
        let mut replies = copies::replies(tx, &self.scope).await?;
        replies.retain(|reply| reply.id != self.old.id);

        let forms = self.mend_other_forms(tx).await?;
        let mut topic = Topic::default();
        forms.iter().for_each(|form| topic.add(form));
        let ids: Vec<_> = forms.into_iter().map(|form| form.id).collect();
        topic.learn_others(tx, &self.scope, &ids).await?;
        let readers = self.readers(tx).await?;
        let own = Mender { scope: self.scope, rewording: self.rewording.into(), topic, has_the_memory: true };
        own.mend_copies(tx, replies).await?;

        let mut menders = Vec::new();
        for scope in readers {
            next_generation_if_kept(tx, &scope.workspace, &scope.key).await?;
            let mut topic = own.topic.clone();
            topic.learn_others(tx, &scope, &[]).await?;
            let reader = Mender { scope, rewording: own.rewording.clone(), topic, has_the_memory: false };
            reader.mend_copies(tx, copies::replies(tx, &reader.scope).await?).await?;
            menders.push(reader);
        }
        menders.push(own);
        Ok(menders)
    }

    /// Mends the facts that were drawn from a turn, and the turns that a fact was drawn from. Returns all that said the
    /// old value, as they were.
    async fn mend_other_forms(&mut self, tx: &Tx) -> Result<Vec<Record>> {
        let mut forms = vec![self.old.clone()];
        let mut turns = self.turns_of(tx, &self.old.id).await?;
        for fact in self.facts_of(tx, &self.old.id).await? {
            let mended = self.rewording.apply(&fact.content, Mending::Restate);
            let mut sources = self.turns_of(tx, &fact.id).await?;
            sources.retain(|turn| turn.id != self.old.id);
            match mended {
                Some(content) if !content.contains(MARK) => {
                    rewrite(tx, &self.scope, Record { content, ..fact.clone() }).await?;
                    turns.extend(sources);
                }
                None if !self.has_lost_its_ground(&fact) => continue,
                // The turn no longer says it, but another does.
                _ if !sources.is_empty() => continue,
                _ => erase::remove_row(tx, &self.scope, &fact.id).await?,
            }
            forms.push(fact);
        }

        for turn in turns {
            if forms.iter().any(|form| form.id == turn.id) {
                continue;
            }
            for sibling in self.facts_of(tx, &turn.id).await? {
                if forms.iter().any(|form| form.id == sibling.id) {
                    continue;
                }
                match self.rewording.apply(&sibling.content, Mending::RestateIdentifiers) {
                    Some(content) => {
                        rewrite(tx, &self.scope, Record { content, ..sibling.clone() }).await?;
                        forms.push(sibling);
                    }
                    None => self.rewording.spare(&sibling.content),
                }
            }
            if let Some(content) = self.rewording.apply(&turn.content, Mending::Restate) {
                rewrite(tx, &self.scope, Record { content, ..turn.clone() }).await?;
            }
            forms.push(turn);
        }
        Ok(forms)
    }

    /// Whether most of a turn was replaced, and what is there now has no word of `fact`. A model may have drawn "Is
    /// vegetarian" from "I eat no meat", so the old words need not be in the fact.
    fn has_lost_its_ground(&self, fact: &Record) -> bool {
        let now = stems(self.rewording.new_text());
        let before = content_stems(&self.old.content);
        2 * before.intersection(&now).count() <= before.len() && content_stems(&fact.content).is_disjoint(&now)
    }

    /// The scopes whose assistant may have recalled a shared memory's old identifier, and repeated it.
    async fn readers(&self, tx: &Tx) -> Result<Vec<Scope>> {
        let mut readers = Vec::new();
        if !matches!(self.scope.level, Level::Client | Level::Customer) {
            return Ok(readers);
        }
        let fragments: HashSet<_> = self.rewording.identifiers().map(fragment_of).collect();
        for fragment in fragments {
            readers.extend(copies::readers_that_said(tx, &self.scope, &fragment).await?);
        }
        // One order for taking their locks.
        readers.sort_by(|a, b| a.key.cmp(&b.key));
        readers.dedup();
        Ok(readers)
    }

    async fn facts_of(&self, tx: &Tx, turn_id: &str) -> Result<Vec<Record>> {
        let workspace = &self.scope.workspace;
        let select =
            sql!(workspace, "SELECT fact_id FROM memory_sources WHERE workspace_id = $1 AND turn_id = $2", turn_id);
        self.records(tx, tx.all(select).await?).await
    }

    async fn turns_of(&self, tx: &Tx, fact_id: &str) -> Result<Vec<Record>> {
        let workspace = &self.scope.workspace;
        let select =
            sql!(workspace, "SELECT turn_id FROM memory_sources WHERE workspace_id = $1 AND fact_id = $2", fact_id);
        self.records(tx, tx.all(select).await?).await
    }

    async fn records(&self, tx: &Tx, ids: Vec<String>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for id in ids {
            records.extend(Record::find(tx, &self.scope, &id).await?);
        }
        Ok(records)
    }
}

/// A pattern for `LIKE` that finds an identifier however it is spaced.
fn fragment_of(identifier: &Word) -> String {
    if !identifier.is_long_number() {
        return identifier.key.clone();
    }
    identifier.stem().chars().flat_map(|digit| [digit, '%']).collect()
}
