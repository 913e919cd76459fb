//! Starts the server for a command that needs one, such as the MCP relay.

use std::io::Seek;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{Log, State};
use crate::data_dir::DataDir;

/// One run of `synapse start`, which any number of callers may wait for.
type Attempt = Shared<BoxFuture<'static, Result<(), String>>>;

pub struct Starter {
    data_dir: DataDir,
    /// This is looked up early. After an upgrade the path leads to the new program, which the system would not say.
    program: PathBuf,
    attempt: Mutex<Option<Attempt>>,
}

impl Starter {
    pub fn new(data_dir: &DataDir) -> Result<Self> {
        let program = crate::own_program()?;
        Ok(Self { data_dir: data_dir.clone(), program, attempt: Mutex::default() })
    }

    pub fn is_serving(&self) -> bool {
        State::of(&self.data_dir) == State::Serving
    }

    /// Returns once the server serves. If that takes more than `patience`, the start goes on after the error.
    pub async fn ensure_serving(&self, patience: Duration) -> Result<()> {
        if self.is_serving() {
            return Ok(());
        }
        match timeout(patience, self.current_attempt().await).await {
            Ok(result) => result.map_err(|why| anyhow!(why)),
            Err(_) => bail!(
                "The server is still starting. It may be waiting for its database, or updating it after an upgrade. \
                 `{}` shows when it is ready; then try again. Its log is {}",
                self.data_dir.command("status"),
                Log::of(&self.data_dir).path.display()
            ),
        }
    }

    async fn current_attempt(&self) -> Attempt {
        let mut attempt = self.attempt.lock().await;
        // An attempt that has ended says nothing about the server now.
        attempt.take_if(|attempt| attempt.clone().now_or_never().is_some());
        let new_attempt = || {
            let task = synapse_tasks::spawn_owned(run_start(self.program.clone(), self.data_dir.clone()));
            let outcome = async move { task.await.map_err(anyhow::Error::from).flatten() };
            outcome.map(|result| result.map_err(|error| format!("{error:#}"))).boxed().shared()
        };
        attempt.get_or_insert_with(new_attempt).clone()
    }
}

/// `synapse start` ends once the server is up. So the server is no child of this process, and a client that ends the
/// whole tree of its processes does not find it.
async fn run_start(program: PathBuf, data_dir: DataDir) -> Result<()> {
    ensure!(
        program.exists(),
        "No server is running, and {} is gone. Run `synapse connect` again, and restart the client.",
        program.display()
    );
    data_dir.create()?;
    // On Windows the server would inherit a pipe, which would then never end.
    let mut errors = tempfile::tempfile_in(&data_dir.path)
        .with_context(|| format!("Cannot write in {}", data_dir.path.display()))?;
    let mut command = Command::new(&program);
    // The server must not keep the client's project folder in use.
    command.arg("start").arg("--data-dir").arg(&data_dir.path).current_dir(&data_dir.path);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.try_clone()?);
    let status = command.status().await.with_context(|| format!("Cannot start {}", program.display()))?;
    if status.success() {
        return Ok(());
    }
    errors.rewind()?;
    let said = std::io::read_to_string(errors)?;
    let error = said.split_once("synapse: ").map_or(said.as_str(), |(_, error)| error).trim();
    ensure!(!error.is_empty(), "`synapse start` ended with {status}. Run it in a terminal to see why.");
    bail!("{error}")
}
