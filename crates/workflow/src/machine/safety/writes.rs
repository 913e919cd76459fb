//! What a run remembers of its writes, so that none is sent twice unless a person says so.
//!
//! A write is known by its *digest*, which is a hash of its tool and its arguments. The notes are slots of the root
//! thread and not part of the snapshot, because a loop can leave many.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::words::{prefix, quote};
use synapse_base::{Timestamp, json};

use crate::format::Step;
use crate::machine::burst::Burst;
use crate::machine::state::{Key, ROOT, Run, ThreadId};

/// This much of a digest tells a run's calls apart.
const SHORT_DIGEST_CHARS: usize = 16;

const SENT_BEFORE: &str = "It was sent before, and got a server's error or no reply.";

/// What is known of the effect of a call that failed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FailedEffect {
    /// The call was refused, so it had no effect.
    None,
    /// The call may have had its effect.
    Unknown,
}

/// A write that failed. The same call would be a repeat of it.
#[derive(Default, Serialize, Deserialize)]
struct FailedWrite {
    #[serde(rename = "n")]
    number: Option<u32>,
    #[serde(rename = "unsure")]
    may_have_happened: bool,
    /// Where the write was sent. If it was refused, the same call is a repeat only in that place.
    #[serde(rename = "at")]
    place: String,
}

fn short(digest: &str) -> &str {
    prefix(digest, SHORT_DIGEST_CHARS)
}

impl Run {
    fn failed_write(&self, digest: &str) -> Option<FailedWrite> {
        FailedWrite::deserialize(self.slots.get(ROOT, Key::FailedWrite(short(digest)))?).ok()
    }

    fn put_failed_write(&mut self, digest: &str, failed: &FailedWrite) {
        self.slots.put(ROOT, Key::FailedWrite(short(digest)), json!(failed));
    }

    /// Notes a write of which nothing is known but that it may have happened.
    pub(crate) fn note_unsure_write(&mut self, digest: &str) {
        self.put_failed_write(digest, &FailedWrite { may_have_happened: true, ..FailedWrite::default() });
    }
}

impl Burst<'_, '_> {
    /// Says why the write may have had its effect already, if it may.
    pub(crate) fn doubt_about(&self, id: ThreadId, digest: &str) -> Option<String> {
        let thread = self.run.thread(id);
        if thread.unconfirmed.is_some() {
            return Some("The run stopped before a reply was saved.".into());
        }
        // With a step's `retry`, its author has said that the call may be repeated.
        let is_retrying = thread.attempt.as_ref().is_some_and(|attempt| attempt.failures > 0);
        // After a repair the step's call may be another. It still stands for the one that may have happened.
        if thread.write.unsure.is_some() {
            return (!is_retrying).then(|| SENT_BEFORE.into());
        }
        if let Some(failed) = self.run.failed_write(digest) {
            if is_retrying && failed.number == thread.write.number {
                return None;
            }
            if failed.may_have_happened {
                return Some(SENT_BEFORE.into());
            }
        }
        let failed_step = self.step_that_led_back(id)?;
        if !self.was_sent(id, digest) {
            return None;
        }
        Some(format!("It was sent before, and the error route of {} has led back to it.", quote(failed_step)))
    }

    /// The step whose error route has led the thread, or one above it, back to a step that it has done.
    fn step_that_led_back(&self, id: ThreadId) -> Option<&String> {
        let threads = self.run.ancestry(id).map(|above| self.run.thread(above));
        threads.filter(|thread| thread.is_revisiting()).find_map(|thread| thread.rewound_from.first())
    }

    fn was_sent(&self, id: ThreadId, digest: &str) -> bool {
        let is_set = |mark: &String| self.run.slots.get(ROOT, Key::SentWrite(mark)) == Some(&Value::Bool(true));
        self.sent_marks(id, digest).iter().any(is_set)
    }

    /// Returns the write's id, which its idempotency key is made from.
    pub(crate) fn note_sent_write(&mut self, id: ThreadId, digest: &str) -> String {
        let is_repeated = |failed: &FailedWrite| failed.may_have_happened || failed.place == self.place_of(id, digest);
        let own = &self.run.thread(id).write;
        let own_number = own.number.filter(|_| own.unsure.as_deref() == Some(digest));
        let earlier_number = own_number.or_else(|| self.run.failed_write(digest).filter(is_repeated)?.number);
        let number = earlier_number.unwrap_or_else(|| {
            self.run.control.last_write += 1;
            self.run.control.last_write
        });
        self.run.thread_mut(id).write.number = Some(number);
        for mark in self.sent_marks(id, digest) {
            self.run.slots.put(ROOT, Key::SentWrite(&mark), true);
        }
        format!("{number}/{digest}")
    }

    pub(crate) fn has_write_failed(&self, digest: &str) -> bool {
        self.run.failed_write(digest).is_some()
    }

