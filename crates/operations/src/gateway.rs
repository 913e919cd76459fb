//! The memory tools in front of a memory API elsewhere. It stores nothing, and passes each caller's key on as it came.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use synapse_accounts::Isolation;
use synapse_base::json::Object;
use synapse_base::secret::sha256_hex;
use synapse_base::words::{list, quote, shorten};
use synapse_base::{Code, Error, Result, refuse};
use synapse_memory::{FixedIds, Ids};
use tokio::sync::OnceCell;
use url::Url;

use crate::arguments::{self, Others, read};
use crate::memory_tools::{self as tools, Backend, MemorySettings, Progress};
use crate::operation::to_json;
use crate::{Signature, ToolPage, catalog};

const WHOAMI_TIMEOUT: Duration = Duration::from_secs(5);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(2);
const MODE_LIFE: Duration = Duration::from_secs(300);
const UNKNOWN_MODE_LIFE: Duration = Duration::from_secs(30);
const MODES_KEPT: usize = 512;

pub struct GatewaySettings {
    pub api_url: Url,
    pub recall_timeout: Duration,
    pub ingest_timeout: Duration,
    pub events_timeout: Duration,
    pub tools: MemorySettings,
}

/// A key's mode, if it could be read, and until when to believe that. Calls that come together share one lookup.
type Mode = Arc<OnceCell<(Option<Isolation>, Instant)>>;

pub struct Gateway {
    settings: GatewaySettings,
    http: reqwest::Client,
    signatures: Vec<Signature>,
    /// By the key's hash.
    modes: Mutex<HashMap<String, Mode>>,
}

impl Gateway {
    pub fn new(settings: GatewaySettings) -> Result<Arc<Self>> {
        // A redirect would carry the caller's key elsewhere, and so would a proxy where there is no TLS.
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if settings.api_url.scheme() == "http" {
            http = http.no_proxy().tls_certs_only([]);
        }
        let signatures = catalog::all().into_iter().map(|operation| operation.signature);
        let signatures = signatures.filter(|signature| tools::NAMES.contains(&signature.name.as_str())).collect();
        Ok(Arc::new(Self {
            settings,
            http: http.build().map_err(Error::internal)?,
            signatures,
            modes: Mutex::default(),
        }))
    }

    pub fn list(&self, pins: &FixedIds) -> ToolPage {
        ToolPage { tools: self.signatures.iter().map(|signature| signature.under(pins)).collect(), next_cursor: None }
    }

    pub async fn call(self: Arc<Self>, key: String, pins: FixedIds, tool: &str, given: Object) -> Result<Value> {
        let Some(signature) = self.signatures.iter().find(|signature| signature.name == tool) else {
            refuse!(NotFound, "There is no tool {}. There are {}.", quote(tool), list(tools::NAMES));
        };
        let given = arguments::tidy(signature, Others::NONE, given)?;
        let remote = Remote { gateway: self, key, pins };
        let answer = match tool {
            "log_exchange" => tools::log_exchange(remote, read(given)?).await,
            "recall_context" => tools::recall_context(remote, read(given)?).await,
            "list_recent_memories" => tools::list_recent_memories(remote, read(given)?).await,
            _ => tools::check_memory_status(remote, read(given)?).await,
        };
        tracing::debug!(tool, refused = answer.as_ref().err().map(|error| error.code.name()));
        to_json(answer?)
    }

    pub async fn backend_is_up(&self) -> bool {
        let response = self.http.get(self.url(&["health"])).timeout(HEALTH_TIMEOUT).send().await;
        response.is_ok_and(|response| !response.status().is_server_error())
    }

    fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.settings.api_url.clone();
        _ = url.path_segments_mut().map(|mut path| _ = path.pop_if_empty().extend(segments));
        url
    }

    fn mode_of(&self, key: &str) -> Mode {
        let (mut modes, key) = (self.modes.lock(), sha256_hex(key));
        let is_fresh = |mode: &Mode| mode.get().is_none_or(|(_, until)| Instant::now() < *until);
        if let Some(mode) = modes.get(&key).filter(|mode| is_fresh(mode)) {
            return mode.clone();
        }
        let oldest =
            modes.iter().min_by_key(|(_, mode)| mode.get().map(|(_, until)| *until)).map(|(key, _)| key.clone());
        if let Some(oldest) = oldest.filter(|_| modes.len() >= MODES_KEPT) {
            modes.remove(&oldest);
        }
        modes.entry(key).insert_entry(Mode::default()).get().clone()
    }
}

struct Remote {
    gateway: Arc<Gateway>,
    key: String,
    pins: FixedIds,
}

