//! Work that must happen after a commit. A job is enqueued in the transaction that caused it, marked as claimed
//! before it starts, and removed in the transaction that saves its result.

use std::sync::Arc;
use std::time::Duration;

use synapse_base::token::new_id;
use synapse_base::{Code, Result, Timestamp};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{Listener, Store, Tx, WorkspaceId, install_sql, row, sql};

const JOBS_A_CLAIM: usize = 128;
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

    /// Claims jobs as they fall due and spawns `perform` for each in that order, at most `at_once` at a time.
    async fn work<F>(self, store: Store, at_once: usize, tasks: TaskTracker, perform: impl Fn(Job) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let places = Arc::new(Semaphore::new(at_once));
        let mut enqueued = store.listen(self.0);
        for number in 1.. {
            drop(places.acquire().await);
            let wanted = places.available_permits().min(JOBS_A_CLAIM);
            let jobs = self.claim(&store, number, wanted as u32).await;
            let took_all = jobs.len() < wanted;
            for job in jobs {
                let (place, subject) = (places.clone().acquire_owned().await, job.subject.clone());
                let performed = perform(job);
                tasks.spawn(async move {
                    if let Err(error) = performed.await {
                        tracing::error!(subject, "a job is left for the next start: {error}");
                    }
                    drop(place);
                });
            }
            if took_all {
                self.idle(&store, &mut enqueued).await;
            }
        }
    }

    /// Returns when a job may be due.
    async fn idle(self, store: &Store, enqueued: &mut Listener) {
        loop {
            let first = install_sql!(
                "SELECT due_at FROM jobs WHERE class = $1 AND claimed = 0 ORDER BY due_at LIMIT 1",
                self.0
            );
            let time_left = match store.first::<Timestamp>(first).await {
                Ok(Some(due_at)) => Timestamp::now().time_until(due_at).min(LONGEST_SLEEP),
                Ok(None) => Duration::MAX,
                Err(_) => DATABASE_RETRY,
            };
            if time_left.is_zero() || timeout(time_left, enqueued.woken()).await.is_ok() {
                return;
            }
        }
    }

    /// Marks the oldest unclaimed jobs with `number`, trying until the database answers.
    async fn claim(self, store: &Store, number: i64, most: u32) -> Vec<Job> {
        let mut is_repeat = false;
        loop {
            // If only the last commit's answer was lost, it has jobs that nobody is doing.
            let release = install_sql!("UPDATE jobs SET claimed = 0 WHERE class = $1 AND claimed = $2", self.0, number);
            let take = install_sql!(
                "UPDATE jobs SET claimed = $3, attempt = attempt + 1
                 WHERE claimed = 0 AND id IN
                   (SELECT id FROM jobs WHERE class = $1 AND claimed = 0 AND due_at <= $4 ORDER BY due_at, id LIMIT $2)
                 RETURNING id, workspace_id, subject, attempt, payload",
                self.0,
                most,
                number,
                Timestamp::now(),
            );
            let work = move |tx: Tx| async move {
                if is_repeat {
                    tx.execute(release).await?;
                }
                tx.all(take).await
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
