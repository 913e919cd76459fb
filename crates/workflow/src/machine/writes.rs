//! What a run remembers of its writes, so that none is sent twice unless a person says so.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::words::{prefix, quote};
use synapse_base::{Timestamp, json};

use super::thread::{Activity, Children, Role, ThreadId, is_default};
use super::turn::Turn;
use super::{ROOT, Run};
use crate::format::{Action, Repeat, Step};

/// Each starts a key of the root thread. They are values, and not part of the snapshot, since a loop can leave many.
const FAILED: &str = "_/failed/";
const SENT: &str = "_/sent/";
/// This much of a digest tells a run's calls apart.
const SHORT_DIGEST: usize = 16;

/// What a thread knows of the write of its current step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Write {
    /// Numbers the write within its run. Its repeats keep the number, and so share an idempotency key.
    #[serde(skip_serializing_if = "is_default")]
    number: Option<u32>,
    /// The digest of the call that a person is being asked to approve.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) held: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) approved: Option<String>,
    /// The restore that a person is being asked about.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) restore: Option<Timestamp>,
    /// A person has said to send it after the restore at this time.
    #[serde(skip_serializing_if = "is_default")]
    past_restore: Option<Timestamp>,
}

impl Write {
    /// Whether this visit of the step has sent it.
    pub(super) fn is_numbered(&self) -> bool {
        self.number.is_some()
    }
}

/// A write that failed, and that the same call would be a repeat of.
#[derive(Default, Serialize, Deserialize)]
struct FailedWrite {
    #[serde(rename = "n")]
    number: Option<u32>,
    #[serde(rename = "unsure")]
    may_have_happened: bool,
    /// Where it was sent. If it was refused, the same call is a repeat only there.
    #[serde(rename = "at")]
    place: String,
}

impl Run {
    fn failed_write(&self, digest: &str) -> Option<FailedWrite> {
        FailedWrite::deserialize(self.slots.get(ROOT, &failed_key(digest))?).ok()
    }

    /// For a write of which nothing is known but that it may have happened.
    pub(super) fn note_unsure_write(&mut self, digest: &str) {
        self.slots.put(
            ROOT,
            failed_key(digest),
            json!(FailedWrite { may_have_happened: true, ..FailedWrite::default() }),
        );
    }

    fn forget(&mut self, key: String) {
        if self.slots.get(ROOT, &key).is_some() {
            self.slots.put(ROOT, key, Value::Null);
        }
    }
}

fn failed_key(digest: &str) -> String {
    format!("{FAILED}{}", short(digest))
}

fn short(digest: &str) -> &str {
    prefix(digest, SHORT_DIGEST)
}

impl Turn<'_, '_> {
    /// Why the write may have had its effect already, if it may.
    pub(super) fn doubt_about(&self, id: ThreadId, digest: &str) -> Option<String> {
        let thread = self.run.thread(id);
        if thread.unconfirmed.is_some() {
            return Some("The run stopped before a reply was saved.".into());
        }
        let failed = self.run.failed_write(digest);
        // A step's `retry` is its builder's word that the call may be repeated.
        let has_failed_attempts = thread.attempt.as_ref().is_some_and(|attempt| attempt.failures > 0);
        if has_failed_attempts && failed.as_ref().is_some_and(|failed| failed.number == thread.write.number) {
            return None;
        }
        if failed.is_some_and(|failed| failed.may_have_happened) {
            return Some("It was sent before, and got a server's error or no reply.".into());
        }
        let rewound = self.run.ancestry(id).map(|above| self.run.thread(above));
        let failed_step = rewound
            .filter(|above| above.visits.contains_key(&above.step))
            .find_map(|above| above.rewound_from.first())?;
        let was_sent =
            self.sent_keys(id, digest).iter().any(|key| self.run.slots.get(ROOT, key) == Some(&Value::Bool(true)));
        was_sent
            .then(|| format!("It was sent before, and the error route of {} has led back to it.", quote(failed_step)))
    }

    /// Returns what the write's idempotency key is made from.
    pub(super) fn note_sending(&mut self, id: ThreadId, digest: &str) -> String {
        let is_a_repeat = |failed: &FailedWrite| failed.may_have_happened || failed.place == self.place_of(id, digest);
        let earlier = self.run.failed_write(digest).filter(is_a_repeat).and_then(|failed| failed.number);
        let number = earlier.unwrap_or_else(|| {
            self.run.control.last_write += 1;
            self.run.control.last_write
        });
        self.run.thread_mut(id).write.number = Some(number);
        for key in self.sent_keys(id, digest) {
            self.run.slots.put(ROOT, key, true);
        }
        format!("{number}/{digest}")
    }

