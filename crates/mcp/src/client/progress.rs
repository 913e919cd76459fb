//! What a client is told while its call waits for a run: which chat that is, and what its models are writing.

use futures::{Stream, StreamExt, stream};
use synapse_operations::catalog::runs::GET_RUN;
use synapse_operations::{FollowFrom, Operations, Preview, RequestContext};

pub const STILL_WORKING: &str = "Still working.";

/// Each message replaces the one before, which is how words that do not stand are taken back.
pub fn progress_messages<'a>(
    operations: &'a Operations,
    context: &'a RequestContext,
) -> impl Stream<Item = String> + Send + 'a {
    let messages = async move {
        let run_id = context.awaited_run.once_known().await;
        let following = operations.follow(context, run_id, FollowFrom::Now).await.ok()?;
        // A client that gives up on a chat's first turn would otherwise never learn these ids.
        let ids = following.session_id.as_ref().map(|id| format!("Working on {run_id}, with session_id {id}."));
        // A client that may only start a workflow gets its result, and nothing of its steps.
        if ids.is_none() && !operations.allows(context, &GET_RUN) {
            return None;
        }
        let mut preview = Preview::new(ids.is_none());
        let without_words = ids.clone().unwrap_or(STILL_WORKING.into());
        let previews = following.into_tokens().filter_map(move |(_, mut tokens)| {
            // A loop is reported by its count of items.
            tokens.retain(|token| token.step.iteration.is_none());
            let has_changed = !tokens.is_empty();
            tokens.into_iter().for_each(|token| preview.apply(token));
            let words = preview.text();
            std::future::ready(has_changed.then(|| if words.is_empty() { without_words.clone() } else { words }))
        });
        Some(stream::iter(ids).chain(previews))
    };
    stream::once(messages).filter_map(std::future::ready).flatten()
}