impl Remote {
    /// Nothing is tried twice: a write that timed out may have been stored.
    async fn send(&self, path: &[&str], body: Option<Value>, timeout: Duration) -> Result<Value> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request =
            self.gateway.http.request(method, self.gateway.url(path)).bearer_auth(&self.key).timeout(timeout);
        let Ids { user_id, customer_id } = self.pins.ids();
        for (header, id) in [("X-User-Id", user_id), ("X-Customer-Id", customer_id)] {
            request = id.iter().fold(request, |request, id| request.header(header, id.as_bytes()));
        }
        let exchange = async {
            let response = body.iter().fold(request, reqwest::RequestBuilder::json).send().await?;
            let retry_after =
                response.headers().get("retry-after").and_then(|wait| wait.to_str().ok()).map(String::from);
            Ok((response.status(), retry_after, response.text().await?))
        };
        let (status, retry_after, text) = exchange.await.map_err(|error: reqwest::Error| {
            let what = if error.is_timeout() {
                format!("did not answer within {timeout:?}")
            } else {
                "could not be reached".into()
            };
            tracing::warn!("the memory API {what}: {}", error.without_url());
            Error::new(
                Code::BackendFailed,
                format!("The memory API {what}. This says nothing about what is remembered. Try again."),
            )
        })?;
        match serde_json::from_str(&text) {
            Ok(reply) if status.is_success() => Ok(reply),
            reply => Err(refusal(status, retry_after, &reply.unwrap_or_default(), &text)),
        }
    }
}

/// The backend's own explanation, whatever the status.
fn refusal(status: StatusCode, retry_after: Option<String>, body: &Value, text: &str) -> Error {
    let said = [&body["message"], &body["detail"]["message"], &body["detail"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or(text);
    let fix = body["detail"]["fix"].as_str().filter(|fix| !said.contains(fix)).unwrap_or_default();
    let said = shorten(format!("{said} {fix}").trim(), 800);
    if let Some(code) = Code::ALL.iter().find(|code| body["error"] == code.name() && status.is_client_error()) {
        return Error::new(*code, said);
    }
    let wait = retry_after.map(|wait| format!(" Retry after {wait} s.")).unwrap_or_default();
    let (code, what) = match status.as_u16() {
        401 | 403 => (Code::Unauthorized, "refused the key"),
        400 | 422 => (Code::InvalidArguments, "refused the request"),
        402 => (Code::BackendFailed, "has no credits left"),
        404 => (Code::NotFound, "does not know this id or route"),
        429 => (Code::BackendFailed, "is limiting requests"),
        _ => (Code::BackendFailed, "failed"),
    };
    Error::new(code, format!("The memory API {what} (HTTP {}).{wait} {said}", status.as_u16()))
}

impl Backend for Remote {
    fn settings(&self) -> MemorySettings {
        self.gateway.settings.tools
    }

    fn pins(&self) -> &FixedIds {
        &self.pins
    }

    /// If the mode cannot be read, nothing is refused here and the API decides.
    async fn check(&self, ids: &Ids) -> Result<()> {
        if ids.customer_id.is_none() {
            return Ok(());
        }
        let ask = async || {
            let reply = self.send(&["api", "v1", "auth", "whoami"], None, WHOAMI_TIMEOUT).await.unwrap_or_default();
            let mode: Option<Isolation> = Isolation::deserialize(&reply["user_context_isolation"]).ok();
            (mode, Instant::now() + if mode.is_some() { MODE_LIFE } else { UNKNOWN_MODE_LIFE })
        };
        self.gateway.mode_of(&self.key).get_or_init(ask).await.0.map_or(Ok(()), |mode| ids.refuse_customer(mode))
    }

    async fn create(&self, body: Value) -> Result<Value> {
        self.send(&["api", "v1", "memories", "create"], Some(body), self.gateway.settings.ingest_timeout).await
    }

    async fn fetch(&self, level: &'static str, body: Value) -> Result<Value> {
        self.send(&["v1", "context", level, "fetch"], Some(body), self.gateway.settings.recall_timeout).await
    }

    async fn status(&self, ingestion_id: &str, patience: Duration) -> Result<Value> {
        let (deadline, mut pause) = (Instant::now() + patience, Duration::from_millis(100));
        loop {
            let reply = self
                .send(&["api", "v1", "memories", "status", ingestion_id], None, self.gateway.settings.recall_timeout)
                .await?;
            if Progress::of(&reply) != Progress::UnderWay || Instant::now() + pause > deadline {
                return Ok(reply);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 3).min(Duration::from_secs(2));
        }
    }

    async fn report(&self, body: Value) -> Result<Value> {
        self.send(&["v1", "events", "batch"], Some(body), self.gateway.settings.events_timeout).await
    }
}
