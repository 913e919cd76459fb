//! Opens one connection, to a remote server or to a program that it starts.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::child_process::process_wrap::tokio::CommandWrap;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use synapse_base::limits::TOOL_REPLY_BYTES;
use synapse_base::words::quote;
use synapse_sandbox::Sandbox;
use synapse_tasks::detach;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::remote::Remote;
use crate::client;

const STDERR_WAIT: Duration = Duration::from_millis(500);
const STDERR_BYTES: usize = 600;
/// A program needs these variables to start at all. The rest of the server's environment holds its keys.
const INHERITED: &[&str] = &["PATH", "HOME", "LANG", "TMPDIR", "SystemRoot", "USERPROFILE", "APPDATA", "TEMP"];

pub(crate) const WANTS_A_TOKEN: &str =
    "It wants a token, or another one. Give one, or sign in to it in the console, under Apps.";

pub(super) struct Running {
    pub(super) service: RunningService<RoleClient, ()>,
    /// Only a program has one.
    #[cfg(unix)]
    _watcher: Option<synapse_sandbox::Watcher>,
}

/// What it takes to open a connection of either kind.
pub(crate) struct Connector {
    pub(crate) http: reqwest::Client,
    pub(crate) sandbox: Arc<Sandbox>,
}

/// Where an app is, with its secrets filled in.
#[derive(Clone, PartialEq)]
pub(crate) enum Address {
    Remote {
        url: String,
        headers: BTreeMap<String, String>,
        /// A connection that was made while private hosts were lent must not outlive that.
        is_lent: bool,
    },
    Program {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
    },
}

impl Connector {
    /// Tries the older handshake first. A probe for the newer one stalls or ends some older servers, and nearly all
    /// servers speak both.
    pub(super) async fn connect(&self, address: &Address) -> Result<Running, String> {
        match self.connect_with(address, ClientLifecycleMode::Initialize).await {
            Err(why) if why != WANTS_A_TOKEN => {
                let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
                self.connect_with(address, newer).await.map_err(|_| why)
            }
            connected => connected,
        }
    }

    async fn connect_with(&self, address: &Address, mode: ClientLifecycleMode) -> Result<Running, String> {
        match address {
            Address::Remote { url, headers, .. } => connect_to_server(url, headers, &self.http, mode).await,
            Address::Program { command, args, env } => start_program(command, args, env, &self.sandbox, mode).await,
        }
    }
}

async fn connect_to_server(
    url: &str,
    headers: &BTreeMap<String, String>,
    http: &reqwest::Client,
    mode: ClientLifecycleMode,
) -> Result<Running, String> {
    let mut parsed_headers = HashMap::new();
    for (name, value) in headers {
        let (Ok(header), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(format!("The header {} has a character that HTTP does not allow.", quote(name)));
        };
        parsed_headers.insert(header, value);
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(parsed_headers);
    let transport = StreamableHttpClientTransport::with_client(Remote(http.clone()), config);
    let connected = ().serve_with_lifecycle(transport, mode).await;
    let service = connected.map_err(|error| match error {
        _ if error.is_authorization_required() => WANTS_A_TOKEN.into(),
        ClientInitializeError::TransportError { error, .. } => {
            format!("It could not be reached: {}", cause(&error))
        }
        other => format!("It did not speak MCP: {}", cause(&other)),
    })?;
    Ok(Running {
        service,
        #[cfg(unix)]
        _watcher: None,
    })
}

async fn start_program(
    command: &str,
    args: &[String],
    env: &BTreeMap<String, String>,
    #[cfg_attr(not(unix), expect(unused_variables))] sandbox: &Sandbox,
    mode: ClientLifecycleMode,
) -> Result<Running, String> {
    let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut program = tokio::process::Command::new(command);
    program.args(args).env_clear().envs(inherited).envs(env);
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut program = CommandWrap::from(program);
    #[cfg(unix)]
    program.wrap(super::program::CleanedOutput);
    let started = TokioChildProcess::builder(program).stderr(Stdio::piped()).max_line_length(TOOL_REPLY_BYTES).spawn();
    let not_started = |error| format!("{} could not be started: {error}.", quote(command));
    let (transport, stderr) = started.map_err(not_started)?;
    // rmcp has made the program the leader of a process group.
    #[cfg(unix)]
    let watcher = transport.id().map(|group| sandbox.watch_group(group)).transpose().map_err(not_started)?;

    // The reader lasts as long as the program does.
    let stderr = stderr.expect("stderr was piped");
    let (sender, stderr_tail) = oneshot::channel();
    detach(async move { _ = sender.send(read_tail(stderr).await) });

    if let Ok(service) = ().serve_with_lifecycle(transport, mode).await {
        return Ok(Running {
            service,
            #[cfg(unix)]
            _watcher: watcher,
        });
    }
    let said = match timeout(STDERR_WAIT, stderr_tail).await {
        Ok(Ok(tail)) if !tail.trim().is_empty() => tail,
        _ => "none".into(),
    };
    Err(format!("It ended, or did not speak MCP. Its last error output: {}", said.trim()))
}

/// The innermost cause of an error. rmcp's chain of causes stops before that of the HTTP client, so this follows both.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    match client::causes(error).find_map(|cause| cause.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        Some(StreamableHttpError::Client(error)) => client::cause(error),
        _ => client::cause(error),
    }
}

/// Returns the end of a stream. It reads all of it, so that the program never blocks on writing.
async fn read_tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(8 * STDERR_BYTES);
    while stream.read_buf(&mut kept).await.is_ok_and(|bytes| bytes > 0) {
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
    }
    String::from_utf8_lossy(&kept).into()
}
