//! A user's chats go with their memories, and are corrected with them.

mod mend;

use synapse_base::Result;
use synapse_memory::erase::Counts;
use synapse_memory::{Ids, Topic};
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};

use super::{Turn, select_turns};
use crate::runs::{self, Summary};

pub struct Turns(Vec<Turn>);

impl Turns {
    /// A person's, or those of all of a customer's people.
    pub async fn of(db: &Db, workspace: &WorkspaceId, ids: &Ids) -> Result<Self> {
        let mut turns: Vec<Turn> = match (&ids.user_id, &ids.customer_id) {
            (Some(user), _) => db.all(sql!(workspace, select_turns!("user_id = $2 ORDER BY session_id"), user)).await?,
            (None, Some(customer)) => {
                db.all(sql!(workspace, select_turns!("customer_id = $2 ORDER BY session_id"), customer)).await?
            }
            (None, None) => Vec::new(),
        };
        turns.retain(|turn| turn.customer_id == ids.customer_id);
        Ok(Self(turns))
    }

    pub fn in_session(mut self, session_id: &str) -> Self {
        self.0.retain(|turn| turn.session_id == session_id);
        self
    }

    /// Those that hold `topic`, which is of the memories of `ids`. Another person's turn must quote it.
    pub async fn that_hold(self, db: &Db, workspace: &WorkspaceId, topic: &Topic, ids: &Ids) -> Result<Self> {
        let mut kept = Vec::new();
        for turn in self.0 {
            let summary = sql!(workspace, "SELECT summary FROM runs WHERE workspace_id = $1 AND id = $2", &turn.run_id);
            let Some(Json::<Summary>(summary)) = db.first(summary).await? else { continue };
            let reply = summary.response.unwrap_or_default();
            let holds_it = match turn.ids() == *ids {
                true => topic.is_retold_in(&turn.message, &reply),
                false => topic.is_quoted_in(&turn.message) || topic.is_quoted_in(&reply),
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
        for Turn { run_id, .. } in &self.0 {
            runs::erase(tx, workspace, run_id).await?;
        }
        Ok(())
    }
}
