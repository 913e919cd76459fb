//! The parent's side: a few children, started when first needed and kept for the next request.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::CODE_TIME;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Semaphore;

use crate::{CHILD_ARGUMENT, CodeError, Reply, Request};

/// On top of the code's own time, for starting the child and moving the state. After it the child is killed.
const GRACE: Duration = Duration::from_secs(4);

pub struct Sandbox {
    program: PathBuf,
    idle: Mutex<Vec<Worker>>,
    places: Semaphore,
}

struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Sandbox {
    /// `program` must call [`serve_parent`](crate::serve_parent) when given [`CHILD_ARGUMENT`].
    pub fn new(program: PathBuf) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self { program, idle: Mutex::default(), places: Semaphore::new(cores) }
    }

    /// Compiles `code` without running it.
    pub async fn check(&self, code: &str) -> Result<(), CodeError> {
        self.ask(&Request::Check { code: code.into() }).await.map(drop)
    }

    /// The value that `code` leaves in `result`.
    pub async fn run(&self, code: String, state: Object) -> Result<Value, CodeError> {
        self.ask(&Request::Run { code, state }).await
    }

    /// What `code` prints, given `_args`: as JSON if it is JSON, and else under `output`.
    pub async fn run_tool(&self, code: String, arguments: Object) -> Result<Value, CodeError> {
        self.ask(&Request::RunTool { code, arguments }).await
    }

    async fn ask(&self, request: &Request) -> Reply {
        let _place = self.places.acquire().await;
        let line = json::to_text(request) + "\n";
        let idle = self.idle.lock().pop();
        // A child may have been ended from outside. Code has no effects, so a fresh one can safely try again.
        match self.ask_worker(idle, &line).await {
            Ok(reply) => reply,
            Err(_) => self.ask_worker(None, &line).await.unwrap_or_else(|cause| {
                Err(CodeError::Failed(format!("The Python process stopped unexpectedly ({cause}).")))
            }),
        }
    }

    async fn ask_worker(&self, idle: Option<Worker>, line: &str) -> io::Result<Reply> {
        let mut worker = idle.map_or_else(|| self.start_worker(), Ok)?;
        let Ok(reply) = tokio::time::timeout(CODE_TIME + GRACE, worker.exchange(line)).await else {
            return Ok(Err(CodeError::out_of_time()));
        };
        if let Some(reply) = reply? {
            self.idle.lock().push(worker);
            return Ok(reply);
        }
        match worker.process.wait().await? {
            status if status.code() == Some(monty_types::OOM_EXIT_CODE) => Ok(Err(CodeError::out_of_memory())),
            status => Err(io::Error::other(status.to_string())),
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
    /// `None` if the child ended instead of answering.
    async fn exchange(&mut self, request: &str) -> io::Result<Option<Reply>> {
        self.requests.write_all(request.as_bytes()).await?;
        let mut line = String::new();
        self.replies.read_line(&mut line).await?;
        Ok(if line.ends_with('\n') { Some(serde_json::from_str(&line)?) } else { None })
    }
}
