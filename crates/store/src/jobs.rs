//! Work that must happen after a commit. A job is enqueued in the transaction that caused it, marked as claimed
//! before it starts, and removed in the transaction that saves its result.

use synapse_base::Result;
use synapse_base::token::new_id;

use crate::{Listener, Store, Tx, WorkspaceId, install_sql, row, sql};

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
        tx.wake(self.0);
        let insert = sql!(
            workspace,
            "INSERT INTO jobs (workspace_id, id, class, subject, claimed, attempt, payload) VALUES ($1, $2, $3, $4, 0, 0, $5)",
            new_id("job"),
            self.0,
            subject,
            payload,
        );
        tx.execute(insert).await.map(drop)
    }

    pub fn listen(self, store: &Store) -> Listener {
        store.listen(self.0)
    }

    /// Takes up to `most` of the oldest unclaimed jobs.
    pub async fn claim(self, store: &Store, most: u32) -> Result<Vec<Job>> {
        let claim = install_sql!(
            "UPDATE jobs SET claimed = 1, attempt = attempt + 1
             WHERE claimed = 0 AND id IN (SELECT id FROM jobs WHERE class = $1 AND claimed = 0 ORDER BY id LIMIT $2)
             RETURNING id, workspace_id, subject, attempt, payload",
            self.0,
            most,
        );
        store.write(|tx| async move { tx.all(claim).await }).await
    }

    /// Frees the jobs that the last server had claimed when it stopped, and counts all that wait.
    pub async fn recover(self, store: &Store) -> Result<u64> {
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
