//! The list of runs, the page of one, and the parts of that page, which a chat shows too.

pub(super) mod addresses;
mod awaited;
pub(super) mod citations;
pub(super) mod history;
pub(crate) mod list;
pub(crate) mod live;
mod marks;
pub(crate) mod overview;
mod progress;
pub(super) mod questions;
mod repair;
pub(super) mod step_names;
pub(crate) mod together;
