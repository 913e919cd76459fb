//! Compiled versions. A version never changes, so its plan can be kept.

use std::sync::Arc;

use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_sandbox::CodeError;
use synapse_store::WorkspaceId;
use synapse_workflow::{Findings, Program};
use tokio::sync::OnceCell;

use crate::Engine;
use crate::cache::Cache;

pub(crate) type ProgramCache = Cache<(WorkspaceId, String, u32), Arc<Compiled>, 512>;

pub(crate) struct Compiled {
    pub(crate) plan: Arc<Program>,
    findings: Findings,
    /// The same with the Python checked, which takes a child process and so waits until someone asks.
    checked: OnceCell<Findings>,
}

impl Compiled {
    pub(super) fn new(document: &Object) -> Self {
        let (plan, findings) = Program::compile(document);
        Self { plan: plan.into(), findings, checked: OnceCell::new() }
    }
}

impl Engine {
    pub(crate) async fn compiled(&self, workspace: &WorkspaceId, id: &str, version: u32) -> Result<Arc<Compiled>> {
        let load = async { Ok(Compiled::new(&super::document(&self.store, workspace, id, version).await?).into()) };
        self.plans.get_or_load((workspace.clone(), id.into(), version), load).await
    }

    pub async fn plan(&self, workspace: &WorkspaceId, id: &str, version: u32) -> Result<Arc<Program>> {
        Ok(self.compiled(workspace, id, version).await?.plan.clone())
    }

    pub(crate) async fn findings<'c>(&self, compiled: &'c Compiled) -> Result<&'c Findings> {
        let check_code = || async {
            let mut findings = compiled.findings.clone();
            for step in compiled.plan.steps() {
                let Some(code) = step.code() else { continue };
                let place = format!("Step {}: in `transform_code`,", quote(&step.id));
                match self.sandbox.check(code).await {
                    Ok(()) => {}
                    Err(CodeError::Syntax(why)) => findings.fault(format!("{place} {why}.")),
                    Err(CodeError::Unsupported(why)) => findings.block(format!("{place} {why}. Write it another way.")),
                    Err(CodeError::Failed(why)) => refuse!(InvalidWorkflow, "{place} the check did not finish. {why}"),
                }
            }
            Ok(findings)
        };
        compiled.checked.get_or_try_init(check_code).await
    }
}
