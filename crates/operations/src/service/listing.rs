//! What a caller may call, and the catalog as a reference for readers.

use synapse_accounts::Role;
use synapse_base::Result;
use synapse_definitions::workflows::{self, Workflow};

use super::Operations;
use crate::catalog::bundles::IMPORT_BUNDLE;
use crate::catalog::offered;
use crate::pipeline::{AnyOperation, OperationList, OperationSpec, RequestContext, Signature, Transport};

/// An operation as the reference shows it.
pub struct ReferenceEntry {
    pub signature: &'static Signature,
    /// The lowest role that may call it.
    pub role: Role,
    /// Whether a key of the `memory` role may call it too.
    pub allows_the_memory_role: bool,
    pub is_mcp_tool: bool,
}

impl ReferenceEntry {
    fn of(operation: &'static dyn AnyOperation) -> Self {
        let spec = operation.spec();
        Self {
            signature: operation.signature(),
            role: spec.role,
            allows_the_memory_role: spec.allows_the_memory_role,
            is_mcp_tool: spec.is_served_over(Transport::Mcp),
        }
    }
}

/// Every operation of the catalog, whichever transports serve it.
pub fn signatures(catalog: &OperationList) -> Vec<ReferenceEntry> {
    catalog.iter().map(ReferenceEntry::of).collect()
}

impl Operations {
    /// Every operation that the API serves. Anyone may read this.
    pub fn reference(&self) -> impl Iterator<Item = ReferenceEntry> {
        let served = self.catalog.iter().filter(|operation| operation.spec().is_served_over(Transport::Api));
        served.map(ReferenceEntry::of)
    }

    /// Finds an operation by the name that a client or a form has sent.
    pub fn spec_of(&self, name: &str) -> Option<&'static OperationSpec> {
        self.catalog.find(name).map(|operation| operation.spec())
    }

    /// Whether a call of `operation` would be allowed. An `&Operation` can be passed as it is.
    pub fn allows(&self, context: &RequestContext, operation: &OperationSpec) -> bool {
        operation.is_available_to(&context.caller, context.transport)
    }

    /// Whether the caller may send a request as large as a document to the operation `name`, or to any with `None`.
    pub fn takes_a_document(&self, context: &RequestContext, name: Option<&str>) -> bool {
        self.catalog.specs().any(|spec| {
            spec.takes_a_document && name.is_none_or(|name| spec.name == name) && self.allows(context, spec)
        })
    }

    /// Whether the caller may send a bundle to the operation `name`.
    pub fn takes_a_bundle(&self, context: &RequestContext, name: &str) -> bool {
        name == IMPORT_BUNDLE.name && self.allows(context, &IMPORT_BUNDLE)
    }

    /// All that the caller may call: the operations of the catalog, and then the workflows that are offered as tools.
    pub async fn list(&self, context: &RequestContext) -> Result<Vec<Signature>> {
        let mut signatures = self.available_operations(context);
        for workflow in self.offered_workflows(context, None, u32::MAX).await? {
            if context.caller.is_granted(&workflow.id) {
                signatures.push(self.offered_signature(context, &workflow).await?);
            }
        }
        Ok(signatures)
    }

    pub fn available_operations(&self, context: &RequestContext) -> Vec<Signature> {
        let available = self.catalog.iter().filter(|operation| self.allows(context, operation.spec()));
        available.map(|operation| operation.signature().without_fixed_ids(&context.fixed_ids)).collect()
    }

    /// The offered workflows whose tool names come after `after`. A connected client may not have them all.
    pub async fn offered_workflows(
        &self,
        context: &RequestContext,
        after: Option<&str>,
        most: u32,
    ) -> Result<Vec<Workflow>> {
        if context.caller.role < offered::ROLE || context.transport == Transport::MemoryMcp {
            return Ok(Vec::new());
        }
        let after = after.unwrap_or(offered::BEFORE_ALL_NAMES);
        workflows::offered_after(&self.services.store, &context.caller.workspace.id, after, most).await
    }

    pub async fn offered_signature(&self, context: &RequestContext, workflow: &Workflow) -> Result<Signature> {
        let program =
            self.services.definitions.program(&context.caller.workspace.id, &workflow.id, workflow.version).await?;
        Ok(offered::signature(workflow, &program))
    }
}
