//! Lets a task sleep until a commit concerns it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Wakeups(Mutex<HashMap<String, watch::Sender<()>>>);

pub struct Listener {
    wakeups: Arc<Wakeups>,
    topic: String,
    receiver: watch::Receiver<()>,
}

impl Wakeups {
    pub(crate) fn listen(self: &Arc<Self>, topic: &str) -> Listener {
        let receiver = self.0.lock().entry(topic.to_owned()).or_default().subscribe();
        Listener { wakeups: self.clone(), topic: topic.to_owned(), receiver }
    }

    pub(crate) fn wake(&self, topic: &str) {
        if let Some(sender) = self.0.lock().get(topic) {
            sender.send_replace(());
        }
    }
}

impl Listener {
    /// Returns at once if there was a wake-up since the last call. Listen first, then read, then wait: none is missed.
    pub async fn woken(&mut self) {
        // The sender lives as long as a listener does.
        _ = self.receiver.changed().await;
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut topics = self.wakeups.0.lock();
        // Leaving under the lock, so that of two last listeners one sees that it is the last.
        self.receiver = watch::channel(()).1;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}
