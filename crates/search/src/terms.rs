//! Text as terms, in any language.
//!
//! Case and accents are folded. Words are stemmed in the language of their text; scripts without spaces become
//! characters and pairs of them. A term is stored as a hash, so changing any of this needs a migration.

use std::collections::HashMap;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

pub type Term = u32;

/// The first is taken where nothing speaks for another.
const LANGUAGES: &[(&str, Algorithm)] = &[
    ("en", Algorithm::English),
    ("es", Algorithm::Spanish),
    ("de", Algorithm::German),
    ("fr", Algorithm::French),
    ("it", Algorithm::Italian),
    ("pt", Algorithm::Portuguese),
    ("ru", Algorithm::Russian),
];
const ENGLISH: usize = 0;
const GERMAN: usize = 2;

/// For each stop word, a bit for each language that has it.
static STOP_WORDS: LazyLock<HashMap<String, u8>> = LazyLock::new(|| {
    let mut words = HashMap::new();
    for (language, (code, _)) in LANGUAGES.iter().enumerate() {
        let extra: &[&str] = if language == ENGLISH { &["would", "could", "also"] } else { &[] };
        // The English list has the halves of contractions, some of which are words or names too.
        for word in stop_words::get(code).iter().chain(extra).filter(|word| !["won", "don", "haven"].contains(word)) {
            *words.entry(fold(word)).or_default() |= 1 << language;
        }
    }
    words
});

/// Chinese and Japanese characters that are grammar, or ask a question.
const FUNCTION_CHARS: &str =
    "的了是在我你他她它们們这這那个個一有和与也都就不没吗嗎呢吧啊什么麼怎样哪里裡谁几很把被对为私僕何誰";

/// A stored text.
pub struct Analysis {
    /// With repeats.
    pub terms: Vec<Term>,
    /// `None` for a text too bare to tell, such as "Notiert" or "travel plans".
    pub is_english: Option<bool>,
}

/// One word of a query. A text holds it if it has any of its terms.
#[derive(Debug, Clone)]
pub struct QueryWord {
    /// Its stem in each language, since a short text's language is often misjudged.
    pub terms: Vec<Term>,
    /// 1 for a word; less for a character or pair that may be a mere part of one.
    pub weight: f32,
}

pub struct Query {
    pub words: Vec<QueryWord>,
    pub is_english: Option<bool>,
}

enum Token {
    Word { folded: String, is_name: bool },
    Gram { text: String, weight: f32 },
}

pub fn analyze(text: &str) -> Analysis {
    let tokens = tokenize(text);
    let (language, is_english) = language_of(&tokens, text);
    // Other languages keep their stop words: if the guess is wrong, they are names.
    let kept = tokens.iter().filter(|token| language != ENGLISH || !is_stop_word(token, ENGLISH));
    let mut terms: Vec<_> = kept.map(|token| term(token, language)).collect();
    terms.extend(tokens.iter().filter(|_| is_english == Some(false)).flat_map(rough_terms));
    Analysis { terms, is_english }
}

pub fn analyze_query(text: &str) -> Query {
    let tokens = tokenize(text);
    let (language, is_english) = language_of(&tokens, text);
    let mut words: Vec<QueryWord> = Vec::new();
    for token in tokens.iter().filter(|token| !is_stop_word(token, language)) {
        let mut terms: Vec<_> = (0..LANGUAGES.len()).map(|language| term(token, language)).collect();
        if is_english != Some(true) {
            terms.extend(rough_terms(token));
        }
        if words.iter().all(|word| word.terms[language] != terms[language]) {
            words.push(QueryWord { terms, weight: if let Token::Gram { weight, .. } = token { *weight } else { 1.0 } });
        }
    }
    Query { words, is_english }
}

/// Lower case, without accents, with full-width and other compatibility forms made plain.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Only the accents of alphabets: the marks of kana, Thai and Indic scripts tell words apart.
    let plain = text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc();
    plain.flat_map(char::to_lowercase).collect::<String>().replace('ß', "ss").replace('’', "'")
}

