//! Workspaces, actors, keys, roles and the audit log.

pub mod audit;
pub mod callers;
pub mod keys;
pub mod passes;
mod role;
pub mod workspaces;

pub use role::Role;
pub use workspaces::{Isolation, Workspace};

/// Who is calling: what a valid key or pass stands for.
#[derive(Debug, Clone)]
pub struct Caller {
    pub workspace: Workspace,
    pub actor: Actor,
    /// Empty for a person who signed in without one.
    pub key_id: String,
    pub role: Role,
}

/// A person or a service. Runs, answers and audit rows record one.
#[derive(Debug, Clone)]
pub struct Actor {
    pub id: String,
    pub name: String,
}
