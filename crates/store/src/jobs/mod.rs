//! Work that must happen after a commit. A job is enqueued in the transaction that caused it, marked as claimed
//! before it starts, and removed in the transaction that saves its result.

mod gates;
mod shares;

use std::time::Duration;

use synapse_base::token::new_id;
use synapse_base::{Code, Result, Timestamp};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{Store, Tx, WorkspaceId, install_sql, row, sql};
pub use gates::Gates;
use shares::Shares;

/// A job with this time is held until it is [released](Queue::release).
pub const HELD: Timestamp = Timestamp(i64::MAX);
/// The clock that times a sleep stands still while a laptop does, so the real one is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const DATABASE_RETRY: Duration = Duration::from_millis(500);

row! {
    #[derive(Debug, Clone)]
    pub struct Job {
        pub id: String,
        pub workspace: WorkspaceId,
        /// What the job belongs to, such as a run.
        pub subject: String,
        /// Above 1, an earlier attempt was cut off and its outcome is unknown.
        pub attempt: u32,
        pub payload: String,
    }
}

/// The jobs of one class.
#[derive(Debug, Clone, Copy)]
pub struct Queue(pub &'static str);

impl Queue {
    pub async fn enqueue(self, tx: &Tx, workspace: &WorkspaceId, subject: &str, payload: String) -> Result<()> {
        self.enqueue_at(tx, workspace, subject, payload, Timestamp(0)).await
    }

    /// A job that is not claimed before `due_at`. Until then it is only a row.
    pub async fn enqueue_at(
        self,
        tx: &Tx,
        workspace: &WorkspaceId,
        subject: &str,
        payload: String,
        due_at: Timestamp,
    ) -> Result<()> {
        tx.wake(self.0);
        let insert = sql!(
            workspace,
            "INSERT INTO jobs (workspace_id, id, class, subject, payload, due_at, claimed, attempt)
             VALUES ($1, $2, $3, $4, $5, $6, 0, 0)",
            new_id("job"),
            self.0,
            subject,
            payload,
            due_at,
        );
        tx.execute(insert).await.map(drop)
    }

    pub async fn release(self, tx: &Tx, workspace: &WorkspaceId, subject: &str) -> Result<()> {
        tx.wake(self.0);
        let release = sql!(
            workspace,
            "UPDATE jobs SET due_at = 0 WHERE workspace_id = $1 AND subject = $2 AND due_at = $3",
            subject,
            HELD
        );
        tx.execute(release).await.map(drop)
    }

    /// Takes up what the last server left, and works on `tasks` until `stopping`. Returns how many jobs were waiting.
    pub async fn start<F>(
        self,
        store: &Store,
        at_once: usize,
        tasks: &TaskTracker,
        stopping: &CancellationToken,
        perform: impl Fn(Job) -> F + Send + 'static,
    ) -> Result<u64>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let waiting = self.recover(store).await?;
        tasks.spawn(stopping.clone().run_until_cancelled_owned(self.work(
            store.clone(),
            at_once,
            tasks.clone(),
            perform,
        )));
        Ok(waiting)
    }

    /// Claims jobs as they fall due and spawns `perform` for each, a workspace's in that order, at most `at_once` at a time.
    async fn work<F>(self, store: Store, at_once: usize, tasks: TaskTracker, perform: impl Fn(Job) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (mut shares, mut enqueued) = (Shares::new(at_once), store.listen(self.0));
        let (report_end, mut ends) = mpsc::unbounded_channel();
        for number in 1.. {
            let (due, time_to_next) = self.due(&store).await.unwrap_or((Vec::new(), DATABASE_RETRY));
            while let Ok(workspace) = ends.try_recv() {
                shares.ended(workspace);
            }
            let wanted = shares.divide(&due);
            if wanted.is_empty() {
                tokio::select! {
                    () = enqueued.woken() => {}
                    Some(workspace) = ends.recv(), if !due.is_empty() => shares.ended(workspace),
                    () = tokio::time::sleep(time_to_next) => {}
                }
                continue;
            }
            for job in self.claim(&store, number, wanted).await {
                shares.begun(&job.workspace);
                let (subject, place) = (job.subject.clone(), Place(job.workspace.clone(), report_end.clone()));
                let performed = perform(job);
                tasks.spawn(async move {
                    if let Err(error) = performed.await {
                        tracing::error!(subject, "a job is left for the next start: {error}");
                    }
                    drop(place);
                });
            }
        }
    }

    /// The workspaces that have a job due, and how long it is until another may have.
    async fn due(self, store: &Store) -> Result<(Vec<WorkspaceId>, Duration)> {
        // It hops from workspace to workspace in the index, so that a long backlog costs no more than a short one.
        let firsts = install_sql!(
            "WITH RECURSIVE waiting (id) AS (
               SELECT MIN(workspace_id) FROM jobs WHERE class = $1 AND claimed = 0
               UNION ALL
               SELECT (SELECT MIN(workspace_id) FROM jobs WHERE class = $1 AND claimed = 0 AND workspace_id > w.id)
               FROM waiting w WHERE w.id IS NOT NULL)
             SELECT w.id, (SELECT MIN(due_at) FROM jobs WHERE class = $1 AND claimed = 0 AND workspace_id = w.id)
             FROM waiting w WHERE w.id IS NOT NULL",
            self.0
        );
        let (firsts, now) = (store.all::<(WorkspaceId, Timestamp)>(firsts).await?, Timestamp::now());
        let (due, later): (Vec<_>, Vec<_>) = firsts.into_iter().partition(|(_, due_at)| *due_at <= now);
        let time_to_next = later.iter().map(|(_, due_at)| now.time_until(*due_at).min(LONGEST_SLEEP)).min();
        Ok((due.into_iter().map(|(workspace, _)| workspace).collect(), time_to_next.unwrap_or(Duration::MAX)))
    }

    /// Marks each workspace's oldest unclaimed jobs with `number`, trying until the database answers.
    async fn claim(self, store: &Store, number: i64, wanted: Vec<(WorkspaceId, u32)>) -> Vec<Job> {
        let mut is_repeat = false;
        loop {
            let wanted = wanted.clone();
            let work = move |tx: Tx| async move {
                // If only the last commit's answer was lost, it has jobs that nobody is doing.
                if is_repeat {
                    tx.execute(install_sql!(
                        "UPDATE jobs SET claimed = 0 WHERE class = $1 AND claimed = $2",
                        self.0,
                        number
                    ))
                    .await?;
                }
                let mut jobs = Vec::new();
                for (workspace, most) in wanted {
                    let take = sql!(
                        workspace,
                        "UPDATE jobs SET claimed = $4, attempt = attempt + 1
                         WHERE claimed = 0 AND id IN
                           (SELECT id FROM jobs WHERE class = $2 AND claimed = 0 AND workspace_id = $1 AND due_at <= $5
                            ORDER BY due_at, id LIMIT $3)
                         RETURNING id, workspace_id, subject, attempt, payload",
                        self.0,
                        most,
                        number,
                        Timestamp::now(),
                    );
                    jobs.extend(tx.all(take).await?);
                }
                Ok(jobs)
            };
            match store.write(work).await {
                Ok(mut jobs) => {
                    jobs.sort_by(|a: &Job, b| a.id.cmp(&b.id));
                    return jobs;
                }
                Err(error) => tracing::error!("cannot claim jobs: {error}"),
            }
            is_repeat = true;
            tokio::time::sleep(DATABASE_RETRY).await;
        }
    }

    /// Frees the jobs that the last server had claimed when it stopped, and counts all that wait.
    async fn recover(self, store: &Store) -> Result<u64> {
        let release = install_sql!("UPDATE jobs SET claimed = 0 WHERE class = $1", self.0);
        store.write(|tx| async move { tx.execute(release).await }).await
    }
}

/// Reports its job's end, even by a panic.
struct Place(WorkspaceId, mpsc::UnboundedSender<WorkspaceId>);

impl Drop for Place {
    fn drop(&mut self) {
        _ = self.1.send(self.0.clone());
    }
}

impl Job {
    /// False if the job was dropped or claimed again meanwhile; its result is then stale.
    pub async fn finish(&self, tx: &Tx) -> Result<bool> {
        let delete = sql!(
            self.workspace,
            "DELETE FROM jobs WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
            &self.id,
            self.attempt
        );
        Ok(tx.execute(delete).await? == 1)
    }
}

pub async fn drop_jobs_of(tx: &Tx, workspace: &WorkspaceId, subject: &str) -> Result<()> {
    tx.execute(sql!(workspace, "DELETE FROM jobs WHERE workspace_id = $1 AND subject = $2", subject)).await.map(drop)
}

/// Holds on to a job's result, which may have cost money, until the database is back.
pub async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    loop {
        match attempt().await {
            Err(error) if error.code == Code::Unavailable => tokio::time::sleep(DATABASE_RETRY).await,
            settled => return settled,
        }
    }
}
