//! Passes on a reply's words as they come, without the model's thoughts.

use synapse_base::replies::without_thoughts;

const THOUGHTS_START: &str = "<think>";
const THOUGHTS_END: &str = "</think>";
/// Each closing tag has all the text read again. Past this many, only the whole reply is.
const MOST_CLOSING_TAGS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Streamed<'a> {
    /// The next piece of the reply's text. It is never empty.
    Text(&'a str),
    /// The pieces so far are no part of the reply. It comes only after some `Text`.
    Reset,
}

/// It is called on the task that reads the provider's reply, so it must not block.
pub type Listener<'a> = &'a (dyn Fn(Streamed<'_>) + Send + Sync);

/// Stands between a provider's stream and a listener. The offsets are bytes of `written`.
#[derive(Default)]
pub(crate) struct Relay<'a> {
    listener: Option<Listener<'a>>,
    /// All that the model has written in this try.
    written: String,
    /// Where the reply starts, as far as is known.
    start: usize,
    /// The listener has heard `start..heard`.
    heard: usize,
    /// The closing tags before this have been dealt with.
    searched: usize,
    closing_tags: usize,
    /// Nothing is passed on before a closing tag.
    awaits_closing_tag: bool,
}

impl<'a> Relay<'a> {
    pub(crate) fn to(listener: Option<Listener<'a>>) -> Self {
        Self { listener, ..Self::default() }
    }

    /// For a model that starts with its thoughts, and does not write their opening tag.
    pub(crate) fn await_closing_tag(&mut self) {
        self.awaits_closing_tag = true;
    }

    pub(crate) fn written(&self) -> &str {
        &self.written
    }

    pub(crate) fn add(&mut self, piece: &str) {
        self.written.push_str(piece);
        let end = self.read_closing_tags();
        let rest = self.written[self.start..].trim_start();
        if self.awaits_closing_tag || rest.starts_with(THOUGHTS_START) || THOUGHTS_START.starts_with(rest) {
            return;
        }
        if self.heard == self.start {
            self.start = self.written.len() - rest.len();
            self.heard = self.start;
        }
        // White space waits for a word, because a reply does not end with it.
        let news = self.written.get(self.heard..end).unwrap_or_default().trim_end();
        self.tell(news);
        self.heard += news.len();
    }

    /// Moves the start past the thoughts that have ended. Returns where the text stops being certain.
    fn read_closing_tags(&mut self) -> usize {
        while let Some(distance) = self.written[self.searched..].find(THOUGHTS_END) {
            let tag = self.searched + distance;
            let after = tag + THOUGHTS_END.len();
            // What follows the tag shows whether it ends thoughts or is only mentioned.
            if self.written[after..].trim_start().is_empty() {
                self.searched = tag;
                return tag;
            }
            self.searched = after;
            self.closing_tags += 1;
            if self.closing_tags <= MOST_CLOSING_TAGS {
                self.skip_thoughts();
            }
        }
        let unread = &self.written[self.searched..];
        let half_tag = (1..THOUGHTS_END.len()).find(|&length| unread.ends_with(&THOUGHTS_END[..length]));
        self.searched = self.written.len() - half_tag.unwrap_or_default();
        self.searched
    }

    fn skip_thoughts(&mut self) {
        let reply = without_thoughts(&self.written);
        let start = self.written.len() - reply.len();
        if !reply.is_empty() && start > self.start {
            self.take_back();
            self.start = start;
            self.heard = start;
            self.awaits_closing_tag = false;
        }
    }

    /// Tells the listener what it still lacks of the whole reply.
    pub(crate) fn finish(self, reply: &str) {
        let rest = reply.strip_prefix(&self.written[self.start..self.heard]);
        if rest.is_none() {
            self.take_back();
        }
        self.tell(rest.unwrap_or(reply));
    }

    /// Throws the try away, and is then ready for the next.
    pub(crate) fn discard(&mut self) {
        self.take_back();
        *self = Self::to(self.listener);
    }

    fn tell(&self, text: &str) {
        if let Some(listener) = self.listener.filter(|_| !text.is_empty()) {
            listener(Streamed::Text(text));
        }
    }

    fn take_back(&self) {
        if let Some(listener) = self.listener.filter(|_| self.heard > self.start) {
            listener(Streamed::Reset);
        }
    }
}

/// Whether the text starts with thoughts that have no opening tag.
pub(crate) fn has_unmarked_thoughts(text: &str) -> bool {
    !text.trim_start().starts_with(THOUGHTS_START) && without_thoughts(text).len() < text.len()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const RESET: &str = "\0";

    /// What a listener hears of `pieces`: while they come, and in all.
    fn heard(pieces: &[&str], awaits_closing_tag: bool) -> (String, String) {
        let heard = Mutex::new(String::new());
        let listener = |streamed: Streamed<'_>| {
            let mut heard = heard.lock().unwrap();
            match streamed {
                Streamed::Text(text) => assert!(!text.is_empty()),
                Streamed::Reset => assert!(!heard.is_empty() && !heard.ends_with(RESET)),
            }
            heard.push_str(if let Streamed::Text(text) = streamed { text } else { RESET });
        };
        let mut relay = Relay { awaits_closing_tag, ..Relay::to(Some(&listener)) };
        pieces.iter().for_each(|piece| relay.add(piece));
        let early = heard.lock().unwrap().clone();
        relay.finish(without_thoughts(&pieces.concat()).trim());
        (early, heard.lock().unwrap().clone())
    }

    fn by_character(text: &str) -> Vec<&str> {
        text.split_inclusive(|_| true).collect()
    }

    #[test]
    fn words_are_passed_on_at_once_and_thoughts_never() {
        for text in [
            "\n Yes, é.\n",
            "<think>\nHm.\n</think>\n\nYes, é.",
            "<think></think><think> Again. </think> Yes, é.",
            "<think>I end with `</think>`, then reply.</think>Yes, é.",
        ] {
            assert_eq!(heard(&by_character(text), false), ("Yes, é.".into(), "Yes, é.".into()), "{text}");
        }
        assert_eq!(heard(&by_character("Cut at `</think>` if a < b."), false).0, "Cut at `</think>` if a < b.");
    }

    #[test]
    fn thoughts_without_an_opening_tag_are_taken_back_or_held() {
        let pieces = by_character("Hm.\n</think>\nYes.");
        assert_eq!(heard(&pieces, false).0, "Hm.\0Yes.");
        assert_eq!(heard(&pieces, true).0, "Yes.");
        assert_eq!(heard(&["Yes."], true), (String::new(), "Yes.".into()));
    }

    #[test]
    fn what_stands_in_the_end_is_the_reply() {
        let words = ["<think>", "</think>", "</", "think>", "<", " ", "\n", "`", "\"", "é", "a", "B."];
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let pieces: Vec<_> = (0..random.random_range(0..10)).map(|_| *words.choose(&mut random).unwrap()).collect();
            let (_, all) = heard(&pieces, random.random());
            assert_eq!(all.rsplit(RESET).next().unwrap(), without_thoughts(&pieces.concat()).trim(), "{pieces:?}");
        }
    }
}
