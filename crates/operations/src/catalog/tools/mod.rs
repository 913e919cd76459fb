//! Making, listing and deleting the tools that agents and tool steps call.

mod edit;
mod list;
mod openapi;

pub use edit::*;
pub use list::*;
pub use openapi::*;
