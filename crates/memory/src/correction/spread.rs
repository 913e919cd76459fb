//! Carries a correction to the memory's other forms, and to the scopes that read it.

use std::collections::HashSet;

use synapse_base::Result;
use synapse_store::Tx;

use super::corrector::Corrector;
use crate::ids::MemoryId;
use crate::rows::changes::next_generation_if_kept;
use crate::rows::write::{remove_row, rewrite};
use crate::rows::{copies, facts};
use crate::text::rewording::{MARK, Rewording, Treatment};
use crate::text::words::{Word, content_stems, stems};
use crate::{Level, Record, Scope, Topic};

pub(super) struct Spread {
    scope: Scope,
    old: Record,
    rewording: Rewording,
}

impl Spread {
    pub(super) fn new(scope: &Scope, old: Record, new_text: &str) -> Self {
        Self { scope: scope.clone(), rewording: Rewording::new(&old.content, new_text), old }
    }

    /// Corrects all that this crate keeps, except the memory itself. Returns a corrector for each scope whose chats may
    /// need one too.
    pub(super) async fn apply(mut self, tx: &Tx) -> Result<Vec<Corrector>> {
        // The replies are read first, while their questions still have the old words.
        let mut replies = copies::replies(tx, &self.scope).await?;
        replies.retain(|reply| reply.id != self.old.id);

        let forms = self.correct_other_forms(tx).await?;
        let mut topic = Topic::default();
        for form in &forms {
            topic.add(form);
        }
        let ids: Vec<_> = forms.into_iter().map(|form| form.id).collect();
        topic.learn_others(tx, &self.scope, &ids).await?;
        let readers = self.readers(tx).await?;
        let own = Corrector { scope: self.scope, rewording: self.rewording.into(), topic, has_the_memory: true };
        own.correct_copies(tx, replies).await?;

        let mut correctors = Vec::new();
        for scope in readers {
            next_generation_if_kept(tx, &scope.workspace, &scope.key).await?;
            let mut topic = own.topic.clone();
            topic.learn_others(tx, &scope, &[]).await?;
            let reader = Corrector { scope, rewording: own.rewording.clone(), topic, has_the_memory: false };
            reader.correct_copies(tx, copies::replies(tx, &reader.scope).await?).await?;
            correctors.push(reader);
        }
        correctors.push(own);
        Ok(correctors)
    }

    /// Corrects the facts that were drawn from an episode, and the episodes that a fact was drawn from. Returns all
    /// that said the old value, as they were.
    async fn correct_other_forms(&mut self, tx: &Tx) -> Result<Vec<Record>> {
        let mut forms = vec![self.old.clone()];
        let mut episodes = self.episodes_of(tx, &self.old.id).await?;
        for fact in self.facts_of(tx, &self.old.id).await? {
            let corrected = self.rewording.apply(&fact.content, Treatment::Restate);
            let mut sources = self.episodes_of(tx, &fact.id).await?;
            sources.retain(|episode| episode.id != self.old.id);
            match corrected {
                Some(content) if !content.contains(MARK) => {
                    rewrite(tx, &self.scope, Record { content, ..fact.clone() }).await?;
                    episodes.extend(sources);
                }
                None if !self.is_no_longer_supported(&fact) => continue,
                // The episode no longer says it, but another does.
                _ if !sources.is_empty() => continue,
                _ => remove_row(tx, &self.scope, &fact.id).await?,
            }
            forms.push(fact);
        }

        for episode in episodes {
            if forms.iter().all(|form| form.id != episode.id) {
                self.correct_episode(tx, episode, &mut forms).await?;
            }
        }
        Ok(forms)
    }

    /// Corrects an episode and the other facts that were drawn from it, and adds them to `forms`.
    async fn correct_episode(&mut self, tx: &Tx, episode: Record, forms: &mut Vec<Record>) -> Result<()> {
        for sibling in self.facts_of(tx, &episode.id).await? {
            if forms.iter().any(|form| form.id == sibling.id) {
                continue;
            }
            match self.rewording.apply(&sibling.content, Treatment::RestateIdentifiers) {
                Some(content) => {
                    rewrite(tx, &self.scope, Record { content, ..sibling.clone() }).await?;
                    forms.push(sibling);
                }
                None => self.rewording.spare(&sibling.content),
            }
        }
        if let Some(content) = self.rewording.apply(&episode.content, Treatment::Restate) {
            rewrite(tx, &self.scope, Record { content, ..episode.clone() }).await?;
        }
        forms.push(episode);
        Ok(())
    }

    /// Whether most of an episode was replaced, and what is there now has no word of `fact`. A model may have drawn "Is
    /// vegetarian" from "I eat no meat", so the old words need not be in the fact.
    fn is_no_longer_supported(&self, fact: &Record) -> bool {
        let now = stems(self.rewording.new_text());
        let before = content_stems(&self.old.content);
        2 * before.intersection(&now).count() <= before.len() && content_stems(&fact.content).is_disjoint(&now)
    }

    /// Returns the scopes whose assistant may have recalled a shared memory's old identifier, and repeated it.
    async fn readers(&self, tx: &Tx) -> Result<Vec<Scope>> {
        let mut readers = Vec::new();
        if !matches!(self.scope.level, Level::Client | Level::Customer) {
            return Ok(readers);
        }
        let fragments: HashSet<_> = self.rewording.identifiers().map(like_pattern).collect();
        for fragment in fragments {
            readers.extend(copies::readers_that_said(tx, &self.scope, &fragment).await?);
        }
        // Every transaction takes the locks of scopes in this order.
        readers.sort_by(|a, b| a.key.cmp(&b.key));
        readers.dedup();
        Ok(readers)
    }

    async fn facts_of(&self, tx: &Tx, episode_id: &MemoryId) -> Result<Vec<Record>> {
        let ids = facts::facts_of(tx, &self.scope, episode_id).await?;
        Record::find_all(tx, &self.scope, &ids).await
    }

    async fn episodes_of(&self, tx: &Tx, fact_id: &MemoryId) -> Result<Vec<Record>> {
        let ids = facts::episodes_of(tx, &self.scope, fact_id).await?;
        Record::find_all(tx, &self.scope, &ids).await
    }
}

/// Returns a pattern for `LIKE` that finds an identifier however it is spaced.
fn like_pattern(identifier: &Word) -> String {
    if !identifier.is_long_number() {
        return identifier.key.clone();
    }
    identifier.stem().chars().flat_map(|digit| [digit, '%']).collect()
}