fn is_hiragana(c: char) -> bool {
    ('\u{3040}'..='\u{309f}').contains(&c)
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' | '々')
}

/// Scripts in which a space does not end a word, or, in Korean, its particles stick to it.
fn is_unspaced(c: char) -> bool {
    is_han(c)
        || matches!(c, '\u{3040}'..='\u{30fa}' | 'ー' | '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{ac00}'..='\u{d7af}')
}

fn tokenize(text: &str) -> Vec<Token> {
    let chars: Vec<char> = text.nfkc().collect();
    let mut tokens = Vec::new();
    for run in chars.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
        if is_unspaced(run[0]) {
            push_grams(run, &mut tokens);
            continue;
        }
        for word in String::from_iter(run).unicode_words() {
            let is_name = !tokens.is_empty()
                && word.chars().count() > 1
                && word.starts_with(char::is_uppercase)
                && word.ends_with(char::is_lowercase);
            let folded = fold(word);
            // "don't" is a stop word as it stands; "l'hotel" and "example.com" are two words each.
            let parts: Vec<_> = if STOP_WORDS.contains_key(&folded) {
                vec![&*folded]
            } else {
                folded.split(['\'', '.', ':', '_']).collect()
            };
            let parts = parts.into_iter().filter(|part| !part.is_empty());
            tokens.extend(
                parts.map(|part| Token::Word { folded: part.into(), is_name: is_name && !folded.contains('\'') }),
            );
        }
    }
    tokens
}

fn push_grams(run: &[char], tokens: &mut Vec<Token>) {
    let is_grammar = |c: &char| is_hiragana(*c) || FUNCTION_CHARS.contains(*c);
    for c in run.iter().filter(|c| (is_han(**c) || run.len() == 1) && !is_grammar(c)) {
        tokens.push(Token::Gram { text: c.to_string(), weight: 0.45 });
    }
    for pair in run.windows(2) {
        let text = String::from_iter(pair);
        let weight = match pair.iter().filter(|c| is_grammar(c)).count() {
            // It takes two pairs of kana or Thai letters to tell one word from another.
            0 if !is_han(pair[0]) && !('\u{ac00}'..='\u{d7af}').contains(&pair[0]) => 0.5,
            0 => 1.0,
            1 => 0.1,
            // Words are written in hiragana too, but these letters make up endings and particles.
            _ if pair.iter().all(|c| is_hiragana(*c))
                && !pair.iter().all(|c| "はがをにのでとかもへすましたていだどこんなるれっ".contains(*c)) =>
            {
                0.2
            }
            _ => continue,
        };
        tokens.push(Token::Gram { text, weight });
    }
}

fn is_stop_word(token: &Token, language: usize) -> bool {
    let Token::Word { folded, is_name } = token else { return false };
    // A name such as "Will" is worth keeping.
    !is_name && STOP_WORDS.get(folded).is_some_and(|languages| languages & (1 << language) != 0)
}

/// The language with the most stop words in the text, and whether the text reads as English.
fn language_of(tokens: &[Token], text: &str) -> (usize, Option<bool>) {
    let votes = |language: usize| tokens.iter().filter(|token| is_stop_word(token, language)).count();
    let language = (0..LANGUAGES.len()).rev().max_by_key(|language| votes(*language)).unwrap_or(ENGLISH);
    let (plain, other): (Vec<char>, Vec<char>) = text.chars().filter(|c| c.is_alphabetic()).partition(char::is_ascii);
    let tolerated = if votes(ENGLISH) > 0 { plain.len() / 3 } else { 0 };
    let may_be_english = language == ENGLISH && other.len() <= tolerated;
    (language, Some(may_be_english).filter(|_| !may_be_english || votes(ENGLISH) > 0))
}

fn term(token: &Token, language: usize) -> Term {
    match token {
        Token::Word { folded, .. } => hash(language as u8, &Stemmer::create(LANGUAGES[language].1).stem(folded)),
        Token::Gram { text, .. } => hash(u8::MAX, text),
    }
}

