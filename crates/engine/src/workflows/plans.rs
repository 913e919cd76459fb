//! Compiled versions. A version never changes, so its plan can be kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use synapse_accounts::Workspace;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};
use synapse_sandbox::CodeError;
use synapse_store::WorkspaceId;
use synapse_workflow::format::Action;
use synapse_workflow::machine::Plans;
use synapse_workflow::{Findings, Plan};
use tokio::sync::OnceCell;

use super::Workflow;
use crate::Engine;
use crate::cache::Cache;

pub(crate) type PlanCache = Cache<(WorkspaceId, String, u32), Arc<Compiled>, 512>;

/// What the names in a run's steps meant when it began.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pins {
    /// Each child workflow's id and version.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    children: BTreeMap<String, (String, u32)>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) tools: BTreeMap<String, u32>,
}

pub(crate) struct Compiled {
    pub(super) plan: Arc<Plan>,
    findings: Findings,
    /// The same with the Python checked, which takes a child process and so waits until someone asks.
    checked: OnceCell<Findings>,
}

impl Compiled {
    pub(super) fn new(document: &Object) -> Self {
        let (plan, findings) = Plan::compile(document);
        Self { plan: plan.into(), findings, checked: OnceCell::new() }
    }
}

impl Engine {
    async fn compiled(&self, workspace: &WorkspaceId, id: &str, version: u32) -> Result<Arc<Compiled>> {
        let key = (workspace.clone(), id.to_owned(), version);
        if let Some(compiled) = self.plans.get(&key) {
            return Ok(compiled);
        }
        let compiled = Arc::new(Compiled::new(&super::document(&self.store, workspace, id, version).await?));
        self.plans.put(key, compiled.clone());
        Ok(compiled)
    }

    pub async fn plan(&self, workspace: &WorkspaceId, id: &str, version: u32) -> Result<Arc<Plan>> {
        Ok(self.compiled(workspace, id, version).await?.plan.clone())
    }

    pub(super) async fn findings<'c>(&self, compiled: &'c Compiled) -> Result<&'c Findings> {
        let check_code = || async {
            let mut findings = compiled.findings.clone();
            for step in compiled.plan.steps() {
                let Action::Transform { code } = &step.action else { continue };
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

    /// The current plans of `workflow` and everything below it. Refuses, with every reason, if one cannot run.
    pub(crate) async fn pin(&self, workspace: &Workspace, workflow: &Workflow) -> Result<(Plans, Pins)> {
        let (mut plans, mut pins, mut reasons) = (Plans::new(), Pins::default(), IndexSet::new());
        let mut ahead = vec![(workflow.id.clone(), workflow.id.clone(), workflow.version, false)];
        let mut seen = BTreeSet::new();
        while let Some((reference, id, version, under_a_cost_limit)) = ahead.pop() {
            let compiled = self.compiled(&workspace.id, &id, version).await?;
            let (plan, findings) = (&compiled.plan, self.findings(&compiled).await?);
            let cost_is_limited = under_a_cost_limit || plan.max_usd.is_some();
            let mut own =
                [&findings.faults[..], &findings.blockers, &self.models.blockers(workspace, plan, cost_is_limited)]
                    .concat();
            own.extend(self.pin_tools(workspace, plan.tool_calls().collect(), &mut pins).await?);
            for child in plan.children().filter(|child| *child != workflow.id) {
                if !seen.insert((child.to_owned(), cost_is_limited)) {
                    continue;
                }
                match super::find(&self.store, &workspace.id, child).await? {
                    Some(found) => {
                        pins.children.insert(child.to_owned(), (found.id.clone(), found.version));
                        ahead.push((child.to_owned(), found.id, found.version, cost_is_limited));
                    }
                    None => own.push(missing_child(child)),
                }
            }
            reasons.extend(
                own.into_iter()
                    .map(|why| if id == workflow.id { why } else { format!("In {}: {why}", quote(&plan.name)) }),
            );
            plans.insert(reference, plan.clone());
        }
        if !reasons.is_empty() {
            return Err(with_reasons(
                Code::NotRunnable,
                &format!("{} cannot run yet.", quote(&workflow.name)),
                &Vec::from_iter(reasons),
            ));
        }
        Ok((plans, pins))
    }

    pub(crate) async fn pinned(&self, workspace: &WorkspaceId, id: &str, version: u32, pins: &Pins) -> Result<Plans> {
        let mut plans = Plans::from([(id.to_owned(), self.plan(workspace, id, version).await?)]);
        for (reference, (id, version)) in &pins.children {
            plans.insert(reference.clone(), self.plan(workspace, id, *version).await?);
        }
        Ok(plans)
    }
}

pub(super) fn missing_child(reference: &str) -> String {
    format!("A step runs the workflow {}, which does not exist. Create it, or change `workflow_id`.", quote(reference))
}

/// A refusal that lists its reasons, one a line.
pub(super) fn with_reasons(code: Code, headline: &str, reasons: &[String]) -> Error {
    const SHOWN: usize = 60;
    let mut message = reasons.iter().take(SHOWN).fold(headline.to_owned(), |message, reason| message + "\n- " + reason);
    if reasons.len() > SHOWN {
        message += &format!("\n- And {} more.", reasons.len() - SHOWN);
    }
    Error::new(code, message)
}
