//! A caller's rights.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// From `Viewer` on, each role has all that the ones before it have. `Memory` stands alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Memory,
    Viewer,
    Approver,
    Runner,
    Builder,
    Admin,
    Owner,
    Operator,
}

synapse_store::text_enum!(Role);
