//! What a client is told about an operation.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::Object;
use synapse_memory::FixedIds;

use super::spec::Effect;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub description: String,
    pub effect: Effect,
    pub input_schema: Arc<Object>,
    /// A workflow that is offered as a tool has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Arc<Object>>,
}

impl Signature {
    /// Leaves out the arguments that the connection's headers fix, so that a model is not tempted to send them.
    pub fn without_fixed_ids(&self, fixed_ids: &FixedIds) -> Self {
        let mut signature = self.clone();
        for name in ["user_id", "customer_id"] {
            if fixed_ids.fixes(name)
                && let Value::Object(properties) = &mut Arc::make_mut(&mut signature.input_schema)["properties"]
            {
                properties.shift_remove(name);
            }
        }
        signature
    }
}
