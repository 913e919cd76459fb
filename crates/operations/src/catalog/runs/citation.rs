//! The passages that a response cites.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::ids::{DocumentId, KnowledgeBaseId};
use synapse_base::json::Object;
use synapse_documents::Location;
use synapse_workflow::machine::Citations;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Citation {
    /// What the response has in brackets, such as K1.
    pub label: String,
    pub kb_id: KnowledgeBaseId,
    pub doc_id: DocumentId,
    /// The id of the passage, which read_document takes as its `cursor`.
    pub chunk_id: String,
    /// The name of the base.
    pub kb: String,
    /// The name of the document.
    pub document: String,
    /// The place in the document, in words.
    pub location: String,
    /// The same place in parts, such as `page` and `heading`.
    #[serde(flatten)]
    #[schemars(with = "Object")]
    pub place: Location,
}

impl Citation {
    /// A run stores its citations as JSON, in this very shape.
    pub(super) fn all_of(cited: &Citations) -> Vec<Self> {
        cited.citations.iter().filter_map(|stored| Self::deserialize(stored).ok()).collect()
    }
}
