//! Who is calling, and with what rights.

use synapse_base::ids::{ActorId, KeyId, PersonId};

use crate::role::Role;
use crate::workspace::Workspace;

/// What a valid key or token stands for.
#[derive(Debug, Clone)]
pub struct Caller {
    pub workspace: Workspace,
    pub actor: Actor,
    /// A service has no email address, and neither has the operator.
    pub email: Option<String>,
    /// This is [`Caller::no_key`] for a person who signed in without a key.
    pub key_id: KeyId,
    pub role: Role,
    /// A client that was connected by OAuth may use only these tools, which are operations and ids of workflows.
    pub granted: Option<Vec<String>>,
    /// The transport, as the audit log names it.
    pub via: &'static str,
}

impl Caller {
    /// The `key_id` of a caller who uses no key.
    pub fn no_key() -> KeyId {
        KeyId::new("")
    }

    /// Whether this is a person who signed in with a password, and uses no key.
    pub fn is_in_person(&self) -> bool {
        self.key_id.is_empty()
    }

    /// The name under which rate limits are counted: the key, or without one the person in this workspace.
    pub fn sender(&self) -> String {
        if self.is_in_person() { format!("{}/{}", self.workspace.id, self.actor.id) } else { self.key_id.to_string() }
    }

    pub fn is_granted(&self, tool: &str) -> bool {
        self.granted.as_ref().is_none_or(|granted| granted.iter().any(|one| one == tool))
    }
}

/// A person or a service. Runs, answers and audit rows record one.
#[derive(Debug, Clone)]
pub struct Actor {
    pub id: ActorId,
    pub name: String,
}

impl Actor {
    /// A person has the same id as an actor in each of their workspaces. That of a service finds no person.
    pub fn person_id(&self) -> PersonId {
        PersonId::new(self.id.as_str())
    }
}
