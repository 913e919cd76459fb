//! What a message states, and what it only asks.

use std::cmp::Reverse;
use std::ops::Range;

use super::phrases::{Cue, Wording};

const SENTENCE_ENDS: [char; 8] = ['.', '!', '?', '…', '\n', '。', '！', '？'];
const QUESTION_MARKS: [char; 3] = ['?', '？', '¿'];
/// This is in bytes. It leaves out "Thanks!", and keeps "im vegan".
const SHORTEST_EMBEDDED: usize = 8;
const MOST_EMBEDDED: usize = 8;

pub(crate) struct Sentence<'t> {
    /// These are its bytes in the message. Its statement starts where it does.
    pub(crate) span: Range<usize>,
    /// This is all of it if it asks nothing. Of "I'm vegan, what should I cook" it is the first two words.
    pub(crate) statement: Option<Wording<'t>>,
    pub(crate) asks: bool,
}

pub(crate) fn sentences(text: &str) -> Vec<Sentence<'_>> {
    let mut all = Vec::new();
    for range in ranges(text) {
        let sentence = Sentence::read(text, range);
        let afterthought = sentence.asks.then(|| afterthought(text, &sentence)).flatten();
        all.push(sentence);
        all.extend(afterthought);
    }
    all
}

/// Returns the end of "what should I cook, I'm vegan" as a sentence of its own.
fn afterthought<'t>(message: &'t str, question: &Sentence<'t>) -> Option<Sentence<'t>> {
    let start = question.span.start + question.statement.as_ref().map_or(0, |statement| statement.written.len());
    let text = message[start..question.span.end].trim_end_matches(QUESTION_MARKS);
    if !text.contains(',') {
        return None;
    }
    let asked = Wording::new(text);
    let clause =
        asked.find_all(Cue::Clause).into_iter().find(|it| it.start > 0 && text[it.start..].starts_with(','))?;
    let after = Sentence::read(message, start + clause.start + 1..start + text.len());
    let tells = after.statement.as_ref().is_some_and(|it| it.has(Cue::Claim) || it.has(Cue::Taste));
    (tells && !asked.part(0..clause.start).has(Cue::Guess)).then_some(after)
}

/// A fact is one sentence, and may lack its subject. "Is vegan" asks nothing.
pub(crate) fn sentence_of_fact(text: &str) -> Sentence<'_> {
    let asks = text.contains(QUESTION_MARKS);
    Sentence { span: 0..text.len(), statement: (!asks).then(|| Wording::new(text)), asks }
}

/// Returns the statements that deserve a vector of their own, since the rest of the message would blur them.
pub(crate) fn statements_to_embed(message: &str) -> Vec<&str> {
    let all = sentences(message).into_iter().filter_map(|sentence| Some(sentence.statement?.written));
    let mut statements: Vec<_> =
        all.filter(|text| (SHORTEST_EMBEDDED..message.trim().len()).contains(&text.len())).collect();
    statements.sort_by_key(|text| Reverse(text.len()));
    statements.truncate(MOST_EMBEDDED);
    statements
}

/// Unicode's rules would not do, since they let a sentence run on into one that starts with no capital.
fn ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for (at, mark) in text.match_indices(SENTENCE_ENDS) {
        let end = at + mark.len();
        let is_before_a_space = text[end..].starts_with(char::is_whitespace);
        let ends_here = match mark {
            "." => is_before_a_space && !is_abbreviation(text[start..at].rsplit(' ').next().unwrap_or_default()),
            "!" | "?" | "…" => is_before_a_space,
            _ => true,
        };
        if ends_here {
            ranges.push(start..end);
            start = end;
        }
    }
    ranges.push(start..text.len());
    ranges.retain(|range| text[range.clone()].contains(char::is_alphanumeric));
    ranges
}

/// Whether a full stop after `word` is likely that of "Dr.", "e.g." or "8. Mai".
fn is_abbreviation(word: &str) -> bool {
    let is_initial_or_day = word.starts_with(|c: char| c.is_uppercase() || c.is_ascii_digit()) && word.len() <= 2;
    is_initial_or_day || ["Mrs", "e.g", "i.e", "vs"].contains(&word)
}

impl<'t> Sentence<'t> {
    fn read(message: &'t str, range: Range<usize>) -> Self {
        let start = range.end - message[range.clone()].trim_start().len();
        let text = message[range].trim();
        let span = start..start + text.len();
        let whole = Wording::new(text);
        let Some(question_start) = start_of_question(&whole) else {
            return Self { span, statement: Some(whole), asks: false };
        };
        // What comes before a question is mostly a greeting or a lead-in, unless the speaker tells of themselves.
        let before = whole.part(0..text[..question_start].trim_end_matches([' ', ',', ';', ':']).len());
        let tells = before.has(Cue::FirstPerson) || before.has(Cue::Claim);
        Self { span, statement: tells.then_some(before), asks: true }
    }
}

fn start_of_question(sentence: &Wording<'_>) -> Option<usize> {
    if sentence.has(Cue::QuestionStart) {
        return Some(0);
    }
    let by_phrase = sentence.find(Cue::Question).map(|phrase| phrase.start);
    if !sentence.written.contains(QUESTION_MARKS) {
        return by_phrase;
    }
    let by_clause = sentence.find(Cue::QuestionClause).map(|clause| clause.start);
    let start = [sentence.written.find('¿'), by_phrase, by_clause].into_iter().flatten().min();
    Some(start.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(text: &str) -> Vec<&str> {
        sentences(text).into_iter().filter_map(|sentence| Some(sentence.statement?.written)).collect()
    }

    #[test]
    fn a_question_needs_no_mark_and_no_capital() {
        for text in [
            "whats a good hotel in rome",
            "hey can you recommend a film",
            "recommend me a book",
            "which laptop would suit a student",
            "I'm vegan?",
            "que me recomiendas para cenar",
            "welches hotel ist gut",
            "kannst du mir ein buch empfehlen",
            "quel film regarder ce soir",
            "est-ce que tu connais un bon resto",
            "mi consigli un albergo a roma",
            "qual o melhor hotel em lisboa",
            "посоветуй фильм на вечер",
            "罗马有什么好酒店",
            "おすすめのホテルはありますか",
        ] {
            assert_eq!(statements(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_statement_may_start_like_a_question() {
        for text in [
            "When I was young we lived in Graz",
            "What I like most is the sea.",
            "Will is my brother",
            "Dr. Lee is my dentist",
            "como mucha fruta",
            "Am 8. Mai fliege ich nach Rom",
            "quand j'étais petit je vivais à Lyon",
        ] {
            assert_eq!(statements(text), [text]);
        }
    }

    #[test]
    fn what_is_told_beside_a_question_is_kept_apart() {
        for (text, told) in [
            ("im vegan what should i cook", vec!["im vegan"]),
            ("I can't eat nuts, is pesto safe?", vec!["I can't eat nuts"]),
            ("i moved. any tips? we have a dog", vec!["i moved.", "we have a dog"]),
            ("can you find a hotel, i'm in a wheelchair?", vec!["i'm in a wheelchair"]),
            ("what if it rains, I'm allergic to mould", vec![]),
            ("Soy celíaca, ¿dónde ceno?", vec!["Soy celíaca"]),
            ("ich bin vegan was soll ich kochen", vec!["ich bin vegan"]),
            ("я веган, что приготовить?", vec!["я веган"]),
        ] {
            assert_eq!(statements(text), told);
        }
    }
}
