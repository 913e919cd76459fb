//! Decides whose request gets the next child, so that one workspace's backlog makes no other wait.
//!
//! Requests wait in lines. A free child goes to the line that has fewest, and among equals to each in turn. A request
//! may run for long, so a few spare children are kept back for lines that have none.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

#[derive(Clone, PartialEq)]
pub(crate) enum LineName {
    /// A workspace's steps, tools or documents.
    Work(String),
    /// A workspace's checks of its code. They are short and a person waits for them, so they pass its work.
    Checks(String),
}

impl LineName {
    pub(crate) fn work_of(workspace: &impl Display) -> Self {
        Self::Work(workspace.to_string())
    }

    pub(crate) fn checks_of(workspace: &impl Display) -> Self {
        Self::Checks(workspace.to_string())
    }

    pub(crate) fn workspace(&self) -> &str {
        let (Self::Work(workspace) | Self::Checks(workspace)) = self;
        workspace
    }
}

pub(crate) struct Permits {
    usual_children: usize,
    spare_children: usize,
    /// Only lines that have a request, running or waiting. The one that was served last is at the end.
    lines: Mutex<Vec<Line>>,
}

struct Line {
    name: LineName,
    running: usize,
    waiting: VecDeque<oneshot::Sender<Permit>>,
}

/// The right to use one child. It passes on when it is dropped.
pub(crate) struct Permit {
    permits: Arc<Permits>,
    line: LineName,
}

impl Permits {
    pub(crate) fn new(usual_children: usize, spare_children: usize) -> Arc<Self> {
        Arc::new(Self { usual_children, spare_children, lines: Mutex::default() })
    }

    pub(crate) async fn wait(self: &Arc<Self>, name: LineName) -> Permit {
        let (sender, receiver) = oneshot::channel();
        self.join(name, sender);
        self.hand_out();
        receiver.await.expect("a request leaves its line only to be served")
    }

    fn join(&self, name: LineName, request: oneshot::Sender<Permit>) {
        let mut lines = self.lines.lock();
        match lines.iter_mut().find(|line| line.name == name) {
            Some(line) => line.waiting.push_back(request),
            None => lines.push(Line { name, running: 0, waiting: [request].into() }),
        }
    }

    fn hand_out(self: &Arc<Self>) {
        while let Some((request, line)) = self.next_to_serve() {
            // If the request has just been given up, the permit is dropped and so passes on.
            _ = request.send(Permit { permits: self.clone(), line });
        }
    }

    /// Takes a request out of its line and counts it as running, if there is a child for it.
    fn next_to_serve(&self) -> Option<(oneshot::Sender<Permit>, LineName)> {
        let mut lines = self.lines.lock();
        lines.retain_mut(|line| {
            while line.waiting.pop_front_if(|request| request.is_closed()).is_some() {}
            line.running > 0 || !line.waiting.is_empty()
        });
        let all_running: usize = lines.iter().map(|line| line.running).sum();
        let candidates = lines.iter().enumerate().filter(|(_, line)| !line.waiting.is_empty());
        let (position, line) = candidates.min_by_key(|(_, line)| line.running)?;
        let spare_children = if line.running == 0 { self.spare_children } else { 0 };
        if all_running >= self.usual_children + spare_children {
            return None;
        }
        lines[position..].rotate_left(1);
        let line = lines.last_mut()?;
        let request = line.waiting.pop_front()?;
        line.running += 1;
        Some((request, line.name.clone()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(line) = self.permits.lines.lock().iter_mut().find(|line| line.name == self.line) {
            line.running -= 1;
        }
        self.permits.hand_out();
    }
}
