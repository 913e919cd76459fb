//! What the operator asks of a node that is no JSON, and so not in the catalog: readiness, metrics and a backup.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use synapse_accounts::Role;
use synapse_base::{Code, Error, Result, refuse};
use synapse_engine::runs;
use synapse_telemetry::metrics::{self, DATABASE_UP};
use tokio::time::timeout;

use crate::operation::Change;
use crate::{Operations, RequestContext, forbidden, without_internals};

const MEASURE_TIME: Duration = Duration::from_secs(5);

impl RequestContext {
    fn ensure_operator(&self, what: &str) -> Result<()> {
        if self.caller.role == Role::Operator { Ok(()) } else { Err(forbidden(&self.caller, Role::Operator, what)) }
    }
}

impl Operations {
    pub fn is_overloaded(&self) -> bool {
        self.engine.store.is_overloaded()
    }

    /// Refuses if calls had better go to another node.
    pub fn ensure_ready(&self) -> Result<()> {
        if self.engine.node.stopping.is_cancelled() {
            refuse!(Unavailable, "This node is stopping. Use another.");
        }
        if !self.engine.node.is_connected() {
            refuse!(Unavailable, "The database does not answer this node. Try again shortly.");
        }
        Ok(())
    }

    /// While the database is away, the figures that come from it stand as they last were. There is no visit if the
    /// scraper had the metrics token.
    pub async fn metrics(&self, visit: Option<RequestContext>) -> Result<String> {
        visit.map_or(Ok(()), |visit| visit.ensure_operator("Reading the metrics"))?;
        let measured = async { tokio::try_join!(self.engine.node.measure(), runs::measure(&self.engine.store)) };
        let is_up = self.engine.node.is_connected() && matches!(timeout(MEASURE_TIME, measured).await, Ok(Ok(_)));
        DATABASE_UP.set(is_up.into());
        Ok(metrics::text())
    }

    /// It is made in `folder`, and is gone from there when the file is closed.
    pub async fn backup(&self, visit: RequestContext, folder: &Path) -> Result<File> {
        visit.ensure_operator("A backup")?;
        let (call, folder) = (self.call_by(visit), folder.to_owned());
        let take = async move {
            std::fs::create_dir_all(&folder).map_err(Error::internal)?;
            // A full disk is the operator's to know of.
            let draft =
                call.store().backup(&folder).await.map_err(|error| Error::new(Code::Unavailable, error.message))?;
            call.commit("backup", Change::new(|_| async { Ok(((), json!({"type": "backup"}))) })).await?;
            File::open(draft).map_err(Error::internal)
        };
        // A task of its own, so that a caller who hangs up leaves no draft.
        tokio::spawn(take).await.map_err(Error::internal)?.map_err(without_internals)
    }
}
