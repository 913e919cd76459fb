//! The connection to an app: made at its first call, kept, and made anew when it has dropped.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{ClientRequest, PingRequest, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError};
use rmcp::transport::child_process::process_wrap::tokio::CommandWrap;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use synapse_base::limits::TOOL_REPLY_BYTES;
use synapse_base::words::quote;
use synapse_store::WorkspaceId;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use super::remote::Remote;
use crate::client;

/// `npx` may have to fetch the program first.
const CONNECT_TIME: Duration = Duration::from_secs(60);
const PING_TIME: Duration = Duration::from_secs(10);
const LAST_WORDS_TIME: Duration = Duration::from_millis(500);
const LAST_WORDS_BYTES: usize = 600;
/// What a program needs to start at all. The rest of the server's environment holds its keys.
const INHERITED: &[&str] = &["PATH", "HOME", "LANG", "TMPDIR", "SystemRoot", "USERPROFILE", "APPDATA", "TEMP"];

pub(super) const WANTS_A_TOKEN: &str =
    "It wants a token, or another one. Give one, or sign in to it in the console, under Apps.";

pub(super) type Service = Arc<RunningService<RoleClient, ()>>;

/// Where an app is, with its secrets filled in.
#[derive(Clone, PartialEq)]
pub(super) enum Address {
    /// A connection that was made while private hosts were lent must not outlive that.
    Remote {
        url: String,
        headers: BTreeMap<String, String>,
        is_lent: bool,
    },
    Program {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
    },
}

type Link = Arc<Mutex<Option<(Address, Service)>>>;

type ByApp<T> = parking_lot::Mutex<HashMap<(WorkspaceId, String), T>>;

#[derive(Default)]
pub(crate) struct Links {
    open: ByApp<Link>,
    refreshing: ByApp<Arc<Mutex<()>>>,
}

impl Links {
    /// A connection that worked a moment ago. Finding out before a call spares a person the question whether it happened.
    pub(super) async fn open(
        &self,
        workspace: &WorkspaceId,
        app: &str,
        address: Address,
        http: &reqwest::Client,
    ) -> Result<Service, String> {
        let link = self.open.lock().entry((workspace.clone(), app.into())).or_default().clone();
        let kept = link.lock().await.clone();
        if let Some((_, service)) = kept.as_ref().filter(|(at, _)| *at == address)
            && is_alive(&address, service).await
        {
            return Ok(service.clone());
        }
        let mut link = link.lock().await;
        let is_dead = |service: &Service| kept.as_ref().is_some_and(|(_, dead)| Arc::ptr_eq(dead, service));
        if let Some((_, made_meanwhile)) = link.as_ref().filter(|(at, service)| *at == address && !is_dead(service)) {
            return Ok(made_meanwhile.clone());
        }
        *link = None;
        let too_slow = |_| format!("It did not answer within {} s.", CONNECT_TIME.as_secs());
        let service = Arc::new(timeout(CONNECT_TIME, connect_either_way(&address, http)).await.map_err(too_slow)??);
        *link = Some((address, service.clone()));
        Ok(service)
    }

    pub(super) async fn turn_to_refresh(&self, workspace: &WorkspaceId, app: &str) -> OwnedMutexGuard<()> {
        let turn = self.refreshing.lock().entry((workspace.clone(), app.into())).or_default().clone();
        turn.lock_owned().await
    }

    pub(super) fn apps(&self) -> Vec<(WorkspaceId, String)> {
        self.open.lock().keys().cloned().collect()
    }

    /// Its program ends once the calls under way have.
    pub(super) fn close(&self, workspace: &WorkspaceId, app: &str) {
        self.open.lock().remove(&(workspace.clone(), app.into()));
    }
}

async fn is_alive(address: &Address, service: &Service) -> bool {
    let ping = || timeout(PING_TIME, service.send_request(ClientRequest::PingRequest(PingRequest::default())));
    // A program that is busy with another call may not answer a ping, and its pipes show when it has ended.
    !service.is_transport_closed()
        && (matches!(address, Address::Program { .. })
            || matches!(ping().await, Ok(Ok(_) | Err(ServiceError::McpError(_)))))
}

/// The older way first: a probe for the newer one stalls or ends some older servers, and nearly all speak both.
async fn connect_either_way(
    address: &Address,
    http: &reqwest::Client,
) -> Result<RunningService<RoleClient, ()>, String> {
    match connect(address, http, ClientLifecycleMode::Initialize).await {
        Err(why) if why != WANTS_A_TOKEN => {
            let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
            connect(address, http, newer).await.map_err(|_| why)
        }
        connected => connected,
    }
}

async fn connect(
    address: &Address,
    http: &reqwest::Client,
    way: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, ()>, String> {
    match address {
        Address::Remote { url, headers, .. } => {
            let header = |(name, value): (&String, &String)| {
                let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
                header.ok_or_else(|| format!("The header {} has a character that HTTP does not allow.", quote(name)))
            };
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers.iter().map(header).collect::<Result<_, _>>()?);
            let connected =
                ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(Remote(http.clone()), config), way)
                    .await;
            connected.map_err(|error| match error {
                _ if error.is_authorization_required() => WANTS_A_TOKEN.into(),
                ClientInitializeError::TransportError { error, .. } => {
                    format!("It could not be reached: {}", cause(&error))
                }
                other => format!("It did not speak MCP: {}", cause(&other)),
            })
        }
        Address::Program { command, args, env } => {
            let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            let mut program = tokio::process::Command::new(command);
            program.args(args).env_clear().envs(inherited).envs(env);
            #[cfg_attr(not(unix), expect(unused_mut))]
            let mut program = CommandWrap::from(program);
            #[cfg(unix)]
            program.wrap(super::program::MendedOutput);
            let started =
                TokioChildProcess::builder(program).stderr(Stdio::piped()).max_line_length(TOOL_REPLY_BYTES).spawn();
            let (transport, stderr) =
                started.map_err(|error| format!("{} could not be started: {error}.", quote(command)))?;
            let last_words = tokio::spawn(last_words(stderr.expect("it was piped")));
            match ().serve_with_lifecycle(transport, way).await {
                Ok(service) => Ok(service),
                Err(_) => {
                    let said = timeout(LAST_WORDS_TIME, last_words).await.ok().and_then(Result::ok).unwrap_or_default();
                    Err(format!(
                        "It ended, or did not speak MCP. Its last words: {}",
                        if said.trim().is_empty() { "none" } else { said.trim() }
                    ))
                }
            }
        }
    }
}

/// rmcp's chain of causes stops short of the HTTP client's.
pub(super) fn cause(error: &(dyn Error + 'static)) -> String {
    let mut causes = std::iter::successors(Some(error), |error| (*error).source());
    match causes.find_map(|cause| cause.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        Some(StreamableHttpError::Client(error)) => client::cause(error),
        _ => client::cause(error),
    }
}

/// Reads to the end, so that the program never blocks on it.
async fn last_words(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(8 * LAST_WORDS_BYTES);
    while stream.read_buf(&mut kept).await.is_ok_and(|bytes| bytes > 0) {
        kept.drain(..kept.len().saturating_sub(LAST_WORDS_BYTES));
    }
    String::from_utf8_lossy(&kept).into()
}
