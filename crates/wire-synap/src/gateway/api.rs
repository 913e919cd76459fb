//! What all of the gateway's callers share: the address of the memory API, its HTTP client and a small cache.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use synapse_accounts::Isolation;
use synapse_base::secret::sha256_hex;
use synapse_base::{Cache, Error, Result};
use synapse_operations::pipeline::MemorySettings;
use tokio::sync::OnceCell;
use url::Url;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(2);
const ISOLATION_LIFE: Duration = Duration::from_secs(300);
const UNKNOWN_ISOLATION_LIFE: Duration = Duration::from_secs(30);
/// About what the hash of a key and its cell take.
const ISOLATION_ENTRY_BYTES: usize = 192;
const ISOLATION_CACHE_BYTES: usize = 512 * ISOLATION_ENTRY_BYTES;

pub struct GatewaySettings {
    pub api_url: Url,
    pub recall_timeout: Duration,
    pub ingest_timeout: Duration,
    pub events_timeout: Duration,
    pub tools: MemorySettings,
}

/// How the workspace of a key tells end users apart, if the API has said so.
pub(super) struct KnownIsolation {
    pub(super) isolation: Option<Isolation>,
    expires_at: Instant,
}

impl KnownIsolation {
    pub(super) fn new(isolation: Option<Isolation>) -> Self {
        let life = if isolation.is_some() { ISOLATION_LIFE } else { UNKNOWN_ISOLATION_LIFE };
        Self { isolation, expires_at: Instant::now() + life }
    }
}

/// Calls that come together share one cell, and so one request to the API.
type IsolationCell = Arc<OnceCell<KnownIsolation>>;

pub(super) struct RemoteApi {
    pub(super) settings: GatewaySettings,
    pub(super) http: reqwest::Client,
    /// The cells by the hash of a key. The lock makes looking for a cell and adding it one step.
    isolations: Mutex<Cache<String, IsolationCell>>,
}

impl RemoteApi {
    #[expect(clippy::disallowed_methods, reason = "the operator chose this address")]
    pub(super) fn new(settings: GatewaySettings) -> Result<Self> {
        // A redirect would carry the caller's key elsewhere, and so would a proxy where there is no TLS.
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if settings.api_url.scheme() == "http" {
            http = http.no_proxy().tls_certs_only([]);
        }
        Ok(Self {
            settings,
            http: http.build().map_err(Error::internal)?,
            isolations: Mutex::new(Cache::new(ISOLATION_CACHE_BYTES)),
        })
    }

    pub(super) async fn is_up(&self) -> bool {
        let response = self.http.get(self.url(&["health"])).timeout(HEALTH_TIMEOUT).send().await;
        response.is_ok_and(|response| !response.status().is_server_error())
    }

    /// Each segment is escaped, so that an id cannot lead to another route.
    pub(super) fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.settings.api_url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// Returns the cell for `key`. It is empty if the API has to be asked.
    pub(super) fn isolation_cell(&self, key: &str) -> IsolationCell {
        let key_hash = sha256_hex(key);
        let isolations = self.isolations.lock();
        if let Some(cell) = isolations.get(&key_hash)
            && cell.get().is_none_or(|known| Instant::now() < known.expires_at)
        {
            return cell;
        }
        let cell = IsolationCell::default();
        isolations.insert(key_hash, cell.clone(), ISOLATION_ENTRY_BYTES);
        cell
    }
}
