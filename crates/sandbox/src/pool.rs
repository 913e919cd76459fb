//! The parent's side: a few children, started when first needed and kept for the next request.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use synapse_base::json;
use synapse_base::limits::MIB;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::documents::OCR_PAGE_TIME;
use crate::{CHILD_ARGUMENT, PAGE_BEGUN, Request};

pub(crate) struct Pool {
    program: PathBuf,
    idle: Mutex<Vec<Worker>>,
    places: Semaphore,
}

struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

/// Why a child gave no answer. It is gone by then.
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
    pub(crate) fn new(program: PathBuf) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self { program, idle: Mutex::default(), places: Semaphore::new(cores) }
    }

    pub(crate) async fn ask<R: DeserializeOwned + Send + 'static>(
        &self,
        request: &Request,
        bytes: &[u8],
        time: Duration,
    ) -> Result<R, Fault> {
        let _place = self.places.acquire().await;
        let (line, idle) = (json::to_text(request) + "\n", self.idle.lock().pop());
        let reply = match (idle.is_some(), self.ask_worker(idle, &line, bytes, time).await) {
            // It may have been ended from outside. No request has effects, so a fresh one can safely try again.
            (true, Err(Fault::Stopped(_))) => self.ask_worker(None, &line, bytes, time).await?,
            (_, reply) => reply?,
        };
        let (is_long, parse) = (reply.len() > MIB, move || serde_json::from_str(&reply).map_err(io::Error::other));
        Ok(if is_long { tokio::task::spawn_blocking(parse).await.map_err(io::Error::other)?? } else { parse()? })
    }

    async fn ask_worker(
        &self,
        idle: Option<Worker>,
        line: &str,
        bytes: &[u8],
        time: Duration,
    ) -> Result<String, Fault> {
        let mut worker = idle.map_or_else(|| self.start_worker(), Ok)?;
        let deadline = Instant::now() + time;
        let mut reply = timeout_at(deadline, worker.exchange(line, bytes)).await.map_err(|_| Fault::OutOfTime)??;
        while reply == PAGE_BEGUN {
            let deadline = Instant::now() + time + OCR_PAGE_TIME;
            reply = timeout_at(deadline, worker.next_line()).await.map_err(|_| Fault::PageOutOfTime)??;
        }
        if reply.ends_with('\n') {
            // One that has read a large file would hold on to the memory.
            self.idle.lock().extend((bytes.len() < MIB).then_some(worker));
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
        let (requests, replies) = process.stdin.take().zip(process.stdout.take()).expect("both were piped");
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
        self.replies.read_line(&mut line).await.map(|_| line)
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
