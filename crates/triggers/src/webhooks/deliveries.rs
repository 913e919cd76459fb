//! The deliveries that a webhook has taken. An id is saved in the commit that acts on it, so each is acted on once.

use std::time::Duration;

use synapse_base::ids::RunId;
use synapse_base::limits::DELIVERY_KEPT;
use synapse_base::{Code, Error, Result, Timestamp, json, refuse};
use synapse_store::{Db, Node, Store, Tx, WorkspaceId, install_sql, row, sql};
use synapse_tasks::keep_sweeping;

use super::webhook::Webhook;

const SWEEP_PAUSE: Duration = Duration::from_secs(3_600);
const ROWS_PER_COMMIT: u32 = 1_000;

pub(super) struct DeliveryId {
    pub(super) text: String,
    /// With this, a repeat that has another body is refused.
    pub(super) body_digest: Option<String>,
}

impl DeliveryId {
    pub(super) fn new(text: String) -> Self {
        Self { text, body_digest: None }
    }
}

row! {
    struct Earlier {
        /// A delivery that sent an event has none.
        run_id: Option<RunId>,
        body_digest: Option<String>,
    }
}

/// The ids of one delivery, as they are stored. A delivery that has none is never a repeat.
#[derive(Clone)]
pub(super) struct Receipt {
    workspace: WorkspaceId,
    /// Each id's digest, and its `body_digest`.
    ids: Vec<(String, Option<String>)>,
}

impl Receipt {
    pub(super) fn new(webhook: &Webhook, ids: Vec<DeliveryId>) -> Self {
        let stored = |id: DeliveryId| (json::fingerprint([webhook.key().to_text(), id.text].into()), id.body_digest);
        Self { workspace: webhook.workspace.clone(), ids: ids.into_iter().map(stored).collect() }
    }

    /// Does `work`, whose commit must [`save`](Self::save) this receipt, unless the delivery is a repeat. Returns the
    /// run that its first arrival started.
    pub(super) async fn once(
        &self,
        db: &Db,
        work: impl Future<Output = Result<Option<RunId>>>,
    ) -> Result<Option<RunId>> {
        if let Some(earlier) = self.find_earlier(db).await? {
            return Ok(earlier.run_id);
        }
        match work.await {
            Err(error) if error.code == Code::IdempotencyConflict => {
                Ok(self.find_earlier(db).await?.ok_or(error)?.run_id)
            }
            outcome => outcome,
        }
    }

    async fn find_earlier(&self, db: &Db) -> Result<Option<Earlier>> {
        for (id, body_digest) in &self.ids {
            let select = sql!(
                self.workspace,
                "SELECT run_id, body_digest FROM webhook_deliveries WHERE workspace_id = $1 AND id = $2",
                id
            );
            let Some(earlier) = db.first::<Earlier>(select).await? else { continue };
            if earlier.body_digest.as_ref().zip(body_digest.as_ref()).is_some_and(|(then, now)| then != now) {
                refuse!(IdempotencyConflict, "This Idempotency-Key came before with another body. Use a new key.");
            }
            return Ok(Some(earlier));
        }
        Ok(None)
    }

    /// Fails with [`Code::IdempotencyConflict`] if the same delivery was saved meanwhile. On PostgreSQL it first waits
    /// for a transaction that is saving it.
    pub(super) async fn save(&self, tx: &Tx, run_id: Option<&RunId>) -> Result<()> {
        for (id, body_digest) in &self.ids {
            let insert = sql!(
                self.workspace,
                "INSERT INTO webhook_deliveries (workspace_id, id, run_id, body_digest, received_at)
                 VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
                id,
                run_id,
                body_digest.as_deref(),
                Timestamp::now(),
            );
            if tx.execute(insert).await? == 0 {
                return Err(Error::new(Code::IdempotencyConflict, "The same delivery was taken meanwhile."));
            }
        }
        Ok(())
    }
}

/// Works until the node stops. Every node may do so at once.
pub fn keep_forgetting_old_deliveries(node: &Node) {
    let store = node.store.clone();
    node.spawn(async move {
        let sweep = || forget_those_before(&store, Timestamp::now().minus(DELIVERY_KEPT));
        keep_sweeping("old deliveries to webhooks", SWEEP_PAUSE, sweep).await
    });
}

async fn forget_those_before(store: &Store, time: Timestamp) -> Result<()> {
    let any = || install_sql!("SELECT received_at FROM webhook_deliveries WHERE received_at < $1 LIMIT 1", time);
    while store.first::<Timestamp>(any()).await?.is_some() {
        // Without `SELECT *` around the batch, SQLite goes through all deliveries to find those in it.
        let delete = install_sql!(
            "DELETE FROM webhook_deliveries WHERE (workspace_id, id) IN (SELECT * FROM (
               SELECT workspace_id, id FROM webhook_deliveries WHERE received_at < $1 ORDER BY received_at LIMIT $2
             ) batch)",
            time,
            ROWS_PER_COMMIT,
        );
        store.write(|tx| async move { tx.execute(delete).await }).await?;
    }
    Ok(())
}
