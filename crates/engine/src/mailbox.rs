//! Lets events reach a run one commit at a time. The results that arrive during one commit share the next.
//!
//! The check of a run's revision would keep commits apart too, but by wasting their work.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use synapse_base::ids::RunId;
use synapse_workflow::machine::Event;
use tokio::sync::{MutexGuard, oneshot};

use crate::cause::EndedJob;

const RESULTS_PER_COMMIT: usize = 256;

/// A run has a mailbox for as long as someone has it open.
#[derive(Default)]
pub(crate) struct Mailboxes(Mutex<HashMap<RunId, Arc<Mailbox>>>);

#[derive(Default)]
struct Mailbox {
    lock: tokio::sync::Mutex<()>,
    letters: Mutex<Vec<Letter>>,
}

/// A job's result, which whoever gets the lock next may deliver.
pub(crate) struct Letter {
    pub(crate) event: Event,
    pub(crate) job: EndedJob,
    /// If this is dropped unused, the job delivers its result itself.
    pub(crate) delivered: oneshot::Sender<()>,
}

pub(crate) struct OpenMailbox<'a> {
    all: &'a Mailboxes,
    run_id: &'a RunId,
    mailbox: Arc<Mailbox>,
}

impl Mailboxes {
    pub(crate) fn open<'a>(&'a self, run_id: &'a RunId) -> OpenMailbox<'a> {
        let mailbox = self.0.lock().entry(run_id.clone()).or_default().clone();
        OpenMailbox { all: self, run_id, mailbox }
    }
}

impl OpenMailbox<'_> {
    pub(crate) async fn lock(&self) -> MutexGuard<'_, ()> {
        self.mailbox.lock.lock().await
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, ()>> {
        self.mailbox.lock.try_lock().ok()
    }

    /// The receiver tells when the result has been committed.
    pub(crate) fn post(&self, event: Event, job: EndedJob) -> oneshot::Receiver<()> {
        let (delivered, receiver) = oneshot::channel();
        self.mailbox.letters.lock().push(Letter { event, job, delivered });
        receiver
    }

    /// Takes the oldest letters whose jobs still wait for them.
    pub(crate) fn take_letters(&self) -> Vec<Letter> {
        let mut letters = self.mailbox.letters.lock();
        letters.retain(|letter| !letter.delivered.is_closed());
        let count = letters.len().min(RESULTS_PER_COMMIT);
        letters.drain(..count).collect()
    }
}

impl Drop for OpenMailbox<'_> {
    fn drop(&mut self) {
        let mut all = self.all.0.lock();
        // The handle is dropped under the lock, so that of two last users one sees that it is the last.
        drop(std::mem::take(&mut self.mailbox));
        if all.get(self.run_id).is_some_and(|mailbox| Arc::strong_count(mailbox) == 1) {
            all.remove(self.run_id);
        }
    }
}
