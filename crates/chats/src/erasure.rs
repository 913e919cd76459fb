//! A user's chats are erased together with their memories.

use synapse_base::Result;
use synapse_engine::erase::erase;
use synapse_engine::runs;
use synapse_memory::erase::Counts;
use synapse_memory::{Ids, Topic};
use synapse_store::{Db, Tx, WorkspaceId};

use crate::turns::{self, Turn};

/// A selection of turns to erase.
pub struct Turns(Vec<Turn>);

impl Turns {
    /// Selects the turns of one user, or of all of a customer's users.
    pub async fn of(db: &Db, workspace: &WorkspaceId, ids: &Ids) -> Result<Self> {
        Ok(Self(turns::of_user(db, workspace, ids).await?))
    }

    pub fn in_session(mut self, session_id: &str) -> Self {
        self.0.retain(|turn| turn.session_id.as_str() == session_id);
        self
    }

    /// Keeps the turns that hold `topic`, which comes from the memories of `ids`. Another user's turn must quote it.
    pub async fn that_hold(self, db: &Db, workspace: &WorkspaceId, topic: &Topic, ids: &Ids) -> Result<Self> {
        let mut kept = Vec::new();
        for turn in self.0 {
            let Some(summary) = runs::find_summary(db, workspace, &turn.run_id).await? else { continue };
            let reply = summary.response.unwrap_or_default();
            let holds_it = if turn.ids() == *ids {
                topic.is_retold_in(&turn.message, &reply)
            } else {
                topic.is_quoted_in(&turn.message) || topic.is_quoted_in(&reply)
            };
            if holds_it {
                kept.push(turn);
            }
        }
        Ok(Self(kept))
    }

    /// A session counts as a conversation, and a turn as a message.
    pub fn added_to(&self, counts: Counts) -> Counts {
        let sessions = self.0.chunk_by(|a, b| a.session_id == b.session_id).count() as u32;
        Counts {
            conversations: counts.conversations + sessions,
            messages: counts.messages + self.0.len() as u32,
            ..counts
        }
    }

    pub async fn erase(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        for turn in &self.0 {
            erase(tx, workspace, &turn.run_id).await?;
        }
        Ok(())
    }
}
