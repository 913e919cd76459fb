//! The refusals that the pipeline itself gives.

use synapse_accounts::{Caller, Role};
use synapse_base::{Code, Error};
use synapse_oauth::Resource;

use super::spec::OperationSpec;
use super::transport::Transport;

/// Explains why `caller` may not do `action`, which needs the role `needed`.
pub(crate) fn forbidden(caller: &Caller, needed: Role, action: &str) -> Error {
    let role = caller.role;
    let is_a_connected_client = caller.granted.is_some();
    let message = if role >= needed && is_a_connected_client {
        format!("This client was not granted {action}. An admin can connect it again with that tool.")
    } else if role >= needed {
        format!("{action} is for someone who signed in with their password.")
    } else if is_a_connected_client || caller.is_in_person() {
        format!("{action} needs the role {needed}, and you have {role}. Ask an admin for that role.")
    } else {
        format!("{action} needs the role {needed}, and this key has {role}. Ask the owner for a key with that role.")
    };
    Error::new(Code::Forbidden, message)
}

/// Says where to find an operation that `asked_over` does not serve.
pub(crate) fn served_elsewhere(operation: &OperationSpec, asked_over: Transport) -> Error {
    let OperationSpec { name, role, .. } = operation;
    let place = if !operation.is_served_over(Transport::Api) {
        "It is only in the console.".into()
    } else if asked_over == Transport::Assistant {
        "The person can do that in the console.".into()
    } else if operation.is_served_over(Transport::Mcp) {
        format!("It is a tool of the MCP endpoint {}.", Resource::Mcp.path())
    } else {
        format!(
            "It is not served over MCP. Someone with the role {role} can run `synapse call {name}`, or send \
             `POST /api/v1/operations/{name}`."
        )
    };
    Error::new(Code::NotFound, format!("There is no tool `{name}` here. {place}"))
}

/// Sends the cause of a fault in the server to its log, and not to the caller.
pub fn without_internals(error: Error) -> Error {
    if error.code != Code::Internal {
        return error;
    }
    tracing::error!("{error}");
    Error::new(
        Code::Internal,
        "The server had an internal error. Its log has the cause; try again, or tell its operator.",
    )
}
