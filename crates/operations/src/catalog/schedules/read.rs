//! Reading schedules, and firing one by hand.

use schemars::JsonSchema;
use serde::Serialize;
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::words::quote;
use synapse_definitions::Runnable;
use synapse_triggers::schedules::{self, Schedule};

use super::result::{ScheduleRef, ScheduleResult};
use crate::catalog::chats::ChatOrRun;
use crate::pipeline::{Effect, Operation, OperationContext, PageBuilder, PageRequest, define, paged_result};

pub static LIST_SCHEDULES: Operation<PageRequest, ScheduleList> = define(
    "list_schedules",
    Role::Viewer,
    Effect::Reads,
    "List the schedules, with their next times and their last firings: the run, or why there was none.",
)
.calls(&list_schedules);

#[derive(Clone, Serialize, JsonSchema)]
pub struct ScheduleList {
    pub schedules: Vec<ScheduleResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

paged_result!(ScheduleList, schedules, ScheduleResult);

async fn list_schedules(context: OperationContext, arguments: PageRequest) -> Result<ScheduleList> {
    let after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 50);
    let listed = schedules::list(context.store(), context.workspace_id(), &after, page.rows_to_fetch());
    for (schedule, target) in listed.await? {
        page.push(schedule.name.clone(), as_it_stands(&context, schedule, target).await?);
    }
    let page = page.finish();
    Ok(ScheduleList { schedules: page.items, next_cursor: page.next_cursor })
}

pub static GET_SCHEDULE: Operation<ScheduleRef, ScheduleResult> =
    define("get_schedule", Role::Viewer, Effect::Reads, "Read one schedule.").not_over_mcp().calls(&get_schedule);

async fn get_schedule(context: OperationContext, ScheduleRef { schedule_id }: ScheduleRef) -> Result<ScheduleResult> {
    let schedule = schedules::get(context.store(), context.workspace_id(), &schedule_id).await?;
    let target = schedule.target(context.store(), context.workspace_id()).await?;
    as_it_stands(&context, schedule, target).await
}

/// A schedule that is on gets a warning if its workflow has changed so that it cannot start.
pub(crate) async fn as_it_stands(
    context: &OperationContext,
    schedule: Schedule,
    target: Runnable,
) -> Result<ScheduleResult> {
    let mut warnings = Vec::new();
    if schedule.next_run_at.is_some() {
        let unfit = schedules::why_unfit(context.definitions(), context.workspace_id(), &target, &schedule.settings.0);
        warnings.extend(unfit.await?.map(|why| format!("It cannot start {}. {why}", quote(target.name()))));
    }
    Ok(ScheduleResult { target_name: target.name().into(), warnings, ..schedule.into() })
}

pub static RUN_SCHEDULE: Operation<ScheduleRef, ChatOrRun> =
    define("run_schedule", Role::Runner, Effect::Writes, "Fire a schedule now. Its times stay as they are.")
        .calls(&run_schedule);

async fn run_schedule(context: OperationContext, ScheduleRef { schedule_id }: ScheduleRef) -> Result<ChatOrRun> {
    let schedule = schedules::get(context.store(), context.workspace_id(), &schedule_id).await?;
    Ok(schedules::fire_now(context.engine(), &context.caller, schedule).await?.into())
}
