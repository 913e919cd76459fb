//! The child that runs Python, on RustPython.
//!
//! Starting the interpreter and importing a module cost as much as hundreds of steps, so steps share both. Three
//! things keep the steps apart:
//! - Each has its own globals, printed text, random numbers and decimal context (`step`).
//! - A runner serves one workspace, and another workspace gets a new one (`runner`). That is cheap (`forking`).
//! - A script that could change or inspect what is shared gets a runner to itself (`sharing`).

mod confine;
mod corrections;
mod decimals;
#[cfg(unix)]
mod forking;
mod interpreter;
mod modules;
mod native;
mod rewrite;
mod runner;
mod script;
mod sharing;
mod step;
mod values;
mod watchdog;

use std::io;

use crate::child::on_a_large_stack;

pub fn serve_python() -> io::Result<()> {
    on_a_large_stack(|| {
        interpreter::with(|python| {
            #[cfg(unix)]
            return forking::fork_runners(python);
            // Without `fork` the child is its own runner, and the pool starts another when it has ended.
            #[cfg(not(unix))]
            runner::serve(python).map(drop)
        })
    })
}
