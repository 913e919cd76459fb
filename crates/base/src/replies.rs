//! Takes off what models put around a reply: their thoughts, or a code fence.

use std::ops::Range;

const THOUGHTS_START: &str = "<think>";
const THOUGHTS_END: &str = "</think>";

/// Removes the thoughts that some models write before a reply. A reply that only mentions the tags is kept whole.
pub fn without_thoughts(text: &str) -> &str {
    let mut rest = text;
    while let Some(thoughts) = rest.trim_start().strip_prefix(THOUGHTS_START) {
        let is_quoted =
            |at: usize| thoughts[..at].ends_with('`') && thoughts[at + THOUGHTS_END.len()..].starts_with('`');
        match thoughts.match_indices(THOUGHTS_END).find(|(at, _)| !is_quoted(*at)) {
            Some((at, _)) => rest = thoughts[at + THOUGHTS_END.len()..].trim_start(),
            // This is a sentence about the tag, such as "<think> opens the reasoning".
            None if thoughts.starts_with(' ') => return rest,
            // The model never came to its reply.
            None => return "",
        }
    }
    // Some chat templates put the opening tag into the prompt, so that the reply has only the closing one.
    match rest.split_once(THOUGHTS_END) {
        Some((before, after)) if rest.len() == text.len() && ends_thoughts(before, after) => after.trim_start(),
        _ => rest,
    }
}

/// Whether a closing tag between `before` and `after` ends thoughts, and is no part of code, a quotation or a sentence.
fn ends_thoughts(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_fence = |line: &&str| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
    let is_in_a_block = before.lines().filter(is_fence).count() % 2 == 1;
    let is_in_quotes = ['`', '"'].into_iter().any(|mark| line.matches(mark).count() % 2 == 1);
    if before.contains(THOUGHTS_START) || is_in_a_block || is_in_quotes {
        return false;
    }
    let stands_apart = line.is_empty() || line.ends_with(' ');
    if !stands_apart {
        return !line.ends_with(['\'', '(', '[', '“', '‘', '*', '/', '=']);
    }
    let starts_a_sentence = line.is_empty() || line.trim_end().ends_with(['.', '!', '?']);
    let sentence_goes_on = after.strip_prefix(' ').is_some_and(|words| words.starts_with(char::is_lowercase));
    starts_a_sentence && !sentence_goes_on
}

/// Where the content is, if all of `text` is one fenced block of Markdown. Models write data so, even if told not to.
pub fn inside_fence(text: &str) -> Option<Range<usize>> {
    let block = text.trim();
    let fence = ["```", "~~~"].into_iter().find(|fence| block.starts_with(fence))?;
    let (opening, rest) = block.split_once('\n')?;
    let (content, closing) = rest.rsplit_once('\n')?;
    let language = opening.trim_start_matches(['`', '~']).trim();
    let is_closing = |line: &str| line.trim().starts_with(fence) && line.trim().trim_matches(['`', '~']).is_empty();
    if !language.chars().all(char::is_alphanumeric) || !is_closing(closing) || content.lines().any(is_closing) {
        return None;
    }
    let start = text.len() - text.trim_start().len() + opening.len() + 1;
    Some(start..start + content.trim_end_matches('\r').len())
}

/// `text` without the fence around it, if it has one.
pub fn unfenced(text: &str) -> &str {
    inside_fence(text).map_or(text, |content| &text[content])
}

#[cfg(test)]
mod tests {
    use super::without_thoughts;

    #[test]
    fn thoughts_are_taken_off() {
        for text in [
            "<think>\nHm.\n</think>\n\nYes.",
            "\n<think></think><think> Again. </think> Yes.",
            "<think>I end with `</think>`, then ```reply.</think>Yes.",
            "Hm, \"no\"?\n</think>\n\nYes.",
            "Let me see</think>Yes.",
            "Let me see. </think> Yes.",
            "</think>Yes.",
        ] {
            assert_eq!(without_thoughts(text), "Yes.", "{text}");
        }
        assert_eq!(without_thoughts("<think>\nHm, and then"), "");
        assert_eq!(without_thoughts("<think>Hm.</think>End with\n</think>"), "End with\n</think>");
    }

    #[test]
    fn talk_about_the_tags_is_kept() {
        for text in [
            "Qwen writes <think>its thoughts</think> first.",
            "<think> opens the reasoning.",
            "</think> closes the reasoning.",
            "Cut at </think> and keep the rest.",
            "It ends with </think>\nThen comes the reply.",
            "Cut at `</think>`.",
            "reply.split('</think>')",
            "Like so:\n```\nHm.\n</think>\n```",
            r#"{"sample": "Hm.</think>Yes."}"#,
        ] {
            assert_eq!(without_thoughts(text), text);
        }
    }
}
