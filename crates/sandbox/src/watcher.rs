//! Ends a program, and all that it has started, once the server no longer wants it or is gone.
//!
//! A server that was killed can end nothing. So a child of this binary joins the program's process group, and waits
//! for its standard input to close. The system closes that however the server ends.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Signal, kill_current_process_group};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

/// The argument that makes the binary call [`watch_own_group`].
pub const WATCHER_ARGUMENT: &str = "__watcher";

/// The program has this long to end by itself, and as long again after SIGTERM.
const TIME_TO_END: Duration = Duration::from_secs(3);

/// The group ends soon after this is dropped.
pub struct Watcher {
    _process: Child,
}

impl Watcher {
    pub(crate) fn start(binary: &Path, group: u32) -> io::Result<Self> {
        let mut command = Command::new(binary);
        command.arg(WATCHER_ARGUMENT).env_clear().process_group(group.cast_signed());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { _process: command.spawn()? })
    }
}

/// As a member of the group, the watcher keeps its id from being given to another. The last signal ends it too.
pub fn watch_own_group() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _ignored = runtime.block_on(async { signal(SignalKind::terminate()) })?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    for signal in [Signal::TERM, Signal::KILL] {
        std::thread::sleep(TIME_TO_END);
        kill_current_process_group(signal)?;
    }
    Ok(())
}
