//! Launching the server's process, and waiting until it serves.

use std::io;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Log, ServerRecord, Settings, State};
use crate::data_dir::DataDir;

const POLL_INTERVAL: Duration = Duration::from_millis(15);

struct Launched {
    process: Child,
    /// What it writes to the log begins here.
    log_offset: u64,
}

impl Launched {
    fn has_the_folder(&self, data_dir: &DataDir) -> bool {
        ServerRecord::read(data_dir).is_some_and(|record| record.process_id == self.process.id())
    }
}

/// Returns once a server serves the folder. The result says whether this call launched it.
///
/// Callers need not agree who launches. Of several servers one gets the folder, and the others end at once.
pub async fn start(data_dir: &DataDir) -> Result<bool> {
    let log = Log::of(data_dir);
    let mut launched: Option<Launched> = None;
    let mut has_seen_it_start = false;
    loop {
        let state = State::of(data_dir);
        if let Some(server) = &mut launched
            && let Some(status) = server.process.try_wait()?
        {
            if !status.success() {
                let error = log.error_since(server.log_offset);
                let cause = if error.is_empty() { format!("It ended with {status}.") } else { error };
                bail!("The server did not start. {cause}\nIts log is {}", log.path.display());
            }
            launched = None;
        }
        match state {
            State::Serving => match &launched {
                None => return Ok(false),
                Some(server) if server.has_the_folder(data_dir) => return Ok(true),
                // It must be gone before this returns, or it might take the folder after a stop.
                Some(_) => {}
            },
            State::Stopping if has_seen_it_start => bail!("`synapse stop` ended the server while it started."),
            State::NotRunning if launched.is_none() => launched = Some(launch(data_dir, &log)?),
            State::Starting => has_seen_it_start = true,
            State::NotRunning | State::Stopping => {}
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// The server is this same command again, with `--detached`. So it gets all the options that this one was given.
fn launch(data_dir: &DataDir, log: &Log) -> Result<Launched> {
    data_dir.create()?;
    log.rotate_if_full();
    let (log_file, log_offset) = log.open()?;
    let program = crate::own_program()?;
    let mut command = Command::new(&program);
    command.args(std::env::args_os().skip(1).filter(|argument| argument != "--")).arg("--detached");
    command.envs(Settings::of(data_dir).read()?).env("SYNAPSE_DATA_DIR", &data_dir.path);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log_file);
    let process = spawn_detached(&mut command).with_context(|| format!("Cannot start {}", program.display()))?;
    Ok(Launched { process, log_offset })
}

#[cfg(unix)]
fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // A client may have left more pipes open than the three standard ones, and wait for them to close.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    command.spawn()
}

#[cfg(windows)]
fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    use std::os::windows::process::CommandExt;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x0100_0000;
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    let flags = CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW;
    // A client's job ends its processes with the client, and may forbid them to leave it.
    command.creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB).spawn().or_else(|_| command.creation_flags(flags).spawn())
}

/// The launched server calls this first. Then neither Ctrl-C nor a closed terminal nor the end of a client reaches it.
pub fn leave_the_session() {
    // This fails only for a process that leads its own group already.
    #[cfg(unix)]
    let _ = rustix::process::setsid();
}
