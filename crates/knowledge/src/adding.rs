//! Taking a document in. Its passages are written where no search looks, and one commit then makes them the document's.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use synapse_base::ids::new_id;
use synapse_base::json::{self, Object};
use synapse_base::limits::BASE_PASSAGES;
use synapse_base::secret::sha256_hex;
use synapse_base::words::quote;
use synapse_base::{Error, Result, Timestamp, refuse};
use synapse_documents::{Links, Location, Passage, Reading};
use synapse_sandbox::Origin;
use synapse_search::terms;
use synapse_store::{Json, Tx, WorkspaceId, jobs, sql};

use crate::documents::{self, Document};
use crate::worker::{self, PASSAGES_A_COMMIT, Task};
use crate::{Base, Knowledge, bases, fields, readers};

/// A path may be longer than other names.
const NAME_CHARS: usize = 500;
/// Passages whose document has not come by then were left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(3_600);

pub struct NewDocument {
    pub name: String,
    pub content: Content,
    pub metadata: Object,
    pub source: Source,
}

pub enum Content {
    Text(String),
    File(Vec<u8>),
    Fetched { url: String, content_type: String, bytes: Vec<u8> },
}

impl Content {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::File(bytes) | Self::Fetched { bytes, .. } => bytes,
        }
    }

    fn origin(&self) -> Origin {
        match self {
            Self::Text(_) => Origin::Text,
            Self::File(_) => Origin::File,
            Self::Fetched { url, content_type, .. } => {
                Origin::Web { url: url.clone(), content_type: content_type.clone() }
            }
        }
    }

    /// A page's bytes often differ at each request, by a token or a clock, so only what was read of it counts.
    fn digest(&self, reading: &Reading) -> String {
        match self {
            Self::Fetched { .. } => sha256_hex(&json::to_text(&reading.passages)),
            Self::Text(_) | Self::File(_) => sha256_hex(self.bytes()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Upload,
    Web,
    /// From an ingest step. Its name is an id, and says nothing of its format.
    Record,
}

/// A document that has been read, and is ready to be saved.
pub struct Prepared {
    workspace: WorkspaceId,
    base: String,
    document: Document,
    /// Those not yet written. `None` if the base has this very document.
    rows: Option<Vec<Row>>,
    /// What its fetcher keeps beside it, as JSON.
    fetched: Option<String>,
}

struct Row {
    position: u32,
    passage: Passage,
    terms: Vec<u8>,
    digest: String,
    /// The model and the vector that the same text had in the document's last revision.
    kept: Option<(String, Vec<u8>)>,
}

/// What is embedded of a passage: its text, under the headings that say what it is about.
pub(crate) fn in_context(title: Option<&str>, location: &Location, text: &str) -> String {
    let heading = location.heading.as_deref().or(location.sheet.as_deref());
    let title = title.filter(|title| !heading.is_some_and(|heading| heading.starts_with(title)));
    let above = title.into_iter().chain(heading).filter(|above| !text.starts_with(above));
    above.chain([text]).collect::<Vec<_>>().join("\n")
}

impl Knowledge {
    pub async fn read(&self, name: &str, content: &Content) -> Result<Reading> {
        self.sandbox.read(name, content.bytes(), content.origin()).await
    }

    /// Only a fetched page has any.
    pub async fn links_in(&self, content: &Content) -> Result<Links> {
        match content {
            Content::Fetched { url, content_type, bytes } => self.sandbox.links_in(url, content_type, bytes).await,
            Content::Text(_) | Content::File(_) => Ok(Links::default()),
        }
    }

    pub async fn prepare(&self, workspace: &WorkspaceId, base: &Base, new: NewDocument) -> Result<Prepared> {
        let NewDocument { name, content, metadata, source } = new;
        if name.trim().is_empty() || name.chars().count() > NAME_CHARS || name.contains(char::is_control) {
            refuse!(InvalidArguments, "A document's `name` is one line of 1 to {NAME_CHARS} characters.");
        }
        let metadata = fields::checked(metadata)?;
        let mut reading = self.read(if source == Source::Record { "record.txt" } else { &name }, &content).await?;
        let old = documents::named(&self.store, workspace, &base.id, &name).await?;
        let fields = fields_of(&name, source, &reading, metadata);
        let describe = move || {
            let (id, revision, sha256) = (new_id("doc"), new_id("rev"), content.digest(&reading));
            let (passages, warnings) = (reading.passages.len() as u32, Json(std::mem::take(&mut reading.warnings)));
            let document = Document {
                id,
                name,
                revision,
                generation: 0,
                passages,
                sha256,
                is_pending: true,
                has_failed: false,
                reader: readers::mark(source, &reading),
                fields: Json(fields),
                warnings,
            };
            match old {
                Some(old) if !old.has_failed && is_same(&old, &document) => (old, None, None),
                old => {
                    let rows = rows_of(&document, source, reading.passages);
                    (document, Some(rows), old)
                }
            }
        };
        let (document, mut rows, old) = tokio::task::spawn_blocking(describe).await.map_err(Error::internal)?;
        if let (Some(rows), Some(old)) = (&mut rows, old) {
            let select = sql!(
                workspace,
                "SELECT digest, vector_model, vector FROM passages WHERE workspace_id = $1 AND revision = $2 AND vector IS NOT NULL",
                old.revision
            );
            let kept: HashMap<String, _> = self
                .store
                .all(select)
                .await?
                .into_iter()
                .map(|(digest, model, vector)| (digest, (model, vector)))
                .collect();
            rows.iter_mut().for_each(|row| row.kept = kept.get(&row.digest).cloned());
        }
        let mut prepared =
            Prepared { workspace: workspace.clone(), base: base.id.clone(), document, rows, fetched: None };
        self.stage(&mut prepared).await.map(|()| prepared)
    }

    /// Writes all of a large document but its last passages, so that no commit holds up other callers for long.
    async fn stage(&self, prepared: &mut Prepared) -> Result<()> {
        let Prepared { workspace, base, document, rows: Some(rows), .. } = prepared else { return Ok(()) };
        while rows.len() > PASSAGES_A_COMMIT as usize {
            let is_first = rows.len() == document.passages as usize;
            let batch: Vec<_> = rows.drain(..PASSAGES_A_COMMIT as usize).collect();
            let (workspace, base, revision) = (workspace.clone(), base.clone(), document.revision.clone());
            let write = move |tx: Tx| async move {
                if is_first {
                    Task::Sweep { revision: revision.clone() }
                        .enqueue(&tx, &workspace, Timestamp::now().plus(ABANDONED_AFTER))
                        .await?;
                }
                insert(&tx, &workspace, &base, &revision, batch).await
            };
            self.store.write(write).await?;
        }
        Ok(())
    }
}

fn fields_of(name: &str, source: Source, reading: &Reading, metadata: Object) -> Object {
    let source = match source {
        Source::Upload => "upload",
        Source::Web => "web",
        Source::Record => "record",
    };
    let known = [
        ("path", name),
        ("mime", &reading.mime),
        ("source", source),
        ("indexed_at", &fields::spell_time(jiff::Timestamp::now())),
    ];
    let title = reading.title.as_deref().map(|title| ("title", title));
    known.into_iter().chain(title).map(|(name, value)| (name.into(), value.into())).chain(metadata).collect()
}

fn is_same(old: &Document, new: &Document) -> bool {
    let holds = |one: &Object, other: &Object| {
        other.iter().all(|(name, value)| name == "indexed_at" || one.get(name) == Some(value))
    };
    old.sha256 == new.sha256
        && old.reader == new.reader
        && holds(&old.fields.0, &new.fields.0)
        && holds(&new.fields.0, &old.fields.0)
}

fn rows_of(document: &Document, source: Source, passages: Vec<Passage>) -> Vec<Row> {
    let file = document.name.rsplit('/').next().unwrap_or_default();
    let stem = file.rsplit_once('.').filter(|_| source != Source::Record).map_or(file, |(stem, _)| stem);
    let row = |(position, passage): (u32, Passage)| {
        let text = in_context(document.title(), &passage.location, &passage.text);
        // A file is often asked for by its name, which then leads to its start.
        let words = if position == 0 { &format!("{stem}\n{text}") } else { &text };
        let (terms, digest) = (terms::to_bytes(&terms::analyze(words).terms), sha256_hex(&text)[..32].into());
        Row { position, passage, terms, digest, kept: None }
    };
    (0..).zip(passages).map(row).collect()
}

async fn insert(tx: &Tx, workspace: &WorkspaceId, base: &str, revision: &str, rows: Vec<Row>) -> Result<()> {
    for Row { position, passage, terms, digest, kept } in rows {
        let (model, vector) = kept.unzip();
        let insert = sql!(
            workspace,
            "INSERT INTO passages (workspace_id, revision, position, kb_id, generation, digest, vector_model, vector, terms, location, text)
             VALUES ($1, $2, $3, $4, 0, $5, $6, $7, $8, $9, $10)",
            revision,
            position,
            base,
            digest,
            model.unwrap_or_default(),
            vector,
            Some(terms),
            Json(passage.location),
            passage.text,
        );
        tx.execute(insert).await?;
    }
    Ok(())
}

impl Prepared {
    pub fn is_unchanged(&self) -> bool {
        self.rows.is_none()
    }

    pub fn fetched_as(self, fetched: &impl Serialize) -> Self {
        Self { fetched: Some(json::to_text(fetched)), ..self }
    }

    /// Takes the place of the document of its name, and keeps that one's id.
    pub async fn save(self, tx: &Tx) -> Result<Document> {
        let Self { workspace, base, mut document, rows, fetched } = self;
        let Some(rows) = rows else {
            // A page's links can change while its text does not.
            if fetched.is_some() {
                let update = sql!(
                    workspace,
                    "UPDATE documents SET fetched = $3 WHERE workspace_id = $1 AND revision = $2",
                    &document.revision,
                    fetched.as_deref()
                );
                tx.execute(update).await?;
            }
            return Ok(document);
        };
        let Some(generation) = bases::next_generation(tx, &workspace, &base).await? else {
            refuse!(NotFound, "The knowledge base was deleted meanwhile.");
        };
        jobs::drop_jobs_of(tx, &workspace, &document.revision).await?;
        let old = documents::named(tx, &workspace, &base, &document.name).await?;
        let more = i64::from(document.passages) - old.as_ref().map_or(0, |old| i64::from(old.passages));
        let count = sql!(
            workspace,
            "UPDATE knowledge_bases SET passages = passages + $3 WHERE workspace_id = $1 AND id = $2 RETURNING passages",
            &base,
            more
        );
        if tx.one::<u32>(count).await? > BASE_PASSAGES {
            refuse!(
                LimitExceeded,
                "{} would take the base past the limit of {BASE_PASSAGES} passages. Add it to another.",
                quote(&document.name)
            );
        }
        insert(tx, &workspace, &base, &document.revision, rows).await?;
        if let Some(old) = old {
            worker::sweep(tx, &workspace, &old.revision).await?;
            document.id = old.id;
        }
        let upsert = sql!(
            workspace,
            "INSERT INTO documents (workspace_id, kb_id, id, name, revision, generation, passages, sha256, is_pending, vector_model, fields, warnings, reader, fetched)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 1, '', $9, $10, $11, $12) ON CONFLICT (workspace_id, id) DO UPDATE
             SET revision = $5, generation = $6, passages = $7, sha256 = $8, is_pending = 1, has_failed = 0, vector_model = '', fields = $9, warnings = $10,
                 reader = $11, fetched = $12",
            &base,
            &document.id,
            &document.name,
            &document.revision,
            generation,
            document.passages,
            &document.sha256,
            Json(&document.fields.0),
            Json(&document.warnings.0),
            &document.reader,
            fetched.as_deref(),
        );
        tx.execute(upsert).await?;
        Task::Embed { revision: document.revision.clone() }.enqueue(tx, &workspace, Timestamp(0)).await?;
        Ok(document)
    }
}
