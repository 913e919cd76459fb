//! The error of the libraries that fetch and run a model. Only its text reaches a user.

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;
pub(super) type Result<T> = std::result::Result<T, Failure>;
