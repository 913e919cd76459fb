//! Following a run as it moves, for transports that stream.

use std::sync::Arc;

use futures::{Stream, stream};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::ids::{RunId, SessionId};
use synapse_engine::Engine;
use synapse_engine::follow::Follower;
use synapse_engine::runs::RunKind;
use synapse_engine::streaming::{Missed, Token};

use super::Operations;
use crate::catalog::chats::ChatOrRun;
use crate::catalog::runs::{self, StepResult};
use crate::pipeline::{RequestContext, forbidden, without_internals};

#[derive(Clone, Copy, PartialEq)]
pub enum FollowFrom {
    /// The first news has the run's whole history.
    Start,
    /// The first news starts after this many records.
    After(u32),
    /// The first news has this many of the latest records.
    Latest(u32),
    Now,
}

pub struct Following {
    follower: Follower,
    /// How many records of the history have been passed on or skipped.
    records_seen: u32,
    engine: Arc<Engine>,
    kind: RunKind,
    /// The chat that the run is a turn of.
    pub session_id: Option<SessionId>,
}

/// What is new about a run. Its steps and its agents' calls are as `get_run` shows them.
#[derive(Default)]
pub struct News {
    /// The steps and calls that have ended since the last news, in that order.
    pub ended: Vec<StepResult>,
    /// All that are under way now. Their `number` is 0.
    pub under_way: Vec<StepResult>,
    /// Whether the follower has caught up. Until then, `under_way` and `settled` are empty. So they are if only
    /// tokens are new.
    pub is_all_so_far: bool,
    /// The run or the chat's turn, once it has paused or ended.
    pub settled: Option<ChatOrRun>,
    /// Only a following [with tokens](Following::with_tokens) has any.
    pub tokens: Vec<Token>,
}

impl Operations {
    pub async fn follow(&self, context: &RequestContext, run_id: &RunId, from: FollowFrom) -> Result<Following> {
        if context.caller.role < Role::Viewer {
            return Err(forbidden(&context.caller, Role::Viewer, "Following a run"));
        }
        let context = self.operation_context(context);
        let mut follower = Follower::new(self.services.node.clone(), context.workspace_id().clone(), run_id.clone());
        let run = runs::visible_run(&context, run_id).await.map_err(without_internals)?;
        let records_seen = match from {
            FollowFrom::Start => 0,
            FollowFrom::After(records) => records.min(run.head.history_length),
            FollowFrom::Latest(records) => run.head.history_length.saturating_sub(records),
            FollowFrom::Now => run.head.history_length,
        };
        let kind = run.head.kind;
        let session_id = run.head.session_id.clone();
        follower.start_after(records_seen, run);
        Ok(Following { follower, records_seen, engine: self.services.engine.clone(), kind, session_id })
    }
}

impl Following {
    /// Its news also has the tokens that models write.
    pub fn with_tokens(mut self, missed: Missed) -> Self {
        self.follower.follow_tokens(&self.engine, self.kind, missed);
        self
    }

    /// Waits for the run to pause or end, however long that takes. Returns `None` when the server stops.
    pub async fn until_settled(mut self) -> Result<Option<ChatOrRun>> {
        while let Some(news) = self.next().await? {
            if news.settled.is_some() {
                return Ok(news.settled);
            }
        }
        Ok(None)
    }

    /// Yields the tokens alone, until the run settles or cannot be read. With them comes the number of records that
    /// the history had before they were written.
    pub fn into_tokens(self) -> impl Stream<Item = (u32, Vec<Token>)> + Send {
        stream::unfold(Some(self.with_tokens(Missed::Skip)), async |following| {
            let mut following = following?;
            let records_before = following.records_seen;
            let news = following.next().await.ok()??;
            Some(((records_before, news.tokens), news.settled.is_none().then_some(following)))
        })
    }

    /// Waits for the run to move. Returns `None` when the server stops.
    pub async fn next(&mut self) -> Result<Option<News>> {
        let Some(progress) = self.follower.next().await.map_err(without_internals)? else { return Ok(None) };
        let mut news = News { tokens: progress.tokens, ..News::default() };
        for record in progress.records {
            self.records_seen += 1;
            news.ended.push(StepResult::ended(self.records_seen.into(), record));
        }
        if let Some(mut run) = progress.run {
            news.is_all_so_far = true;
            news.under_way = run.summary.under_way.drain(..).map(StepResult::under_way).collect();
            if run.is_settled() {
                news.settled = Some(run.into());
            }
        }
        Ok(Some(news))
    }
}
