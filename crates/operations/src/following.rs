//! Following a run, for doors that stream.

use serde_json::{Value, json};
use synapse_base::Result;
use synapse_engine::runs::Follower;

use crate::catalog::chat_result::ChatOrRun;
use crate::catalog::run_result::StepResult;
use crate::without_internals;

pub struct Following {
    pub(crate) follower: Follower,
    pub(crate) seen: u32,
}

/// What is new of a run. Its steps and calls are as in `get_run`.
pub struct News {
    pub ended: Vec<Value>,
    pub under_way: Vec<Value>,
    pub is_all_so_far: bool,
    /// The run or the chat's turn, once it has paused or ended.
    pub settled: Option<Value>,
}

impl Following {
    /// Waits for the run to move. `None` when the server stops.
    pub async fn next(&mut self) -> Result<Option<News>> {
        let Some(progress) = self.follower.next().await.map_err(without_internals)? else { return Ok(None) };
        let numbered = progress.records.into_iter().map(|record| {
            self.seen += 1;
            json!(StepResult::new(self.seen.into(), record))
        });
        let mut news = News {
            ended: numbered.collect(),
            under_way: Vec::new(),
            is_all_so_far: progress.run.is_some(),
            settled: None,
        };
        if let Some(mut run) = progress.run {
            news.under_way = run.summary.under_way.drain(..).map(|record| json!(StepResult::new(0, record))).collect();
            news.settled = run.is_settled().then(|| json!(ChatOrRun::from(run)));
        }
        Ok(Some(news))
    }
}
