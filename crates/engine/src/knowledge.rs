//! What agents and steps ask of knowledge bases.

use serde_json::{Value, json};
use synapse_accounts::Workspace;
use synapse_base::limits::BASES_A_SEARCH;
use synapse_base::words::{list, quote};
use synapse_base::{Code, Error, Result, refuse};
use synapse_knowledge::{Content, Filter, NewDocument, Search, Source, bases};
use synapse_store::WorkspaceId;
use synapse_workflow::machine::{Citation, Found, Hit, Ingested, RecordToAdd, SearchCall};

use crate::Engine;

pub fn ensure_on(workspace: &Workspace) -> Result<()> {
    if !workspace.has_knowledge {
        refuse!(Forbidden, "Knowledge is off in this workspace. An admin turns it on with `synapse knowledge on`.");
    }
    Ok(())
}

/// Tells the store's faults, which are tried again or logged, from a refusal, which is for the run.
pub(crate) fn for_the_run<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Err(error) if error.code.is_transient() || error.code == Code::Internal => Err(error),
        other => Ok(other.map_err(|refusal| refusal.message)),
    }
}

fn hit_for_the_run(hit: synapse_knowledge::Hit) -> Hit {
    let place = json!(hit.citation.place).as_object().cloned().unwrap_or_default();
    Hit {
        label: hit.label,
        chunk_id: hit.chunk_id,
        doc_id: hit.doc_id,
        kb_id: hit.kb_id,
        content: hit.content,
        score: hit.score,
        metadata: hit.metadata,
        citation: Citation {
            kb: hit.citation.kb,
            document: hit.citation.document,
            location: hit.citation.location,
            place,
        },
    }
}

impl Engine {
    /// Bases are stored by id, so that renaming one breaks nothing.
    pub(crate) async fn name_bases_by_id(&self, workspace: &WorkspaceId, references: Vec<&mut Value>) -> Result<()> {
        for reference in references.into_iter().take(BASES_A_SEARCH) {
            if let Some(base) = bases::find(&self.store, workspace, reference.as_str().unwrap_or_default()).await? {
                *reference = base.id.into();
            }
        }
        Ok(())
    }

    /// The ids of those that are active. One inactive base does not stop a search of several.
    pub(crate) async fn active_bases(&self, workspace: &Workspace, references: &[String]) -> Result<Vec<String>> {
        ensure_on(workspace)?;
        let (mut active, mut inactive) = (Vec::new(), Vec::new());
        for reference in references.iter().take(BASES_A_SEARCH) {
            let base = bases::get(&self.store, &workspace.id, reference).await?;
            if base.is_active { active.push(base.id) } else { inactive.push(base.name) }
        }
        if active.is_empty() {
            refuse!(
                WrongStatus,
                "All its knowledge is inactive: {}. `synapse knowledge on BASE` makes a base active.",
                list(inactive)
            );
        }
        Ok(active)
    }

    pub(crate) async fn base_to_add_to(
        &self,
        workspace: &Workspace,
        reference: &str,
    ) -> Result<synapse_knowledge::Base> {
        ensure_on(workspace)?;
        bases::get(&self.store, &workspace.id, reference).await
    }

    pub(crate) async fn search(&self, workspace: &Workspace, call: &SearchCall) -> Result<Found> {
        let search = Search {
            query: call.query.clone(),
            bases: self.active_bases(workspace, &call.bases).await?,
            filter: Filter::read(&call.filters, None)?,
            most: call.most,
            ..Search::default()
        };
        let found = self.knowledge.search(&workspace.id, &search).await?;
        let hits = found.hits.into_iter().map(hit_for_the_run).collect();
        Ok(Found { query_id: found.query_id, hits, warning: found.warning })
    }

    /// All or nothing.
    pub(crate) async fn ingest(&self, workspace: &Workspace, base: &str, records: &[RecordToAdd]) -> Result<Ingested> {
        let (base, mut all) = (self.base_to_add_to(workspace, base).await?, Vec::new());
        for RecordToAdd { name, text, metadata } in records.iter().cloned() {
            let place = format!("Nothing was added. In the record {}:", quote(&name));
            let new = NewDocument { name, content: Content::Text(text), metadata, source: Source::Record };
            let prepared = self.knowledge.prepare(&workspace.id, &base, new).await;
            all.push(prepared.map_err(|error| Error { message: format!("{place} {error}"), ..error })?);
        }
        let save = |tx| async move {
            for prepared in all {
                prepared.save(&tx).await?;
            }
            Ok(())
        };
        self.store.write(save).await?;
        Ok(Ingested { kb_id: base.id, documents: records.len() })
    }
}
