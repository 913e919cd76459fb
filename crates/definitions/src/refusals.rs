//! Tells a refusal from a fault of the server.

use synapse_base::{Problem, Result};

/// A fault of the server stays an error, so that it is retried or logged. A refusal would only be repeated, so it
/// becomes a message for the user.
pub fn separate_refusal<T>(result: Result<T>) -> Result<Result<T, String>> {
    Ok(as_a_problem(result)?.map_err(String::from))
}

/// Is like [`separate_refusal`], for a check whose reader is not known yet.
pub(crate) fn problem_in<T>(result: Result<T>) -> Result<Option<Problem>> {
    Ok(as_a_problem(result)?.err())
}

fn as_a_problem<T>(result: Result<T>) -> Result<Result<T, Problem>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(fault) if fault.code.is_the_servers_fault() => Err(fault),
        Err(refusal) => Ok(Err(refusal.into())),
    }
}
