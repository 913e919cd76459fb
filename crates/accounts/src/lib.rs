//! Workspaces, members, keys, plans, credits and the audit log.

mod attempts;
pub mod audit;
pub mod browsers;
mod caller;
pub mod callers;
pub mod credits;
pub mod invitations;
pub mod keys;
pub mod makers;
pub mod members;
pub mod meters;
mod names;
mod passwords;
pub mod people;
pub mod plans;
mod purpose;
mod role;
pub mod tokens;
mod workspace;
pub mod workspaces;

pub use caller::{Actor, Caller};
pub use role::Role;
pub use workspace::{Isolation, Workspace};
