//! Knowledge bases, their documents, and search.

pub(super) mod bases;
pub(super) mod documents;
pub(super) mod search;
pub(crate) mod web;

use schemars::JsonSchema;
use serde::Deserialize;
use synapse_base::Result;
use synapse_knowledge::Base;

use crate::operation::Call;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Kb {
    /// The base's id or exact name.
    kb: String,
}

impl Kb {
    async fn get(&self, call: &Call) -> Result<Base> {
        synapse_knowledge::bases::get(call.store(), call.workspace(), &self.kb).await
    }
}
