//! Who is calling, and with what rights.

use crate::role::Role;
use crate::workspace::Workspace;

/// What a valid key or token stands for.
#[derive(Debug, Clone)]
pub struct Caller {
    pub workspace: Workspace,
    pub actor: Actor,
    /// A service has no email address, and neither has the operator.
    pub email: Option<String>,
    /// This is empty for a person who signed in without a key.
    pub key_id: String,
    pub role: Role,
    /// An app that was connected by OAuth may use only these tools, which are operations and ids of workflows.
    pub granted: Option<Vec<String>>,
    /// The transport, as the audit log names it.
    pub via: &'static str,
}

impl Caller {
    /// Whether this is a person who signed in with a password, and uses no key.
    pub fn is_in_person(&self) -> bool {
        self.key_id.is_empty()
    }

    /// The name under which rate limits are counted: the key, or without one the person in this workspace.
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
