//! Takes an old value out of what was said in one scope. Texts change in that value, and in nothing else.

use std::sync::Arc;

use synapse_base::Result;
use synapse_store::Tx;

use crate::rows::copies::{self, MessageInContext};
use crate::rows::write::rewrite;
use crate::text::rewording::{Rewording, Treatment};
use crate::{Record, Scope, Topic};

pub struct Corrector {
    pub scope: Scope,
    pub(super) rewording: Arc<Rewording>,
    pub(super) topic: Topic,
    /// This is false for a scope that only reads the corrected memory. What its people said is their own.
    pub(super) has_the_memory: bool,
}

impl Corrector {
    /// Returns what a person's message becomes, or `None` if it stays.
    pub fn question(&self, question: &str) -> Option<String> {
        if !self.has_the_memory {
            return None;
        }
        if self.topic.is_quoted_in(question) {
            return self.rewording.apply(question, Treatment::Restate);
        }
        let corrected = self.rewording.apply(question, Treatment::RestateIdentifiers)?;
        self.topic.is_touched_in("", question).then_some(corrected)
    }

    /// Returns what a text of the assistant or of its tools becomes, or `None` if it stays.
    pub fn reply(&self, question: &str, reply: &str) -> Option<String> {
        let treatment = if self.has_the_memory { Treatment::Blank } else { Treatment::BlankIdentifiers };
        let corrected = self.rewording.apply(reply, treatment)?;
        self.topic.is_touched_in(question, reply).then_some(corrected)
    }

    pub(super) async fn correct_copies(&self, tx: &Tx, replies: Vec<copies::Reply>) -> Result<()> {
        for reply in replies {
            if let Some(content) = self.reply(&reply.question, &reply.content)
                && let Some(record) = Record::find(tx, &self.scope, &reply.id).await?
            {
                rewrite(tx, &self.scope, Record { content, ..record }).await?;
            }
        }
        for MessageInContext { message, question } in copies::messages(tx, &self.scope).await? {
            let corrected = match question {
                Some(question) => self.reply(&question, &message.content),
                None => self.question(&message.content),
            };
            if let Some(content) = corrected {
                message.rewrite(tx, &self.scope, &content).await?;
            }
        }
        Ok(())
    }
}
