//! What the operator asks of a node: its health, its metrics and a backup. None is JSON, so none is in the catalog.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use synapse_accounts::Role;
use synapse_base::{Code, Error, Result, refuse};
use synapse_engine::report;
use synapse_telemetry::metrics::{self, DATABASE_UP};
use tokio::time::timeout;

use super::Operations;
use crate::pipeline::{AuditTarget, Change, OperationContext, RequestContext, forbidden, without_internals};

const MEASURE_TIMEOUT: Duration = Duration::from_secs(5);

impl Operations {
    pub fn is_overloaded(&self) -> bool {
        self.services.store.is_overloaded()
    }

    /// Refuses if calls should go to another node.
    pub fn ensure_ready(&self) -> Result<()> {
        if self.services.node.stopping.is_cancelled() {
            refuse!(Unavailable, "This node is stopping. Use another.");
        }
        if !self.services.node.is_connected() {
            refuse!(Unavailable, "The database does not answer this node. Try again shortly.");
        }
        Ok(())
    }

    /// The word that `/health` shows for the embedding model: `off`, `loading` or `ready`.
    pub async fn embeddings_status(&self) -> &'static str {
        match self.memory.embeddings_status().await {
            "ready" if self.services.knowledge.is_indexing().await => "loading",
            status => status,
        }
    }

    /// There is no `context` if the scraper sent the metrics token. While the database is unavailable, the figures
    /// that come from it keep their last values.
    pub async fn metrics(&self, context: Option<&RequestContext>) -> Result<String> {
        if let Some(context) = context {
            ensure_operator(context, "Reading the metrics")?;
        }
        let measure = async { tokio::try_join!(self.services.node.measure(), report::measure(&self.services.store)) };
        let is_up = self.services.node.is_connected() && matches!(timeout(MEASURE_TIMEOUT, measure).await, Ok(Ok(_)));
        DATABASE_UP.set(is_up.into());
        Ok(metrics::text())
    }

    /// The backup is made in `folder`, and is gone from there when the returned file is closed.
    pub async fn backup(&self, context: &RequestContext, folder: &Path) -> Result<File> {
        ensure_operator(context, "A backup")?;
        // It runs to its end, so that a caller who hangs up leaves no unfinished file behind.
        let backup = make_backup(self.operation_context(context), folder.to_owned());
        synapse_tasks::run_to_end(backup).await.flatten().map_err(without_internals)
    }
}

fn ensure_operator(context: &RequestContext, action: &str) -> Result<()> {
    if context.caller.role != Role::Operator {
        return Err(forbidden(&context.caller, Role::Operator, action));
    }
    Ok(())
}

async fn make_backup(context: OperationContext, folder: PathBuf) -> Result<File> {
    std::fs::create_dir_all(&folder).map_err(Error::internal)?;
    // The cause may be a full disk, which the operator must hear about. An internal error would hide it.
    let draft = context.store().backup(&folder).await.map_err(|error| Error::new(Code::Unavailable, error.message))?;
    context.commit("backup", Change::audit_only((), AuditTarget::Backup)).await?;
    File::open(draft).map_err(Error::internal)
}
