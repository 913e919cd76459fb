//! What a search returns for one passage.

use synapse_base::Result;
use synapse_base::ids::{DocumentId, KnowledgeBaseId};
use synapse_base::json::Object;
use synapse_documents::Location;
use synapse_store::{Db, WorkspaceId, sql};

use crate::index::Index;
use crate::passages::Passage;
use crate::rank::Candidate;
use crate::{Base, documents};

pub struct Hit {
    pub label: String,
    pub chunk_id: String,
    pub doc_id: DocumentId,
    pub kb_id: KnowledgeBaseId,
    pub content: String,
    pub score: f64,
    pub metadata: Object,
    pub citation: Citation,
    /// These are its BM25 score and its closeness in meaning.
    pub trace: (f32, Option<f32>),
}

pub struct Citation {
    pub kb: String,
    pub document: String,
    /// This says in words what `place` says in fields.
    pub location: String,
    pub place: Location,
}

impl Hit {
    /// Returns `None` if the passage's document was replaced or removed meanwhile. The caller sets the label.
    pub(super) async fn read(
        db: &Db,
        workspace: &WorkspaceId,
        base: &Base,
        index: &Index,
        candidate: &Candidate,
        neighbors: u32,
    ) -> Result<Option<Self>> {
        let place = index.place_of(candidate.key.slot);
        let select = sql!(
            workspace,
            "SELECT position, location, text FROM passages
             WHERE workspace_id = $1 AND revision = $2 AND position BETWEEN $3 AND $4 ORDER BY position",
            &*place.document.revision,
            place.position.saturating_sub(neighbors),
            place.position + neighbors,
        );
        let passages: Vec<Passage> = db.all(select).await?;
        let document = match documents::with_id(db, workspace, &base.id, &place.document.id).await? {
            Some(document) if *document.revision == *place.document.revision => document,
            _ => return Ok(None),
        };
        let Some(passage) = passages.iter().find(|passage| passage.position == place.position) else { return Ok(None) };
        let location = &passage.location.0;
        let texts: Vec<_> = passages.iter().map(|passage| passage.text.as_str()).collect();
        Ok(Some(Self {
            label: String::new(),
            chunk_id: document.passage_id(place.position),
            doc_id: document.id,
            kb_id: base.id.clone(),
            content: texts.join("\n\n"),
            score: (f64::from(candidate.score) * 1e4).round() / 1e4,
            metadata: document.fields.0,
            citation: Citation {
                kb: base.name.clone(),
                document: document.name,
                location: location.to_string(),
                place: location.clone(),
            },
            trace: (candidate.evidence.bm25, candidate.evidence.closeness),
        }))
    }
}
