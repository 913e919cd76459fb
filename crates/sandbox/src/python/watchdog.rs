//! Ends the process when a script has run for too long. The interpreter cannot stop a long match or a huge power.

use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use synapse_base::limits::CODE_TIME;

use crate::protocol::OUT_OF_TIME_EXIT_CODE;

#[derive(Default)]
pub(super) struct Watchdog {
    watch: Mutex<Watch>,
    woken: Condvar,
}

#[derive(Default)]
struct Watch {
    deadline: Option<Instant>,
    /// While the thread sleeps towards an earlier script's deadline, a new script need not wake it.
    needs_waking: bool,
}

impl Watchdog {
    pub(super) fn start() -> io::Result<Arc<Self>> {
        let watchdog = Arc::<Self>::default();
        let shared = watchdog.clone();
        std::thread::Builder::new().spawn(move || shared.keep_watch())?;
        Ok(watchdog)
    }

    pub(super) fn limit<T>(&self, work: impl FnOnce() -> T) -> T {
        self.set(Some(Instant::now() + CODE_TIME));
        let outcome = work();
        self.set(None);
        outcome
    }

    fn set(&self, deadline: Option<Instant>) {
        let mut watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
        watch.deadline = deadline;
        if std::mem::take(&mut watch.needs_waking) {
            self.woken.notify_one();
        }
    }

    fn keep_watch(&self) {
        let mut watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            watch.needs_waking = watch.deadline.is_none();
            watch = match watch.deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
                None => self.woken.wait(watch).unwrap_or_else(PoisonError::into_inner),
                Some(Some(left)) => self.woken.wait_timeout(watch, left).unwrap_or_else(PoisonError::into_inner).0,
                Some(None) => std::process::exit(OUT_OF_TIME_EXIT_CODE),
            };
        }
    }
}
