//! Tells a workspace's webhook of each new question and failed run. A message may come twice, under the same id.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::workspaces::{self, Announcer};
use synapse_base::ids::new_id;
use synapse_base::words::shorten;
use synapse_base::{Code, Error, Result, Timestamp, json};
use synapse_store::jobs::{Job, Queue};
use synapse_store::{Json, Store, Tx, WorkspaceId};
use synapse_tasks::retry_transient;
use synapse_workflow::machine::Ticket;

use crate::Engine;

const QUEUE: Queue = Queue("announcement");
const AT_ONCE: usize = 32;
/// Before each further try.
const DELAY_SECONDS: [u64; 7] = [1, 30, 300, 1_800, 7_200, 21_600, 43_200];
const TEXT_CHARS: usize = 1_000;

/// It holds none of the run's text, which is read when it is sent.
#[derive(Clone, Serialize, Deserialize)]
struct News {
    id: String,
    at: Timestamp,
    /// `None` for a failure.
    question: Option<Ticket>,
    failed_tries: usize,
}

pub(crate) async fn enqueue(tx: &Tx, workspace: &WorkspaceId, run_id: &str, question: Option<Ticket>) -> Result<()> {
    let news = News { id: new_id("msg"), at: Timestamp::now(), question, failed_tries: 0 };
    QUEUE.enqueue(tx, workspace, run_id, json::to_text(&news)).await
}

pub(crate) fn start_sending(engine: &Arc<Engine>) {
    let sender = engine.clone();
    let perform = move |job| sender.clone().announce(job);
    let store = engine.store.clone();
    QUEUE.start(&engine.node, AT_ONCE, perform, move |job, reason| give_up(store.clone(), job, reason));
}

/// The run is not at fault, so it stays as it is. The workspace's settings show the problem.
async fn give_up(store: Store, job: Job, reason: String) -> Result<()> {
    let note = move |tx: Tx| async move {
        workspaces::lock(&tx, &job.workspace).await?;
        if job.finish(&tx).await?
            && let Some(Json(to)) = workspaces::get(&tx, &job.workspace).await?.announcer
        {
            let problem = Some(format!("A message about {} was not sent. {reason}", job.subject));
            workspaces::set_announcer(&tx, &job.workspace, Some(&Announcer { problem, ..to })).await?;
        }
        Ok(())
    };
    store.write(note).await
}

impl Engine {
    async fn announce(self: Arc<Self>, job: Job) -> Result<()> {
        let news: News = serde_json::from_str(&job.payload).map_err(Error::internal)?;
        let (workspace, mut sent) = (retry_transient(|| workspaces::get(&self.store, &job.workspace)).await?, None);
        if let Some((Json(to), message)) =
            workspace.announcer.clone().zip(retry_transient(|| self.message(&job, &news)).await?)
        {
            sent = Some((self.tools.announce(&workspace, &to, &news.id, message.to_string()).await.err(), to));
        }
        job.keep_trying(&self.store, || self.note_sending(job.clone(), news.clone(), sent.clone())).await
    }

    /// `sent` is what went wrong, if anything, and where it went.
    async fn note_sending(&self, job: Job, news: News, sent: Option<(Option<String>, Announcer)>) -> Result<()> {
        let finish = move |tx: Tx| async move {
            let (true, Some((problem, to))) = (job.finish(&tx).await?, sent) else { return Ok(()) };
            if let Some(seconds) = DELAY_SECONDS.get(news.failed_tries).filter(|_| problem.is_some()) {
                let (again, due_at) = (
                    News { failed_tries: news.failed_tries + 1, ..news },
                    Timestamp::now().plus(Duration::from_secs(*seconds)),
                );
                QUEUE.enqueue_at(&tx, &job.workspace, &job.subject, json::to_text(&again), due_at).await?;
            }
            if problem != to.problem {
                workspaces::lock(&tx, &job.workspace).await?;
                if workspaces::get(&tx, &job.workspace)
                    .await?
                    .announcer
                    .is_some_and(|current| current.0.sealed == to.sealed)
                {
                    workspaces::set_announcer(&tx, &job.workspace, Some(&Announcer { problem, ..to })).await?;
                }
            }
            Ok(())
        };
        self.store.write(finish).await
    }

    /// `None` if it is no longer news.
    async fn message(&self, job: &Job, news: &News) -> Result<Option<Value>> {
        let run = match self.run(&job.workspace, &job.subject).await {
            Err(erased) if erased.code == Code::NotFound => return Ok(None),
            run => run?,
        };
        let (name, url) = (&run.head.workflow_name, format!("{}/runs/{}", self.public_url, run.head.id));
        let mut data = json!({"run_id": run.head.id, "orchestration_id": run.head.workflow_id, "orchestration_name": name, "url": url});
        let open = run.questions.iter().find(|open| Some(open.ticket) == news.question);
        let (kind, text) = match (open, run.summary.failure.filter(|_| news.question.is_none())) {
            (Some(open), _) => {
                let prompt = shorten(&open.question.prompt, TEXT_CHARS);
                data["question"] = json!({"id": open.id, "kind": open.question.kind, "prompt": prompt});
                ("question.asked", format!("{name} asks: {prompt}"))
            }
            (_, Some(failure)) => {
                let message = shorten(&failure.message, TEXT_CHARS);
                data["error"] = json!({"step_id": failure.step_id, "message": message});
                ("run.failed", format!("{name} failed: {message}"))
            }
            _ => return Ok(None),
        };
        // Chat services show `text`, and read these three as markup.
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        Ok(Some(
            json!({"type": kind, "timestamp": news.at.to_string(), "text": format!("{text}\n{url}"), "data": data}),
        ))
    }
}
