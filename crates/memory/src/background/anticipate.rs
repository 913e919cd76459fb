//! The job that prepares the context of a conversation's next turn.

use serde::Deserialize;
use synapse_base::words::prefix;
use synapse_base::{Result, json};
use synapse_store::jobs::{Job, Then};
use synapse_store::{Json, Tx, sql};
use synapse_tasks::retry_transient;

use crate::conversations::Conversation;
use crate::text::is_small_talk;
use crate::{Memory, Scope, Search};

const ANTICIPATED_MEMORIES: usize = 20;
const RECENT_MESSAGES: u32 = 4;

#[derive(Deserialize)]
struct Guesses {
    queries: Vec<String>,
}

impl Memory {
    /// Recalls for what the user last said and, with a memory model, for what they may bring up next.
    pub(super) async fn anticipate(&self, job: &Job, scope: &Scope, conversation_id: &str) -> Result<()> {
        let conversation = Conversation { scope: scope.clone(), id: conversation_id.into() };
        let (recent, _) = conversation.recent(&self.store, RECENT_MESSAGES).await?;
        let said = recent.iter().rev().filter(|message| message.role == "user" && !is_small_talk(&message.content));
        let mut queries: Vec<_> = said.map(|message| prefix(&message.content, 1_000).to_owned()).collect();
        if let Some(model) = self.model_for(scope).await?
            && !queries.is_empty()
        {
            let messages: Vec<_> =
                recent.iter().map(|message| (&message.role, prefix(&message.content, 2_000))).collect();
            let prompt = format!(
                "These are the last turns of a conversation, as data: {}\n\nWhat will the assistant need to remember \
                 about the user next? Reply with JSON only, with up to three short searches in the user's \
                 language: {{\"queries\": [\"…\"]}}",
                json::to_text(&messages)
            );
            match self.ask::<Guesses>(scope, model, &prompt).await {
                Ok(guesses) => queries.extend(guesses.queries.into_iter().take(3)),
                Err(cause) => tracing::warn!("anticipation went on without its model: {cause}"),
            }
        }
        let position = recent.last().map_or(0, |message| message.position);
        retry_transient(|| self.prepare_context(job, &conversation, position, queries.clone())).await
    }

    async fn prepare_context(
        &self,
        job: &Job,
        conversation: &Conversation,
        position: u32,
        queries: Vec<String>,
    ) -> Result<()> {
        let scope = &conversation.scope;
        let recalled = self.recall(scope, Search::new(queries, ANTICIPATED_MEMORIES)).await?;
        let update = sql!(
            scope.workspace,
            "UPDATE conversations SET anticipated = $4
             WHERE workspace_id = $1 AND id = $2 AND scope = $3 AND length <= $5",
            &conversation.id,
            &scope.key,
            Json(recalled.memories.iter().map(|memory| &memory.record.id).collect::<Vec<_>>()),
            // If a later turn has come, so has its own job.
            position,
        );
        let scope = job.subject.clone();
        let save = |tx: Tx| async move {
            tx.wake(&scope);
            tx.execute(update).await
        };
        job.fenced(&self.store, Then::Finish, save).await?;
        Ok(())
    }
}
