//! A few child processes, which are started when first needed and kept for the next request.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use synapse_base::json;
use synapse_base::limits::MIB;
use synapse_tasks::run_blocking;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, timeout_at};

use crate::permits::{LineName, Permits};
use crate::protocol::{
    ASK_AGAIN, NONCE_BYTES, OCR_PAGE_TIME, OUT_OF_MEMORY_EXIT_CODE, OUT_OF_TIME_EXIT_CODE, PAGE_BEGUN, PYTHON_ARGUMENT,
    READER_ARGUMENT,
};

const SPARE_PYTHON_CHILDREN: usize = 4;
/// There are fewer of these, because a reader may take far more memory.
const SPARE_READERS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Python,
    Reader,
}

pub(crate) struct Pool {
    pub(crate) program: PathBuf,
    kind: Kind,
    /// The one that was used last is at the end.
    idle: Mutex<Vec<Worker>>,
    most_idle: usize,
    permits: Arc<Permits>,
}

struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    /// The workspace that it served last.
    workspace: String,
}

/// Why a child gave no answer. The child has ended by then.
pub(crate) enum NoAnswer {
    OutOfTime,
    PageOutOfTime,
    OutOfMemory,
    Stopped(io::Error),
}

impl From<io::Error> for NoAnswer {
    fn from(cause: io::Error) -> Self {
        Self::Stopped(cause)
    }
}

impl Pool {
    /// The pool has a child for each core, and some spare ones for workspaces that have none.
    pub(crate) fn new(program: PathBuf, kind: Kind) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let (spare_children, most_idle) = match kind {
            // Python is slow to start, so all its children are kept.
            Kind::Python => (SPARE_PYTHON_CHILDREN, cores + SPARE_PYTHON_CHILDREN),
            Kind::Reader => (SPARE_READERS, cores),
        };
        Self { program, kind, idle: Mutex::default(), most_idle, permits: Permits::new(cores, spare_children) }
    }

    pub(crate) async fn ask<R: DeserializeOwned + Send + 'static>(
        &self,
        line: LineName,
        request: &impl Serialize,
        bytes: &[u8],
        time: Duration,
    ) -> Result<R, NoAnswer> {
        let _permit = self.permits.wait(line.clone()).await;
        let request = format!("{:0NONCE_BYTES$x}{}\n", rand::random::<u64>(), json::to_text(request));
        let reply = self.ask_any_worker(line.workspace(), &request, bytes, time).await?;
        let is_long = reply.len() > MIB;
        let parse = move || serde_json::from_str(&reply[NONCE_BYTES..]).map_err(io::Error::other);
        if !is_long {
            return Ok(parse()?);
        }
        let parsed = run_blocking(parse).await.map_err(|error| io::Error::other(error.message))?;
        Ok(parsed?)
    }

    async fn ask_any_worker(
        &self,
        workspace: &str,
        request: &str,
        bytes: &[u8],
        time: Duration,
    ) -> Result<String, NoAnswer> {
        if let Some(worker) = self.take_idle(workspace) {
            match self.ask_worker(worker, request, bytes, time).await {
                // It may have been ended from outside. No request has effects, so a new worker can safely try again.
                Err(NoAnswer::Stopped(_)) => {}
                outcome => return outcome,
            }
        }
        self.ask_worker(self.start_worker(workspace)?, request, bytes, time).await
    }

    /// A Python child renews its interpreter for another workspace, so a few workspaces each keep one.
    fn take_idle(&self, workspace: &str) -> Option<Worker> {
        let mut idle = self.idle.lock();
        if let Some(own) = idle.iter().rposition(|worker| worker.workspace == workspace) {
            return Some(idle.remove(own));
        }
        let kept_for_others = if self.kind == Kind::Python { SPARE_PYTHON_CHILDREN - 1 } else { 0 };
        let mut worker = (idle.len() > kept_for_others).then(|| idle.remove(0))?;
        worker.workspace = workspace.into();
        Some(worker)
    }

    async fn ask_worker(
        &self,
        mut worker: Worker,
        request: &str,
        bytes: &[u8],
        time: Duration,
    ) -> Result<String, NoAnswer> {
        let deadline = Instant::now() + time;
        let mut reply =
            timeout_at(deadline, worker.exchange(request, bytes)).await.map_err(|_| NoAnswer::OutOfTime)??;
        if reply == ASK_AGAIN {
            reply = timeout_at(deadline, worker.exchange(request, bytes)).await.map_err(|_| NoAnswer::OutOfTime)??;
        }
        while reply == PAGE_BEGUN && self.kind == Kind::Reader {
            let deadline = Instant::now() + time + OCR_PAGE_TIME;
            reply = timeout_at(deadline, worker.next_line()).await.map_err(|_| NoAnswer::PageOutOfTime)??;
        }
        if reply.ends_with('\n') && reply.starts_with(&request[..NONCE_BYTES]) {
            // A worker that has read a large file would keep the memory, so it is not used again.
            let mut idle = self.idle.lock();
            if bytes.len() < MIB && idle.len() < self.most_idle {
                idle.push(worker);
            }
            return Ok(reply);
        }
        worker.end_programs();
        worker.process.start_kill().ok();
        match worker.process.wait().await? {
            status if status.code() == Some(OUT_OF_MEMORY_EXIT_CODE) => Err(NoAnswer::OutOfMemory),
            status if status.code() == Some(OUT_OF_TIME_EXIT_CODE) => Err(NoAnswer::OutOfTime),
            status => Err(io::Error::other(status.to_string()).into()),
        }
    }

    fn start_worker(&self, workspace: &str) -> io::Result<Worker> {
        let mut command = Command::new(&self.program);
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        match self.kind {
            // Python's local time is then UTC on every machine.
            Kind::Python => command.arg(PYTHON_ARGUMENT).env("TZ", "UTC0"),
            Kind::Reader => command.arg(READER_ARGUMENT),
        };
        // Ctrl-C is for the server, which lets steps under way finish.
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn()?;
        let requests = process.stdin.take().expect("stdin was piped");
        let replies = process.stdout.take().expect("stdout was piped");
        Ok(Worker { process, requests, replies: BufReader::new(replies), workspace: workspace.into() })
    }
}

impl Worker {
    /// The reply has no line's end if the child ended instead of answering.
    async fn exchange(&mut self, request: &str, bytes: &[u8]) -> io::Result<String> {
        self.requests.write_all(request.as_bytes()).await?;
        self.requests.write_all(bytes).await?;
        self.next_line().await
    }

    async fn next_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.replies.read_line(&mut line).await?;
        Ok(line)
    }

    /// Ends the OCR program or the runner, which is in the child's process group. Until the child has been waited for, no other
    /// group can have its id.
    fn end_programs(&self) {
        #[cfg(unix)]
        if let Some(group) = self.process.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())) {
            // It fails only if they have all ended.
            rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end_programs();
    }
}
