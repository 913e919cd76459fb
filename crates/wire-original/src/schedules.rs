//! The routes under `/schedules`.

use axum::response::Response;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_http::json_response;
use synapse_operations::PageRequest;
use synapse_operations::catalog::schedules::{
    CREATE_SCHEDULE, DELETE_SCHEDULE, GET_SCHEDULE, LIST_SCHEDULES, RUN_SCHEDULE, ScheduleRef, UPDATE_SCHEDULE,
};

use crate::request::Request;

/// The server fills these in. They are ignored, so that a schedule which was read can be sent back.
const READ_ONLY_FIELDS: &[&str] =
    &["id", "created_at", "created_by", "last_run_at", "next_run_at", "next_times", "recent_firings", "warnings"];

pub(crate) async fn list(request: Request) -> Result<Response> {
    let all = request.operations.call_for_all(&request.context, &LIST_SCHEDULES, PageRequest::default()).await?;
    Ok(json_response(&all))
}

pub(crate) async fn get(request: Request) -> Result<Response> {
    request.forward_with_id(&GET_SCHEDULE, "schedule_id", Object::new()).await
}

pub(crate) async fn create(mut request: Request) -> Result<Response> {
    let settings = take_settings(&mut request);
    request.forward(&CREATE_SCHEDULE, settings).await
}

pub(crate) async fn update(mut request: Request) -> Result<Response> {
    let settings = take_settings(&mut request);
    request.forward_with_id(&UPDATE_SCHEDULE, "schedule_id", settings).await
}

pub(crate) async fn delete(request: Request) -> Result<Response> {
    let schedule = ScheduleRef { schedule_id: request.id() };
    let outcome = request.operations.delete_at_once(&request.context, &DELETE_SCHEDULE, schedule).await?;
    Ok(json_response(&outcome))
}

pub(crate) async fn run(request: Request) -> Result<Response> {
    request.forward_with_id(&RUN_SCHEDULE, "schedule_id", Object::new()).await
}

fn take_settings(request: &mut Request) -> Object {
    let mut settings = request.take_all_fields();
    settings.retain(|name, _| !READ_ONLY_FIELDS.contains(&name.as_str()));
    settings
}