    pub(crate) fn note_successful_write(&mut self, digest: &str) {
        self.run.slots.clear(ROOT, Key::FailedWrite(short(digest)));
    }

    /// Once a write may have happened, only a person or a success settles that.
    pub(crate) fn note_failed_write(&mut self, id: ThreadId, digest: &str, effect: FailedEffect) {
        let was_unsure = self.run.thread(id).write.unsure.as_deref() == Some(digest)
            || self.run.failed_write(digest).is_some_and(|earlier| earlier.may_have_happened);
        self.keep_failed_write(id, digest, if was_unsure { FailedEffect::Unknown } else { effect });
    }

    /// A person has said to send the write again.
    pub(crate) fn clear_doubts(&mut self, id: ThreadId, digest: &str) {
        self.keep_failed_write(id, digest, FailedEffect::None);
        if let Some(restore) = self.run.thread_mut(id).write.restore.take() {
            self.note_past_restore(id, restore);
        }
    }

    fn keep_failed_write(&mut self, id: ThreadId, digest: &str, effect: FailedEffect) {
        self.run.thread_mut(id).write.unsure = (effect == FailedEffect::Unknown).then(|| digest.to_owned());
        let failed = FailedWrite {
            number: self.run.thread(id).write.number.or_else(|| self.run.failed_write(digest)?.number),
            may_have_happened: effect == FailedEffect::Unknown,
            place: self.place_of(id, digest),
        };
        self.run.put_failed_write(digest, &failed);
        if effect == FailedEffect::None {
            for mark in self.sent_marks(id, digest) {
                self.run.slots.clear(ROOT, Key::SentWrite(&mark));
            }
        }
    }

    /// Names the write by the steps and the loop items that it is sent under.
    fn place_of(&self, id: ThreadId, digest: &str) -> String {
        let mut place = Vec::new();
        let mut item_below = None;
        for above in self.run.ancestry(id) {
            place.push(json!(self.step(above).id));
            place.extend(item_below);
            item_below = self.current_item(above);
        }
        // One agent step makes many calls.
        if self.step(id).agent().is_some() {
            place.push(digest.into());
        }
        short(&json::fingerprint(place.into())).into()
    }

    /// If the thread runs a pass, returns its item, or its number if the loop has no items.
    fn current_item(&self, id: ThreadId) -> Option<Value> {
        let looping = self.loop_of_pass(id)?;
        match self.run.slots.get(id, Key::State(&looping.item_key)) {
            Some(item) if looping.is_for_each() => Some(item.clone()),
            _ => self.run.pass_of(id).map(Value::from),
        }
    }

    /// When a write is reached again, its arguments may have changed, or in a loop its item. So it is marked by its
    /// place and by its digest. It needs no marks if no error route can lead back to it.
    fn sent_marks(&self, id: ThreadId, digest: &str) -> Vec<String> {
        if !self.run.ancestry(id).any(|above| self.program(above).may_rewind) {
            return Vec::new();
        }
        let mut marks = vec![self.place_of(id, digest)];
        if self.run.ancestry(id).any(|above| self.run.is_loop_body(above)) {
            marks.push(short(digest).to_owned());
        }
        marks
    }

    /// An error route leads the thread away from `failed`, perhaps to steps that it has done.
    pub(crate) fn note_rewind(&mut self, id: ThreadId, failed: &Step) {
        self.run.thread_mut(id).rewound_from.insert(failed.id.clone());
    }

    /// Once the thread is past a step that failed, it is doing new work again.
    pub(crate) fn end_rewinds_before(&mut self, id: ThreadId, starting: &Step) {
        let program = self.program(id);
        let rewound_from = &mut self.run.thread_mut(id).rewound_from;
        rewound_from.retain(|failed| !program.is_reached_only_by(starting, &program.steps[failed]));
    }

    /// The latest restore after which the thread's write is known not to have been sent.
    pub(crate) fn past_restore(&self, id: ThreadId) -> Option<Timestamp> {
        let of_threads = self.run.ancestry(id).filter_map(|above| self.run.thread(above).past_restore);
        of_threads.chain(self.run.thread(id).write.past_restore).max()
    }

    /// If this write had not happened, neither had those after it. That says nothing of work that runs beside it, nor
    /// of a run that could have gone on past a failure here.
    fn note_past_restore(&mut self, id: ThreadId, restore: Timestamp) {
        self.run.thread_mut(id).write.past_restore = Some(restore);
        let ancestry: Vec<_> = self.run.ancestry(id).collect();
        let survives_a_failure = |above: &ThreadId| {
            self.step(*above).on_error.is_some()
                || self.may_fail_alone(*above)
                || self.run.thread(*above).belongs_to_an_agent()
        };
        if ancestry.iter().any(survives_a_failure) {
            return;
        }
        for above in ancestry {
            self.run.thread_mut(above).past_restore = Some(restore);
            if self.run.is_branch(above) || self.run.thread(above).is_concurrent_pass() {
                break;
            }
        }
    }
}
