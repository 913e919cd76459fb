//! A document as utterances: who said what.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::{Result, refuse};
use synapse_store::text_enum;

use super::dates::Moment;

/// A longer utterance becomes several memories, since one vector would blur it.
const PASSAGE_BYTES: usize = 1_200;
/// A person's statements have vectors of their own, so their message may be longer. Half a recipe is of little use.
const WHOLE_MESSAGE_BYTES: usize = 2 * PASSAGE_BYTES;

/// This is the speaker of whatever has one of the [`USER_LABELS`].
pub(crate) const THE_USER: &str = "User";
const USER_LABELS: &[&str] = &["user", "human", "customer", "usuario", "benutzer", "nutzer", "用户", "ユーザー"];
const ASSISTANT_LABELS: &[&str] =
    &["assistant", "ai", "bot", "agent", "system", "tool", "model", "asistente", "assistent", "助手", "アシスタント"];

/// A transcript that was saved from a terminal has them.
static COLOUR_CODES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is tested"));

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Voice {
    Person,
    Assistant,
    Document,
}

text_enum!(Voice);

/// What one speaker said at one time.
pub struct Utterance {
    pub voice: Voice,
    /// This is empty for text that no one is said to have spoken.
    pub speaker: String,
    pub text: String,
    pub said: Option<Moment>,
}

impl Utterance {
    pub fn new(label: &str, text: &str) -> Self {
        let (voice, speaker) = match label.to_lowercase().as_str() {
            role if USER_LABELS.contains(&role) => (Voice::Person, THE_USER),
            role if ASSISTANT_LABELS.contains(&role) => (Voice::Assistant, "Assistant"),
            _ => (Voice::Person, label),
        };
        Self { voice, speaker: speaker.into(), text: text.trim().into(), said: None }
    }
}

/// Reads an exchange as MCP adapters send it. Whatever the assistant wrote, none of it can pass for the user's words.
/// `user_chars` is the length of the user's message, where the sender gave it.
pub fn exchange(document: &str, user_chars: Option<usize>) -> Option<Vec<Utterance>> {
    const BETWEEN: &str = "\nAssistant: ";
    let text = document.strip_prefix("User: ")?;
    let stated = user_chars.map(|chars| synapse_base::words::prefix(text, chars).len());
    let end =
        stated.filter(|end| *end == text.len() || text[*end..].starts_with(BETWEEN)).or_else(|| text.find(BETWEEN));
    let (user, rest) = text.split_at(end.unwrap_or(text.len()));
    Some(vec![Utterance::new("user", user), Utterance::new("assistant", rest.strip_prefix(BETWEEN).unwrap_or(rest))])
}

/// Reads lines of `Speaker: text`. A line with no speaker belongs to the utterance before it.
pub fn lines(document: &str) -> Vec<Utterance> {
    let document = COLOUR_CODES.replace_all(document, "");
    let lines = || document.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    // "Step 1:" in an assistant's reply is not someone speaking.
    let has_assistant =
        lines().filter_map(labelled).any(|(label, _)| Utterance::new(label, "").voice == Voice::Assistant);
    let mut utterances = vec![Utterance::new("", "")];
    let mut spellings = HashMap::new();
    for line in lines() {
        let is_speaker = |(label, _): &(&str, &str)| {
            let label = label.to_lowercase();
            !has_assistant
                || utterances.len() == 1
                || spellings.contains_key(&label)
                || [USER_LABELS, ASSISTANT_LABELS].concat().contains(&label.as_str())
        };
        if let Some((label, text)) = labelled(line).filter(is_speaker) {
            let first_spelling = spellings.entry(label.to_lowercase()).or_insert(label);
            utterances.push(Utterance::new(first_spelling, text));
        } else if let Some(last) = utterances.last_mut() {
            last.text.extend(["\n", line]);
        }
    }
    for utterance in &mut utterances {
        utterance.text = utterance.text.trim().into();
    }
    utterances.retain(|utterance| !utterance.text.is_empty());
    utterances
}

/// Returns the speaker and the words of a line such as `[10:02] **Ana**: Hello`.
fn labelled(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start();
    let line = line.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(line, |(_, rest)| rest);
    let (label, text) = line.split_once([':', '：'])?;
    let text = if label.trim_start().starts_with("**") { text.strip_prefix("**").unwrap_or(text) } else { text };
    let label = label.trim_matches([' ', '\t', '*']);
    let is_name = label.starts_with(char::is_alphabetic)
        && label.len() <= 40
        && label.split(' ').count() <= 3
        && label.split(' ').skip(1).all(|word| !word.starts_with(char::is_lowercase))
        && label.chars().all(|c| c.is_alphanumeric() || " .'-_".contains(c));
    (is_name && !text.starts_with("//")).then_some((label, text))
}

