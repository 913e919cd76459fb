//! Keeps an interpreter that has run no user's code, and makes each runner as a copy of it.

use std::io::{self, PipeWriter, Read, Write};
use std::process::exit;

use rustix::process::{Pid, WaitOptions, waitpid};

use super::interpreter::Python;
use super::runner::{self, Ending};

/// A runner that exits with this is followed by another.
const RETIRED: i32 = 75;

/// Any other end of a runner ends this process in the same way, and the parent learns the reason from that.
pub(super) fn fork_runners(python: &Python<'_>) -> io::Result<()> {
    loop {
        python.exempt_from_collection();
        let (mut report, writer) = io::pipe()?;
        let Some(runner) = fork()? else { be_the_runner(python, writer) };
        drop(writer);
        let mut imported = String::new();
        report.read_to_string(&mut imported)?;
        let status = waitpid(Some(runner), WaitOptions::empty())?.map(|(_, status)| status);
        match status.and_then(|status| status.exit_status()) {
            Some(RETIRED) => python.preload(imported.split(' ')),
            code => exit(code.unwrap_or(1)),
        }
    }
}

/// A runner that retires reports the modules that it imported, so that no later one has to.
fn be_the_runner(python: &Python<'_>, mut report: PipeWriter) -> ! {
    exit(match runner::serve(python) {
        Ok(Ending::Retired) => report.write_all(python.imported().join(" ").as_bytes()).map_or(1, |()| RETIRED),
        Ok(Ending::ParentLeft) => 0,
        Err(_) => 1,
    })
}

/// Returns the copy's id, and `None` in the copy.
#[expect(unsafe_code, reason = "the standard library has no `fork`")]
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: The only other thread waits for this one to end, so it holds no lock that the copy could need.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        id => Ok(Pid::from_raw(id)),
    }
}
