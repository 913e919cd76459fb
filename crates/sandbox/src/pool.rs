//! A few child processes, which are started when first needed and kept for the next request.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use synapse_base::json;
use synapse_base::limits::MIB;
use synapse_tasks::run_blocking;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, timeout_at};

use crate::protocol::{CHILD_ARGUMENT, OCR_PAGE_TIME, PAGE_BEGUN, Request};
use crate::turns::{LineName, Turns};

pub(crate) struct Pool {
    pub(crate) program: PathBuf,
    idle: Mutex<Vec<Worker>>,
    most_idle: usize,
    turns: Arc<Turns>,
}

struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

/// Why a child gave no answer. The child has ended by then.
pub(crate) enum Fault {
    OutOfTime,
    PageOutOfTime,
    OutOfMemory,
    Stopped(io::Error),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Stopped(cause)
    }
}

impl Pool {
    /// The pool has a child for each core, and `spare_children` more for workspaces that have none.
    pub(crate) fn new(program: PathBuf, spare_children: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self { program, idle: Mutex::default(), most_idle: cores, turns: Turns::new(cores, spare_children) }
    }

    pub(crate) async fn ask<R: DeserializeOwned + Send + 'static>(
        &self,
        line: LineName,
        request: &Request,
        bytes: &[u8],
        time: Duration,
    ) -> Result<R, Fault> {
        let _turn = self.turns.wait(line).await;
        let reply = self.ask_any_worker(request, bytes, time).await?;
        let is_long = reply.len() > MIB;
        let parse = move || serde_json::from_str(&reply).map_err(io::Error::other);
        if !is_long {
            return Ok(parse()?);
        }
        let parsed = run_blocking(parse).await.map_err(|error| io::Error::other(error.message))?;
        Ok(parsed?)
    }

    async fn ask_any_worker(&self, request: &Request, bytes: &[u8], time: Duration) -> Result<String, Fault> {
        let text = json::to_text(request) + "\n";
        let idle = self.idle.lock().pop();
        if let Some(worker) = idle {
            match self.ask_worker(worker, &text, bytes, time).await {
                // It may have been ended from outside. No request has effects, so a new worker can safely try again.
                Err(Fault::Stopped(_)) => {}
                outcome => return outcome,
            }
        }
        self.ask_worker(self.start_worker()?, &text, bytes, time).await
    }

    async fn ask_worker(
        &self,
        mut worker: Worker,
        request: &str,
        bytes: &[u8],
        time: Duration,
    ) -> Result<String, Fault> {
        let deadline = Instant::now() + time;
        let mut reply = timeout_at(deadline, worker.exchange(request, bytes)).await.map_err(|_| Fault::OutOfTime)??;
        while reply == PAGE_BEGUN {
            let deadline = Instant::now() + time + OCR_PAGE_TIME;
            reply = timeout_at(deadline, worker.next_line()).await.map_err(|_| Fault::PageOutOfTime)??;
        }
        if reply.ends_with('\n') {
            // A worker that has read a large file would keep the memory, so it is not used again.
            let mut idle = self.idle.lock();
            if bytes.len() < MIB && idle.len() < self.most_idle {
                idle.push(worker);
            }
            return Ok(reply);
        }
        worker.end_programs();
        match worker.process.wait().await? {
            status if status.code() == Some(monty_types::OOM_EXIT_CODE) => Err(Fault::OutOfMemory),
            status => Err(io::Error::other(status.to_string()).into()),
        }
    }

    fn start_worker(&self) -> io::Result<Worker> {
        let mut command = Command::new(&self.program);
        command.arg(CHILD_ARGUMENT).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        // Ctrl-C is for the server, which lets steps under way finish.
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn()?;
        let requests = process.stdin.take().expect("stdin was piped");
        let replies = process.stdout.take().expect("stdout was piped");
        Ok(Worker { process, requests, replies: BufReader::new(replies) })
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

    /// Ends the OCR program, which is in the child's process group. Until the child has been waited for, no other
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