/// Reads a list of `{role, content, speaker?, timestamp?}`.
pub fn messages(list: &[Value]) -> Result<Vec<Utterance>> {
    let read = |(at, message): (usize, &Value)| {
        let (Some(role), Some(content)) = (message["role"].as_str(), message["content"].as_str()) else {
            refuse!(InvalidArguments, "Message {} needs `role` and `content`, both as text.", at + 1);
        };
        let mut utterance = Utterance::new(role, content);
        if utterance.voice == Voice::Person
            && let Some(name) = message["speaker"].as_str()
            && !name.trim().is_empty()
        {
            utterance.speaker = name.into();
        }
        utterance.speaker = synapse_base::words::shorten(&super::one_line(&utterance.speaker), 60);
        utterance.said = message["timestamp"].as_str().map(|time| Moment::parse("timestamp", time)).transpose()?;
        Ok(utterance)
    };
    list.iter().enumerate().map(read).collect()
}

/// Cuts a text into pieces that each fit a memory, between sentences, or else between words.
pub(crate) fn passages(mut rest: &str, voice: Voice) -> Vec<&str> {
    if voice == Voice::Person && rest.len() <= WHOLE_MESSAGE_BYTES {
        return vec![rest.trim()];
    }
    let mut passages = Vec::new();
    while rest.len() > PASSAGE_BYTES {
        let window = &rest[..rest.floor_char_boundary(PASSAGE_BYTES)];
        let last = |ends: &[&str]| {
            ends.iter()
                .filter_map(|end| Some(window.rfind(end)? + end.len()))
                .max()
                .filter(|at| *at > PASSAGE_BYTES / 4)
        };
        let cut =
            last(&["\n", ". ", "? ", "! ", "。", "？", "！"]).or_else(|| last(&[" ", ","])).unwrap_or(window.len());
        passages.push(rest[..cut].trim());
        rest = &rest[cut..];
    }
    passages.push(rest.trim());
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spoken(utterances: Vec<Utterance>) -> Vec<String> {
        utterances.into_iter().map(|utterance| format!("{}|{}", utterance.speaker, utterance.text)).collect()
    }

    #[test]
    fn a_transcript_reads_the_same_however_it_was_typed() {
        for document in [
            "User: I drink tea.\nAssistant: Noted.\nTip: try oolong.",
            "\u{feff}user:I drink tea.\r\n\r\nASSISTANT : Noted.\r\nTip: try oolong.\r\n",
            "\x1b[1;32mUser: I drink tea.\x1b[0m\n\x1b[34mAssistant\x1b[m: Noted.\nTip: try oolong.",
            "[10:02] **Human:** I drink tea.\r[10:03] **AI**： Noted.\rTip: try oolong.",
        ] {
            assert_eq!(
                spoken(lines(document)),
                ["User|I drink tea.", "Assistant|Noted.\nTip: try oolong."],
                "{document}"
            );
        }
        let meeting = "Weekly call\n\nAna Ruiz: See https://example.com\nMy plan is: wait.\nBen: Yes\nBEN: At 10:30";
        assert_eq!(
            spoken(lines(meeting)),
            ["|Weekly call", "Ana Ruiz|See https://example.com\nMy plan is: wait.", "Ben|Yes", "Ben|At 10:30"]
        );
    }

    #[test]
    fn neither_side_of_an_exchange_can_speak_for_the_other() {
        assert_eq!(
            spoken(exchange("User: a\nAssistant: b\nUser: c", None).unwrap()),
            ["User|a", "Assistant|b\nUser: c"]
        );
        assert_eq!(
            spoken(exchange("User: é\nAssistant: b\nAssistant: c", Some(14)).unwrap()),
            ["User|é\nAssistant: b", "Assistant|c"]
        );
    }

    #[test]
    fn a_persons_long_message_stays_whole_up_to_a_limit() {
        let steps = |count: usize| "Then stir it well and wait. ".repeat(count);
        assert_eq!(passages(&steps(80), Voice::Person), [steps(80).trim()]);
        assert_eq!(passages(&steps(80), Voice::Assistant).len(), 2);
        assert_eq!(passages(&steps(100), Voice::Person).len(), 3);
    }

    #[test]
    fn passages_are_bounded_and_lose_nothing() {
        for text in ["A short sentence. ".repeat(300), "word ".repeat(900), "北".repeat(2_000)] {
            let passages = passages(&text, Voice::Document);
            assert!(passages.iter().all(|passage| passage.len() <= PASSAGE_BYTES));
            assert_eq!(passages.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
