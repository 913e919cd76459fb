//! Listing and calling the memory tools, with the memory API elsewhere as their backend.

use std::sync::Arc;

use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Result, refuse};
use synapse_memory::FixedIds;
use synapse_operations::pipeline::{ExtraArguments, Signature, arguments, to_json};

use super::api::{GatewaySettings, RemoteApi};
use super::remote::Remote;
use crate::tools::{
    self, CheckMemoryStatus, LIST_RECENT_MEMORIES, LOG_EXCHANGE, ListRecentMemories, LogExchange, RECALL_CONTEXT,
    RecallContext,
};

pub struct Gateway {
    api: RemoteApi,
}

impl Gateway {
    pub fn new(settings: GatewaySettings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { api: RemoteApi::new(settings)? }))
    }

    pub(super) fn list(&self, fixed_ids: &FixedIds) -> Vec<Signature> {
        tools::ALL.iter().map(|tool| tool.signature().without_fixed_ids(fixed_ids)).collect()
    }

    /// `key` is the caller's key to the memory API.
    pub(super) async fn call(&self, key: &str, fixed_ids: &FixedIds, tool: &str, given: Object) -> Result<Value> {
        let Some(operation) = tools::ALL.iter().find(|operation| operation.spec().name == tool) else {
            let known = list(tools::ALL.iter().map(|operation| operation.spec().name));
            refuse!(NotFound, "There is no tool {}. There are {known}.", quote(tool));
        };
        let given = arguments::tidy(tool, &operation.signature().input_schema, ExtraArguments::NONE, given)?;
        let backend = Remote { api: &self.api, key, fixed_ids };
        let answer = if tool == LOG_EXCHANGE.name {
            arguments::read::<LogExchange>(given)?.run(&backend).await
        } else if tool == RECALL_CONTEXT.name {
            arguments::read::<RecallContext>(given)?.run(&backend).await
        } else if tool == LIST_RECENT_MEMORIES.name {
            arguments::read::<ListRecentMemories>(given)?.run(&backend).await
        } else {
            arguments::read::<CheckMemoryStatus>(given)?.run(&backend).await
        };
        tracing::debug!(tool, refused = answer.as_ref().err().map(|error| error.code.name()));
        to_json(&answer?)
    }

    pub(super) async fn backend_is_up(&self) -> bool {
        self.api.is_up().await
    }
}