    pub(super) fn has_failed(&self, digest: &str) -> bool {
        self.run.failed_write(digest).is_some()
    }

    pub(super) fn note_success(&mut self, digest: &str) {
        self.run.forget(failed_key(digest));
    }

    /// Once a write may have happened, only a person or a success settles that.
    pub(super) fn note_failure(&mut self, id: ThreadId, digest: &str, may_have_happened: bool) {
        let was_unsure = self.run.failed_write(digest).is_some_and(|earlier| earlier.may_have_happened);
        self.keep_failed_write(id, digest, may_have_happened || was_unsure);
    }

    /// A person has said to send it again.
    pub(super) fn clear_doubts(&mut self, id: ThreadId, digest: &str) {
        self.keep_failed_write(id, digest, false);
        if let Some(restore) = self.run.thread_mut(id).write.restore.take() {
            self.note_past_restore(id, restore);
        }
    }

    fn keep_failed_write(&mut self, id: ThreadId, digest: &str, may_have_happened: bool) {
        let number = self.run.thread(id).write.number.or_else(|| self.run.failed_write(digest)?.number);
        let failed = FailedWrite { number, may_have_happened, place: self.place_of(id, digest) };
        self.run.slots.put(ROOT, failed_key(digest), json!(failed));
        if !may_have_happened {
            for key in self.sent_keys(id, digest) {
                self.run.forget(key);
            }
        }
    }

    /// Names the write by the steps and the items that it is sent under.
    fn place_of(&self, id: ThreadId, digest: &str) -> String {
        let mut place = Vec::new();
        for above in self.run.ancestry(id) {
            let step = self.step(above);
            place.push(json!(step.id));
            if let Activity::Parent { children: Children::Loop { body, passes, .. }, .. } =
                self.run.thread(above).activity
                && let Action::Loop(looping) = &step.action
            {
                let is_for_each = matches!(looping.repeat, Repeat::Over(_));
                let item = self.run.slots.get(body, &looping.item_key).filter(|_| is_for_each);
                place.push(item.cloned().unwrap_or(passes.into()));
            }
        }
        // One agent step makes many calls.
        if self.step(id).agent().is_some() {
            place.push(digest.into());
        }
        short(&json::fingerprint(place.into())).into()
    }

    /// When a write is reached again its arguments may have changed, or in a loop its item, so it is known by either.
    /// There are none if no error route can lead back to it.
    fn sent_keys(&self, id: ThreadId, digest: &str) -> Vec<String> {
        if !self.run.ancestry(id).any(|above| self.plan(above).may_rewind) {
            return Vec::new();
        }
        let mut keys = vec![format!("{SENT}{}", self.place_of(id, digest))];
        if self.run.ancestry(id).any(|above| self.run.pass_of(above).is_some()) {
            keys.push(format!("{SENT}{}", short(digest)));
        }
        keys
    }

    /// An error route has led the thread away from `step`, perhaps to steps that it has done.
    pub(super) fn note_rewind(&mut self, id: ThreadId, step: &Step) {
        self.run.thread_mut(id).rewound_from.insert(step.id.clone());
    }

    /// Past a step that failed, the thread is doing new work again.
    pub(super) fn end_rewinds_before(&mut self, id: ThreadId, starting: &Step) {
        let plan = self.plan(id);
        self.run.thread_mut(id).rewound_from.retain(|failed| !plan.is_reached_only_by(starting, &plan.steps[failed]));
    }

    /// The latest restore after which the thread's write is known not to have been sent.
    pub(super) fn past_restore(&self, id: ThreadId) -> Option<Timestamp> {
        let above = self.run.ancestry(id).map(|above| self.run.thread(above).past_restore);
        above.chain([self.run.thread(id).write.past_restore]).max().flatten()
    }

    /// If this write had not happened, neither had those after it. That says nothing of work that runs beside it, nor
    /// of a run that could have gone on past a failure here.
    fn note_past_restore(&mut self, id: ThreadId, restore: Timestamp) {
        self.run.thread_mut(id).write.past_restore = Some(restore);
        let ancestry: Vec<_> = self.run.ancestry(id).collect();
        if ancestry.iter().any(|above| self.step(*above).on_error.is_some() || self.run.thread(*above).is_an_agents()) {
            return;
        }
        for above in ancestry {
            self.run.thread_mut(above).past_restore = Some(restore);
            if matches!(self.run.thread(above).role, Role::Lane(_)) && self.run.pass_of(above).is_none() {
                break;
            }
        }
    }
}
