//! Embeds on threads of its own. The files are fetched when first asked for, and loaded when first needed, so a server
//! that never searches pays for neither.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rten::ThreadPool;
use tokio::sync::{OnceCell, Semaphore, watch};

use crate::fetch::Files;
use crate::model::Model;
use crate::{Source, Vector};

const RETRY_AFTER: Duration = Duration::from_secs(60);
/// Long enough to find files that are on disk already, and too short to wait for a download.
const FIRST_LOOK: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq)]
pub enum Availability {
    Loading,
    /// With the id that its vectors are stored under.
    Ready(Arc<str>),
    Off(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Priority {
    /// Someone waits for it.
    Query,
    Background,
}

pub struct Embedding {
    pub vector: Vector,
    pub model: Arc<str>,
    /// Whether closeness means anything outside English.
    pub is_multilingual: bool,
    unrelated: f32,
}

impl Embedding {
    /// Another direction, on the same model's scale.
    pub fn with_vector(&self, vector: Vector) -> Self {
        Self { vector, model: self.model.clone(), ..*self }
    }

    /// On the same scale for every model: 0 for unrelated texts, 1 for the same.
    pub fn closeness(&self, other: &Vector) -> f32 {
        (self.vector.cosine(other) - self.unrelated) / (1.0 - self.unrelated)
    }
}

enum State {
    Unasked,
    Fetching(Instant),
    Fetched(Arc<Files>),
    Failed(String, Instant),
}

pub struct Embedder {
    source: Option<Source>,
    state: watch::Sender<State>,
    model: OnceCell<Arc<Model>>,
    queries: Lanes,
    background: Lanes,
}

impl Embedder {
    /// With no source, words alone serve.
    pub fn new(source: Option<Source>) -> Arc<Self> {
        let (queries, background) = (Lanes::new(Priority::Query), Lanes::new(Priority::Background));
        Arc::new(Self {
            source,
            state: watch::Sender::new(State::Unasked),
            model: OnceCell::new(),
            queries,
            background,
        })
    }

    /// Starts fetching the files if nobody has yet, or if the last try failed a while ago.
    pub fn availability(self: &Arc<Self>) -> Availability {
        let Some(source) = &self.source else { return Availability::Off("SYNAPSE_EMBEDDING_MODEL is off".into()) };
        let starts = self.state.send_if_modified(|state| match state {
            State::Fetching(_) | State::Fetched(_) => false,
            State::Failed(_, when) if when.elapsed() < RETRY_AFTER => false,
            _ => {
                *state = State::Fetching(Instant::now());
                true
            }
        });
        if starts {
            let (embedder, source) = (self.clone(), source.clone());
            tokio::spawn(async move {
                match source.fetch().await {
                    Ok(files) => _ = embedder.state.send_replace(State::Fetched(files.into())),
                    Err(cause) => embedder.fail(&*cause),
                }
            });
        }
        match &*self.state.borrow() {
            State::Unasked | State::Fetching(_) => Availability::Loading,
            State::Fetched(files) => Availability::Ready(files.id.as_str().into()),
            State::Failed(cause, _) => Availability::Off(cause.clone()),
        }
    }

    /// As [`availability`](Self::availability), but gives a fetch that has only just begun a moment.
    pub async fn availability_shortly(self: &Arc<Self>) -> Availability {
        self.availability();
        let began = if let State::Fetching(began) = *self.state.borrow() { Some(began) } else { None };
        if let Some(began) = began {
            let mut state = self.state.subscribe();
            let settled = state.wait_for(|state| !matches!(state, State::Fetching(_)));
            _ = tokio::time::timeout_at((began + FIRST_LOOK).into(), settled).await;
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

    /// The error says why there is no model just now.
    pub async fn embed(self: &Arc<Self>, text: String, priority: Priority) -> Result<Embedding, Availability> {
        let availability = self.availability_shortly().await;
        let files =
            if let State::Fetched(files) = &*self.state.borrow() { files.clone() } else { return Err(availability) };
        let id = files.id.as_str().into();
        let load = || self.queries.run(move |thread| Model::load(&files, thread).map(Arc::new));
        let model = self.model.get_or_try_init(load).await.map_err(|cause| {
            self.fail(&*cause);
            self.availability()
        })?;
        let (unrelated, is_multilingual, model) = (model.unrelated, model.is_multilingual, model.clone());
        let lanes = if priority == Priority::Query { &self.queries } else { &self.background };
        let vector = lanes.run(move |thread| model.embed(&text, thread)).await;
        let vector = vector.map_err(|cause| Availability::Off(format!("the model failed: {cause}")))?;
        Ok(Embedding { vector, model: id, is_multilingual, unrelated })
    }

    fn fail(&self, cause: &dyn std::error::Error) {
        let causes: Vec<_> =
            std::iter::successors(Some(cause), |error| error.source()).map(ToString::to_string).collect();
        let cause = format!("the embedding model cannot be had: {}", causes.join(": "));
        tracing::warn!("{cause}. Words alone serve. SYNAPSE_EMBEDDING_MODEL can name a folder with the model.");
        self.state.send_replace(State::Failed(cause, Instant::now()));
    }
}

/// One text a core, each on a single thread: for short texts that does more a second than splitting one up.
struct Lanes {
    priority: Priority,
    places: Arc<Semaphore>,
    idle: Arc<Mutex<Vec<Arc<ThreadPool>>>>,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Lanes {
    fn new(priority: Priority) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self { priority, places: Semaphore::new(cores).into(), idle: Arc::default() }
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<ThreadPool>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let (place, idle, priority) = (self.places.clone().acquire_owned().await?, self.idle.clone(), self.priority);
        let on_a_lane = move || {
            let thread = idle.lock().pop().unwrap_or_else(|| new_thread(priority));
            let result = work(&thread);
            idle.lock().push(thread);
            drop(place);
            result
        };
        tokio::task::spawn_blocking(on_a_lane).await?
    }
}

fn new_thread(priority: Priority) -> Arc<ThreadPool> {
    let thread = ThreadPool::with_num_threads(1);
    if priority == Priority::Background {
        // On Linux this lowers the one thread. Any lower, and a busy machine would starve ingestion.
        #[cfg(target_os = "linux")]
        thread.run(|| _ = rustix::process::nice(5));
    }
    thread.into()
}
