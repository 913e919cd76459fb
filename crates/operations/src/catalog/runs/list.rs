//! Listing runs.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantNames;
use synapse_accounts::Role;
use synapse_base::words::{list, quote};
use synapse_base::{Code, Error, Result};
use synapse_definitions::Runnable;
use synapse_definitions::workflows;
use synapse_engine::runs::{self, RunFilter};
use synapse_workflow::machine::Status;

use super::result::{RunStatus, RunSummary};
use super::visibility::is_visible;
use crate::pipeline::{
    Effect, Operation, OperationContext, PageBuilder, define, non_empty, paged_arguments, paged_result,
};

pub static LIST_RUNS: Operation<ListRuns, RunList> =
    define("list_runs", Role::Viewer, Effect::Reads, "List runs, newest first.").calls(&list_runs);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ListRuns {
    /// Only this workflow's or agent's, by id or exact name.
    pub orchestration_id: Option<String>,
    /// queued, running, paused, completed, failed or cancelled.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub status: StatusFilter,
    /// The last `next_cursor`.
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListRuns);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StatusFilter {
    /// As text, this is empty.
    #[default]
    Any,
    Only(RunStatus),
    /// No run is ever seen `resuming` here, but clients of the original Synapse may ask for those.
    Resuming,
}

impl FromStr for StatusFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "" => Ok(Self::Any),
            "resuming" => Ok(Self::Resuming),
            _ => text.parse().map(Self::Only).map_err(|_| {
                let message = format!("`status` must be one of {}, not {}.", list(RunStatus::VARIANTS), quote(text));
                Error::new(Code::InvalidArguments, message)
            }),
        }
    }
}

impl<'de> Deserialize<'de> for StatusFilter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(|_| serde::de::Error::unknown_variant(&text, RunStatus::VARIANTS))
    }
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RunList {
    pub runs: Vec<RunSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

paged_result!(RunList, runs, RunSummary);

async fn list_runs(context: OperationContext, arguments: ListRuns) -> Result<RunList> {
    let definition_id = match non_empty(arguments.orchestration_id) {
        Some(reference) => Some(workflow_or_agent_id(&context, reference).await?),
        None => None,
    };
    let status = match arguments.status {
        StatusFilter::Any => None,
        StatusFilter::Only(wanted) => Status::ALL.into_iter().find(|&status| RunStatus::from(status) == wanted),
        StatusFilter::Resuming => return Ok(RunList { runs: Vec::new(), next_cursor: None }),
    };
    let filter =
        RunFilter { definition_id: definition_id.as_deref(), status, before: non_empty(arguments.cursor.as_deref()) };
    let mut page = PageBuilder::new(arguments.limit, 10);
    for head in runs::list(context.store(), context.workspace_id(), filter, page.rows_to_fetch()).await? {
        if is_visible(&context, &head).await? {
            page.push(head.id.to_string(), RunSummary::from(head));
        } else {
            page.skip(head.id.into());
        }
    }
    let page = page.finish();
    Ok(RunList { runs: page.items, next_cursor: page.next_cursor })
}

/// The id of a deleted workflow is accepted too, because its runs stay readable.
async fn workflow_or_agent_id(context: &OperationContext, reference: String) -> Result<String> {
    if workflows::has_existed(context.store(), context.workspace_id(), &reference).await? {
        return Ok(reference);
    }
    Ok(Runnable::get(context.store(), context.workspace_id(), &reference).await?.id().into())
}