/// Outside English, meaning cannot make up for what stemmers miss: "alergia" and "alérgica", "Adresse" and
/// "Rechnungsadresse", "wohnt" and "wohne". So a long word's start and end count as terms too.
fn rough_terms(token: &Token) -> Vec<Term> {
    let Token::Word { folded, .. } = token else { return Vec::new() };
    if STOP_WORDS.contains_key(folded) || !folded.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let start = (folded.len() >= 7).then(|| hash(u8::MAX - 1, &folded[..5]));
    let end = folded.len().checked_sub(7).map(|at| &folded[at..]);
    let end = end.filter(|end| {
        !["mente", "ung", "ungen", "cion", "ciones", "tion", "keit", "lich"].iter().any(|suffix| end.ends_with(suffix))
    });
    let verb = folded.strip_suffix('t').filter(|stem| stem.len() >= 4).map(|stem| hash(GERMAN as u8, stem));
    start.into_iter().chain(end.map(|end| hash(u8::MAX - 2, end))).chain(verb).collect()
}

/// FNV-1a. Stored terms need a hash that no upgrade of a library will change.
fn hash(language: u8, stem: &str) -> Term {
    [language]
        .into_iter()
        .chain(stem.bytes())
        .fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

pub fn to_bytes(terms: &[Term]) -> Vec<u8> {
    terms.iter().flat_map(|term| term.to_le_bytes()).collect()
}

pub fn from_bytes(bytes: &[u8]) -> Box<[Term]> {
    bytes.as_chunks().0.iter().map(|chunk| Term::from_le_bytes(*chunk)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share_found(query: &str, text: &str) -> f32 {
        let (query, text) = (analyze_query(query), analyze(text));
        let found = query.words.iter().filter(|word| word.terms.iter().any(|term| text.terms.contains(term)));
        found.map(|word| word.weight).sum::<f32>() / query.words.iter().map(|word| word.weight).sum::<f32>()
    }

    #[test]
    fn a_word_is_found_however_it_is_written() {
        for (query, text) in [
            ("Where does he RUN?", "I'm running daily."),
            ("cafe", "Le CAFÉ de l'hôtel"),
            ("hotel", "Le CAFÉ de l'hôtel"),
            ("¿Dónde vive?", "Yo vivo en Sevilla"),
            ("STRASSEN", "Ich wohne in der Straße"),
            ("alergia", "Soy alérgica a los mariscos"),
            ("Adresse", "Das ist meine Rechnungsadresse"),
            ("Wo wohnt er?", "Ich wohne in Köln"),
            ("北京", "我住在北京很多年了"),
            ("ラーメン", "私はﾗｰﾒﾝが好きです"),
            ("ｉｎｖ 0042", "Invoice INV-0042 is due."),
            ("Who is Will?", "I met Will at work."),
            ("서울", "저는 서울에 살아요"),
        ] {
            assert_eq!(share_found(query, text), 1.0, "{query}");
        }
    }

    #[test]
    fn grammar_alone_is_no_match() {
        for (query, text) in [
            ("What is it that you sell?", "It is what it is."),
            ("¿Cuál es la capital de Francia?", "Es la casa de mi madre"),
            ("这是我的车吗", "这是我的猫"),
            ("天気はどうですか", "私は学生ですか"),
        ] {
            assert_eq!(share_found(query, text), 0.0, "{query}");
        }
    }

    #[test]
    fn english_is_told_from_other_languages() {
        for (is_english, texts) in [
            (Some(true), ["I love the café in São Paulo", "My son Dan is at MIT", "Who is Will?"]),
            (Some(false), ["Tengo un perro", "我有一只狗", "Größe"]),
            (None, ["dog name", "INV-0042", "Notiert."]),
        ] {
            assert_eq!(texts.map(|text| analyze(text).is_english), [is_english; 3]);
        }
    }

    #[test]
    fn stored_terms_keep_their_hashes() {
        assert_eq!(analyze("Dogs 北").terms, [2012068567, 4021882672]);
    }
}
