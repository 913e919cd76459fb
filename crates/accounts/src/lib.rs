//! Workspaces, members, keys, plans, credits and the audit log.

pub mod audit;
pub mod browsers;
pub mod callers;
pub mod credits;
pub mod invitations;
pub mod keys;
pub mod makers;
pub mod members;
pub mod meters;
mod names;
pub mod people;
pub mod plans;
mod role;
pub mod tokens;
mod tries;
pub mod workspaces;

pub use role::Role;
pub use workspaces::{Isolation, Workspace};

/// Who is calling: what a valid key or pass stands for.
#[derive(Debug, Clone)]
pub struct Caller {
    pub workspace: Workspace,
    pub actor: Actor,
    /// A service has none, and neither has the operator.
    pub email: Option<String>,
    /// Empty for a person who signed in without one.
    pub key_id: String,
    pub role: Role,
    /// For an app that was connected by OAuth: the operations and the ids of the workflows that are its tools.
    pub granted: Option<Vec<String>>,
    /// The door, as the audit log names it.
    pub via: &'static str,
}

impl Caller {
    /// They gave their password, and stand behind no key.
    pub fn is_in_person(&self) -> bool {
        self.key_id.is_empty()
    }

    /// Whose rate limits count: the key's, or with none the person's in this workspace.
    pub fn sender(&self) -> String {
        if self.is_in_person() { format!("{}/{}", self.workspace.id, self.actor.id) } else { self.key_id.clone() }
    }

    pub fn is_granted(&self, tool: &str) -> bool {
        self.granted.as_ref().is_none_or(|granted| granted.iter().any(|one| one == tool))
    }
}

/// A person or a service. Runs, answers and audit rows record one.
#[derive(Debug, Clone)]
pub struct Actor {
    pub id: String,
    pub name: String,
}
