//! Adding, listing and deleting a base's documents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_knowledge::documents::{self, Document};
use synapse_knowledge::{Base, NewDocument, Source};

use super::Kb;
use crate::confirm::{Deletable, Deletion};
use crate::content::TextOrFile;
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Shown {
    id: String,
    name: String,
    /// `indexing`, while it is found by its words alone, and then `ready`.
    status: &'static str,
    passages: u32,
    sha256: String,
    metadata: Object,
    warnings: Vec<String>,
    /// The base had this very document.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unchanged: bool,
}

impl From<Document> for Shown {
    fn from(document: Document) -> Self {
        let (status, Document { id, name, passages, sha256, fields, warnings, .. }) = (document.status(), document);
        Self { id, name, status, passages, sha256, metadata: fields.0, warnings: warnings.0, unchanged: false }
    }
}

fn described(base: &Base, document: &Document) -> Value {
    json!({"type": "document", "id": document.id, "name": document.name, "kb": base.name, "sha256": document.sha256})
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Add {
    #[serde(flatten)]
    kb: Kb,
    /// Such as policies/leave.md. Its ending says how text is read.
    name: String,
    #[serde(flatten)]
    content: TextOrFile,
    /// Flat fields to filter by, such as {"team": "legal"}.
    #[serde(default)]
    metadata: Object,
}

/// It commits by itself, as the pipeline would copy the file for each try.
pub(crate) async fn add(call: Call, Add { kb, name, content, metadata }: Add) -> Result<Shown> {
    let base = kb.get(&call).await?;
    let new = NewDocument { name, content: content.decoded()?, metadata, source: Source::Upload };
    let prepared = call.engine.knowledge.prepare(call.workspace(), &base, new).await?;
    let change = Change::new(move |tx| async move {
        let unchanged = prepared.is_unchanged();
        let document = prepared.save(&tx).await?;
        let audited = if unchanged { Value::Null } else { described(&base, &document) };
        Ok((Shown { unchanged, ..document.into() }, audited))
    });
    call.commit("add_document", change).await
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct List {
    #[serde(flatten)]
    kb: Kb,
    #[serde(flatten)]
    page: PageRequest,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    documents: Vec<Shown>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(crate) async fn list(call: Call, List { kb, page: request }: List) -> Result<Listing> {
    let (base, rows) = (kb.get(&call).await?, request.rows(50));
    let found =
        documents::list(call.store(), call.workspace(), &base, request.cursor().unwrap_or_default(), rows).await?;
    let (documents, next_cursor) =
        page(rows, found.into_iter().map(|document| (document.name.clone(), document.into())));
    Ok(Listing { documents, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Named {
    #[serde(flatten)]
    kb: Kb,
    /// The document's name or id.
    name: String,
}

impl Named {
    async fn get(&self, call: &Call) -> Result<(Base, Document)> {
        let base = self.kb.get(call).await?;
        documents::get(call.store(), call.workspace(), &base, &self.name).await.map(|document| (base, document))
    }
}

pub(crate) async fn get(call: Call, named: Named) -> Result<Shown> {
    Ok(named.get(&call).await?.1.into())
}

impl Deletable for Named {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let ((base, document), workspace) = (self.get(call).await?, call.workspace().clone());
        let (will_delete, identity) = (described(&base, &document), document.revision.as_str().into());
        let change = Change::new(move |tx| async move {
            document.delete(&tx, &workspace, &base).await.map(|()| ((), described(&base, &document)))
        });
        Ok(Deletion {
            will_delete,
            note: "Runs that found its passages keep those in their history.",
            identity,
            change,
        })
    }
}
