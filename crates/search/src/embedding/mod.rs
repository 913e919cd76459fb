//! Turns text into vectors.
//!
//! The model's files are fetched when they are first asked for, and loaded when they are first needed. So a server
//! that never searches pays for neither.

mod failure;
mod files;
mod hub;
mod model;
mod network;
mod recipe;
mod source;
mod threads;
mod tokenizer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio::sync::{OnceCell, watch};

use self::files::Files;
pub use self::hub::Hub;
use self::model::Model;
pub use self::recipe::Role;
pub use self::source::{DEFAULT_MODEL, Source};
pub use self::threads::Priority;
use self::threads::Threads;
use crate::{Mean, Vector};

/// After a failure, the model counts as unavailable for this long. The next caller then starts a new fetch.
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// This is long enough to find files that are on disk already, and too short to wait for a download.
const LOCAL_FETCH_TIME: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq)]
pub enum Availability {
    Loading,
    /// This holds the id that the model's vectors are stored under.
    Ready(Arc<str>),
    /// This holds the cause.
    Off(String),
}

pub struct Embedding {
    pub vector: Vector,
    pub model: Arc<str>,
    /// Whether closeness means anything outside English.
    pub is_multilingual: bool,
    unrelated_cosine: f32,
    /// This is below 1 for a mean, which is shorter than its parts.
    length: f32,
}

impl Embedding {
    /// Joins one or more phrasings of a query. A text's closeness to the result is its mean closeness to them.
    pub fn mean(phrasings: Vec<Self>) -> Self {
        let vectors: Vec<_> = phrasings.iter().map(|phrasing| &phrasing.vector).collect();
        let Mean { direction, length } = Mean::of(&vectors);
        Self { length, ..phrasings[0].with_vector(direction) }
    }

    /// Returns another direction, on the same model's scale.
    pub fn with_vector(&self, vector: Vector) -> Self {
        Self { vector, model: self.model.clone(), ..*self }
    }

    /// The scale is the same for every model: 0 for unrelated texts, 1 for the same text.
    pub fn closeness(&self, other: &Vector) -> f32 {
        self.closeness_at(self.vector.cosine(other))
    }

    pub fn closeness_at(&self, cosine: f32) -> f32 {
        (self.length * cosine - self.unrelated_cosine) / (1.0 - self.unrelated_cosine)
    }
}

enum State {
    NotRequested,
    Fetching { since: Instant },
    Fetched(Arc<Files>),
    Failed { cause: String, at: Instant },
}

impl State {
    fn needs_fetch(&self) -> bool {
        match self {
            Self::NotRequested => true,
            Self::Fetching { .. } | Self::Fetched(_) => false,
            Self::Failed { at, .. } => at.elapsed() >= RETRY_AFTER,
        }
    }

    fn fetching_since(&self) -> Option<Instant> {
        if let Self::Fetching { since } = self { Some(*since) } else { None }
    }

    fn files(&self) -> Option<Arc<Files>> {
        if let Self::Fetched(files) = self { Some(files.clone()) } else { None }
    }
}

pub struct Embedder {
    source: Option<Source>,
    state: watch::Sender<State>,
    model: OnceCell<Arc<Model>>,
    query_threads: Threads,
    background_threads: Threads,
}

impl Embedder {
    /// With no source there is no model, and searches use only words.
    pub fn new(source: Option<Source>) -> Arc<Self> {
        Arc::new(Self {
            source,
            state: watch::Sender::new(State::NotRequested),
            model: OnceCell::new(),
            query_threads: Threads::new(Priority::Query),
            background_threads: Threads::new(Priority::Background),
        })
    }

    /// Starts fetching the files if nobody has yet, or if the last try failed a while ago.
    pub fn availability(self: &Arc<Self>) -> Availability {
        let Some(source) = &self.source else {
            return Availability::Off("SYNAPSE_EMBEDDING_MODEL is off".into());
        };
        self.fetch_if_needed(source);
        match &*self.state.borrow() {
            State::NotRequested | State::Fetching { .. } => Availability::Loading,
            State::Fetched(files) => Availability::Ready(files.id.as_str().into()),
            State::Failed { cause, .. } => Availability::Off(cause.clone()),
        }
    }

