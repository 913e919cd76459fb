//! Lets a task sleep until a commit concerns it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

#[derive(Default)]
pub(crate) struct Wakeups {
    topics: Mutex<HashMap<String, Topic>>,
    /// This is set where there may be other nodes. Their wake-ups can be lost, so no listener sleeps for longer.
    pub(crate) longest_sleep: OnceLock<Duration>,
    /// The topics that are still to be sent to the other nodes.
    outbox: Mutex<HashSet<String>>,
    pub(crate) outbox_filled: Notify,
}

#[derive(Default)]
struct Topic {
    sender: watch::Sender<()>,
    listeners: usize,
}

/// Hears the wake-ups of one topic.
pub struct Listener {
    wakeups: Arc<Wakeups>,
    topic: String,
    receiver: watch::Receiver<()>,
}

impl Wakeups {
    pub(crate) fn listen(self: &Arc<Self>, topic: &str) -> Listener {
        let mut topics = self.topics.lock();
        let Topic { sender, listeners } = topics.entry(topic.to_owned()).or_default();
        *listeners += 1;
        Listener { wakeups: self.clone(), topic: topic.to_owned(), receiver: sender.subscribe() }
    }

    pub(crate) fn wake_here(&self, topic: &str) {
        if let Some(Topic { sender, .. }) = self.topics.lock().get(topic) {
            sender.send_replace(());
        }
    }

    pub(crate) fn wake_all(&self) {
        for Topic { sender, .. } in self.topics.lock().values() {
            sender.send_replace(());
        }
    }

    pub(crate) fn wake_elsewhere(&self, topic: &str) {
        if self.longest_sleep.get().is_some() {
            self.outbox.lock().insert(topic.to_owned());
            self.outbox_filled.notify_one();
        }
    }

    pub(crate) fn take_outbox(&self) -> HashSet<String> {
        std::mem::take(&mut self.outbox.lock())
    }
}

impl Listener {
    /// Whether [`woken`](Self::woken) would return at once.
    pub fn was_woken(&self) -> bool {
        self.receiver.has_changed().unwrap_or(true)
    }

    /// Returns at once if there was a wake-up since the last call. Listen first, then read, then wait: none is missed.
    ///
    /// It may also return for no reason, so read again.
    pub async fn woken(&mut self) {
        // The sender lives as long as a listener does.
        match self.wakeups.longest_sleep.get() {
            Some(longest_sleep) => _ = tokio::time::timeout(*longest_sleep, self.receiver.changed()).await,
            None => _ = self.receiver.changed().await,
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut topics = self.wakeups.topics.lock();
        let Some(Topic { listeners, .. }) = topics.get_mut(&self.topic) else { return };
        *listeners -= 1;
        if *listeners == 0 {
            topics.remove(&self.topic);
        }
    }
}
