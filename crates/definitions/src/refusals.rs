//! Tells a refusal from a fault of the server.

use synapse_base::{Code, Result};

/// A fault of the server stays an error, so that it is retried or logged. A refusal would only be repeated, so it
/// becomes a message for the user.
pub fn separate_refusal<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(fault) if fault.code.is_transient() || fault.code == Code::Internal => Err(fault),
        Err(refusal) => Ok(Err(refusal.message)),
    }
}
