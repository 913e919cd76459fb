//! Every operation as plain JSON over HTTP. Results are never cut here.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use serde_json::{Value, json};
use synapse_base::{Code, Error};
use synapse_operations::Door;

use crate::gate::{Authenticated, read_json};
use crate::{Refusal, Server};

pub(crate) async fn list(
    State(server): State<Arc<Server>>,
    Authenticated(caller): Authenticated,
) -> Result<Json<Value>, Refusal> {
    let mut page = server.operations.list(&caller, Door::Api, None).await?;
    let mut operations = page.tools;
    while let Some(cursor) = page.next_cursor {
        page = server.operations.list(&caller, Door::Api, Some(&cursor)).await?;
        operations.append(&mut page.tools);
    }
    Ok(Json(json!({"operations": operations})))
}

pub(crate) async fn call(
    State(server): State<Arc<Server>>,
    Authenticated(caller): Authenticated,
    Path(name): Path<String>,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let (_, Value::Object(arguments)) = read_json(body).await? else {
        return Err(
            Error::new(Code::BadRequest, "The body must be a JSON object of arguments; send {} for none.").into()
        );
    };
    Ok(Json(server.operations.call(caller, Door::Api, &name, arguments).await?))
}