    fn fetch_if_needed(self: &Arc<Self>, source: &Source) {
        let must_fetch = self.state.send_if_modified(|state| {
            let needs_fetch = state.needs_fetch();
            if needs_fetch {
                *state = State::Fetching { since: Instant::now() };
            }
            needs_fetch
        });
        if !must_fetch {
            return;
        }
        let embedder = self.clone();
        let source = source.clone();
        synapse_tasks::detach(async move {
            match source.fetch().await {
                Ok(files) => _ = embedder.state.send_replace(State::Fetched(files.into())),
                Err(cause) => embedder.fail(&*cause),
            }
        });
    }

    /// This is like [`availability`](Self::availability), but waits a moment for a fetch that has only just begun.
    pub async fn availability_shortly(self: &Arc<Self>) -> Availability {
        self.availability();
        let fetching_since = self.state.borrow().fetching_since();
        if let Some(since) = fetching_since {
            let mut state = self.state.subscribe();
            let fetch_ended = state.wait_for(|state| state.fetching_since().is_none());
            _ = tokio::time::timeout_at((since + LOCAL_FETCH_TIME).into(), fetch_ended).await;
        }
        self.availability()
    }

    /// Returns the model's id once its files are there. It does not ask for them.
    pub async fn ready(&self) -> Arc<str> {
        let mut state = self.state.subscribe();
        loop {
            if let State::Fetched(files) = &*state.borrow_and_update() {
                return files.id.as_str().into();
            }
            _ = state.changed().await;
        }
    }

    /// Embeds a query that someone waits for, or a stored text in the background.
    pub async fn embed(self: &Arc<Self>, text: String, priority: Priority) -> Result<Embedding, Availability> {
        let role = match priority {
            Priority::Query => Role::Query,
            Priority::Background => Role::Document,
        };
        self.embed_as(text, role, priority).await
    }

    /// The error says why there is no model just now.
    pub fn embed_as(
        self: &Arc<Self>,
        text: String,
        role: Role,
        priority: Priority,
    ) -> BoxFuture<'_, Result<Embedding, Availability>> {
        Box::pin(async move {
            let availability = self.availability_shortly().await;
            let Some(files) = self.state.borrow().files() else { return Err(availability) };
            let model_id = files.id.as_str().into();
            let model = self.loaded_model(files).await?;
            let threads = match priority {
                Priority::Query => &self.query_threads,
                Priority::Background => &self.background_threads,
            };
            let shared_model = model.clone();
            let vector = threads
                .run(move |thread| shared_model.embed(&text, role, thread))
                .await
                .map_err(|cause| Availability::Off(format!("the model failed: {cause}")))?;
            Ok(Embedding {
                vector,
                model: model_id,
                is_multilingual: model.is_multilingual,
                unrelated_cosine: model.unrelated_cosine,
                length: 1.0,
            })
        })
    }

    async fn loaded_model(self: &Arc<Self>, files: Arc<Files>) -> Result<&Arc<Model>, Availability> {
        let load = || self.query_threads.run(move |thread| Model::load(&files, thread).map(Arc::new));
        self.model.get_or_try_init(load).await.map_err(|cause| {
            self.fail(&*cause);
            self.availability()
        })
    }

    fn fail(&self, error: &dyn std::error::Error) {
        let chain = std::iter::successors(Some(error), |error| error.source());
        let causes: Vec<_> = chain.map(ToString::to_string).collect();
        let cause = format!("the embedding model is unavailable: {}", causes.join(": "));
        tracing::warn!("{cause}. Words alone serve. SYNAPSE_EMBEDDING_MODEL can name a folder with the model.");
        self.state.send_replace(State::Failed { cause, at: Instant::now() });
    }
}
