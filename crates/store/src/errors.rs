//! The errors that both databases share.

use synapse_base::{Code, Error};

pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Unavailable, format!("The database is not available ({cause}). Try again shortly."))
}

pub(crate) fn deadlock() -> Error {
    let message = "Another change to the same things came at the same moment, so nothing was done. Try again.";
    Error { is_deadlock: true, ..Error::new(Code::Unavailable, message) }
}

/// Whether PostgreSQL rolled the transaction back to let another through. A second try need not wait.
pub fn is_deadlock(error: &Error) -> bool {
    error.is_deadlock
}
