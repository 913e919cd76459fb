//! Splits text into words or, in scripts without spaces, into characters and pairs of them.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::languages::STOP_WORDS;
use super::scripts::{fold, is_han, is_hangul, is_hiragana, is_unspaced};

/// These Chinese and Japanese characters are grammar, or ask a question.
const FUNCTION_CHARS: &str =
    "的了是在我你他她它们們这這那个個一有和与也都就不没吗嗎呢吧啊什么麼怎样哪里裡谁几很把被对为私僕何誰";

/// Words are written in hiragana too, but these letters make up endings and particles.
const ENDING_HIRAGANA: &str = "はがをにのでとかもへすましたていだどこんなるれっ";

pub(super) enum Token {
    Word { folded: String, is_name: bool },
    Gram { text: String, weight: f32 },
}

impl Token {
    pub(super) fn weight(&self) -> f32 {
        match self {
            Self::Word { .. } => 1.0,
            Self::Gram { weight, .. } => *weight,
        }
    }

    pub(super) fn is_stop_word(&self, language: usize) -> bool {
        let Self::Word { folded, is_name } = self else { return false };
        // A name such as "Will" is worth keeping.
        !is_name && STOP_WORDS.get(folded).is_some_and(|languages| languages & (1 << language) != 0)
    }
}

pub(super) fn tokenize(text: &str) -> Vec<Token> {
    let chars: Vec<char> = text.nfkc().collect();
    let mut tokens = Vec::new();
    for run in chars.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
        if is_unspaced(run[0]) {
            push_grams(run, &mut tokens);
        } else {
            for word in String::from_iter(run).unicode_words() {
                push_word(word, &mut tokens);
            }
        }
    }
    tokens
}

fn push_word(word: &str, tokens: &mut Vec<Token>) {
    let folded = fold(word);
    let is_capitalised =
        word.chars().count() > 1 && word.starts_with(char::is_uppercase) && word.ends_with(char::is_lowercase);
    let is_name = is_capitalised && !tokens.is_empty() && !folded.contains('\'');
    // "don't" is a stop word as it stands, while "l'hotel" and "example.com" are two words each.
    let separators: &[char] = if STOP_WORDS.contains_key(&folded) { &[] } else { &['\'', '.', ':', '_'] };
    for part in folded.split(separators).filter(|part| !part.is_empty()) {
        tokens.push(Token::Word { folded: part.into(), is_name });
    }
}

fn push_grams(run: &[char], tokens: &mut Vec<Token>) {
    for &c in run {
        if (is_han(c) || run.len() == 1) && !is_grammar(c) {
            tokens.push(Token::Gram { text: c.to_string(), weight: 0.45 });
        }
    }
    for pair in run.windows(2) {
        if let Some(weight) = weight_of_pair(pair) {
            tokens.push(Token::Gram { text: String::from_iter(pair), weight });
        }
    }
}

/// Returns `None` for a pair that is only grammar.
fn weight_of_pair(pair: &[char]) -> Option<f32> {
    let may_be_hiragana_word =
        || pair.iter().all(|c| is_hiragana(*c)) && !pair.iter().all(|c| ENDING_HIRAGANA.contains(*c));
    match pair.iter().filter(|c| is_grammar(**c)).count() {
        0 if is_han(pair[0]) || is_hangul(pair[0]) => Some(1.0),
        // It takes two pairs of kana or Thai letters to tell one word from another.
        0 => Some(0.5),
        1 => Some(0.1),
        _ if may_be_hiragana_word() => Some(0.2),
        _ => None,
    }
}

fn is_grammar(c: char) -> bool {
    is_hiragana(c) || FUNCTION_CHARS.contains(c)
}
