//! The addresses that a run's failed calls went to.
//!
//! A failure's message has none, because a path may be a secret. They are read from the run's tools, of which each
//! role sees as much as it may.

use std::collections::HashMap;

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_operations::catalog::runs::StepResult;
use synapse_operations::catalog::tools::{GET_TOOL_OF_RUN, GetToolOfRun, ToolDetails};
use synapse_operations::catalog::workflows::WorkflowDefinition;
use synapse_workflow::Program;

use crate::page::{Page, if_found};

/// The method and the address of each failed call, by the number of its record.
pub(crate) struct Addresses(HashMap<u64, String>);

impl Addresses {
    /// A repair may have given the run newer tools, so what failed before it gets no address.
    pub(crate) async fn read(
        page: &Page,
        run_id: &RunId,
        workflow: Option<&WorkflowDefinition>,
        last_repair: Option<&StepResult>,
        records: &[&StepResult],
    ) -> Result<Self> {
        let since = last_repair.map_or(0, |repair| repair.number);
        let mut failed = records.to_vec();
        failed.retain(|record| record.error.is_some() && !record.was_declined() && record.number > since);
        let program = workflow.filter(|_| !failed.is_empty()).map(|workflow| Program::compile(&workflow.document()).0);
        let mut by_tool = HashMap::new();
        let mut by_record = HashMap::new();
        for record in failed {
            let Some(tool) = tool_of(record, program.as_ref()) else { continue };
            if !by_tool.contains_key(tool) {
                by_tool.insert(tool, address_of(page, run_id, tool).await?);
            }
            by_record.extend(by_tool[tool].clone().map(|address| (record.number, address)));
        }
        Ok(Self(by_record))
    }

    pub(crate) fn of(&self, record: &StepResult) -> Option<&str> {
        self.0.get(&record.number).map(String::as_str)
    }
}

fn tool_of<'a>(record: &'a StepResult, program: Option<&'a Program>) -> Option<&'a str> {
    if let Some(call) = &record.unconfirmed {
        return Some(&call.tool);
    }
    if record.is_agents_call() || record.workflow.is_some() {
        return record.tool.as_deref();
    }
    program?.steps().find(|step| step.id == record.step_id)?.tool()
}

/// Only an HTTP tool has an address.
async fn address_of(page: &Page, run_id: &RunId, tool: &str) -> Result<Option<String>> {
    let tool = if_found(page.call(&GET_TOOL_OF_RUN, GetToolOfRun { run_id: run_id.clone(), name: tool.into() }).await)?;
    Ok(tool.and_then(|tool| match tool.details {
        ToolDetails::Http(http) => Some(format!("{} {}", http.method, http.url)),
        ToolDetails::Python { .. } | ToolDetails::App { .. } => None,
    }))
}
