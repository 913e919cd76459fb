//! Adds single documents to a base, and removes them from it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use synapse_base::Code;
use synapse_base::ids::KnowledgeBaseId;
use synapse_base::json::Object;
use synapse_base::limits::{DOCUMENT_BYTES, MIB};
use synapse_base::secret::sha256_hex;
use synapse_operations::Delete;
use synapse_operations::catalog::knowledge::{
    ADD_DOCUMENT, AddDocument, DELETE_DOCUMENT, DocumentRef, DocumentResult, DocumentStatus, GET_KNOWLEDGE_BASE,
    KnowledgeBaseRef, KnowledgeBaseResult,
};
use url::Url;

use super::documents::documents_of;
use super::tally::{InBase, Outcome, progress_bar};
use crate::client::{Client, is_refusal};

const INDEXING_POLL_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Uploader<'a> {
    pub(super) client: &'a Client,
    pub(super) base: KnowledgeBaseId,
    /// The fields that the user gave for every document.
    metadata: Object,
    /// The documents that the base had when the command began, by name.
    known: BTreeMap<String, DocumentResult>,
}

impl<'a> Uploader<'a> {
    pub(super) async fn new(client: &'a Client, base: KnowledgeBaseId, metadata: Object) -> Result<Self> {
        let documents = documents_of(client, &base).await?;
        let known = documents.into_iter().map(|document| (document.name.clone(), document)).collect();
        Ok(Self { client, base, metadata, known })
    }

    pub(super) fn knows(&self, name: &str) -> bool {
        self.known.contains_key(name)
    }

    pub(super) fn in_base(&self, name: &str) -> InBase {
        if self.knows(name) { InBase::Known } else { InBase::New }
    }

    pub(super) fn known_names(&self) -> impl Iterator<Item = &str> {
        self.known.keys().map(String::as_str)
    }

    /// A changed document keeps its fields. Without them, a search that filters by them would no longer find it.
    pub(super) fn metadata_for(&self, name: &str) -> Object {
        let mut metadata = self.known.get(name).map(|known| known.metadata.clone()).unwrap_or_default();
        // The server sets these from the document itself.
        metadata.retain(|key, _| key != "title" && !synapse_knowledge::RESERVED.contains(&key.as_str()));
        metadata.extend(self.metadata.clone());
        metadata
    }

    /// Sends the file, unless the base already has it as it is.
    pub(super) async fn add_file(&self, name: &str, path: &Path) -> Result<Outcome> {
        let bytes = match read_file(path).await {
            Ok(bytes) => bytes,
            Err(why) => return Ok(Outcome::Failed(format!("`{name}` was not taken in. {why}"))),
        };
        if self.is_up_to_date(name, &bytes) {
            return Ok(Outcome::Unchanged);
        }
        self.add(name, AddDocument { content_base64: Some(STANDARD.encode(bytes)), ..self.arguments_for(name) }).await
    }

    /// The server fetches the address itself.
    pub(super) async fn add_url(&self, url: &Url) -> Result<Outcome> {
        let name = url.as_str();
        self.add(name, AddDocument { url: Some(name.into()), ..self.arguments_for(name) }).await
    }

    fn is_up_to_date(&self, name: &str, content: &[u8]) -> bool {
        let Some(known) = self.known.get(name) else {
            return false;
        };
        let must_be_read_again = known.outdated || known.status == DocumentStatus::Failed;
        let has_the_fields = self.metadata.iter().all(|(key, value)| known.metadata.get(key) == Some(value));
        !must_be_read_again && has_the_fields && known.sha256 == sha256_hex(content)
    }

    /// Returns all the arguments except for the content.
    fn arguments_for(&self, name: &str) -> AddDocument {
        AddDocument {
            kb: self.base.to_string(),
            name: Some(name.into()),
            metadata: self.metadata_for(name),
            ..Default::default()
        }
    }

    async fn add(&self, name: &str, arguments: AddDocument) -> Result<Outcome> {
        match self.client.call(&ADD_DOCUMENT, arguments).await {
            Ok(document) => Ok(Outcome::from(document)),
            Err(error) => Ok(Outcome::Failed(failure_message(name, error)?)),
        }
    }

    pub(super) async fn remove(&self, name: &str) -> Result<()> {
        let target = DocumentRef { kb: self.base.to_string(), name: name.into() };
        let preview = self.client.call(&DELETE_DOCUMENT, Delete::preview(target.clone())).await?;
        self.client.call(&DELETE_DOCUMENT, Delete { target, confirm_token: preview.confirm_token }).await?;
        Ok(())
    }

    pub(super) async fn read_base(&self) -> Result<KnowledgeBaseResult> {
        self.client.call(&GET_KNOWLEDGE_BASE, KnowledgeBaseRef { kb: self.base.to_string() }).await
    }

    pub(super) async fn wait_for_indexing(&self) -> Result<()> {
        let bar = progress_bar("Indexing")?;
        loop {
            let base = self.read_base().await?;
            if base.pending_documents == 0 {
                bar.finish_and_clear();
                return Ok(());
            }
            bar.set_length(base.documents.into());
            bar.set_position(base.documents.saturating_sub(base.pending_documents).into());
            tokio::time::sleep(INDEXING_POLL_INTERVAL).await;
        }
    }
}

/// Returns the message for an error that is only about this document. Any other error would happen with the next
/// document too, so it is returned as an error and ends the command.
pub(super) fn failure_message(name: &str, error: anyhow::Error) -> Result<String> {
    if is_refusal(&error, &[Code::UnreadableDocument]) {
        Ok(error.to_string())
    } else if is_refusal(&error, &[Code::LimitExceeded, Code::InvalidArguments]) {
        Ok(format!("`{name}` was not taken in. {error}"))
    } else {
        Err(error)
    }
}

async fn read_file(path: &Path) -> Result<Vec<u8>> {
    let size = tokio::fs::metadata(path).await?.len();
    ensure!(size <= DOCUMENT_BYTES as u64, "It is past the limit of {} MiB. Split it.", DOCUMENT_BYTES / MIB);
    Ok(tokio::fs::read(path).await?)
}
