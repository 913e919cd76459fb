//! Text as the words that it has, for finding one thing again: an invoice by its number, a mail by its address.
//!
//! Case and accents are folded. Nothing is stemmed and no word is left out. Terms are stored, so changing any of this
//! needs a migration.

use std::cmp::Reverse;

use unicode_normalization::char::is_combining_mark;

use super::Term;
use super::scripts::{fold, is_unspaced};

#[derive(Clone, Copy)]
struct Word {
    hash: u64,
    /// Whether it may be one thing with the word before it, as in `ana@example`, `INV 42` and `北京`.
    is_linked: bool,
    /// A guess at how few texts have it.
    rarity: usize,
}

/// The words of some texts, in their order.
#[derive(Default)]
pub struct Words(Vec<Word>);

impl Words {
    pub fn add(&mut self, text: &str) {
        let folded = fold(text);
        let mut rest = folded.as_str();
        let mut previous_binds = None;
        while let Some(start) = rest.find(|c: char| c.is_alphanumeric() || stands_alone(c)) {
            let is_attached = !rest[..start].contains(char::is_whitespace);
            let (word, after) = rest[start..].split_at(length_of_word(&rest[start..]));
            // People put spaces around numbers as they like, and around the signs of a script that needs none.
            let binds = word.contains(|c: char| c.is_numeric() || stands_alone(c));
            let is_linked = previous_binds.is_some_and(|previous_binds| is_attached || binds || previous_binds);
            self.0.push(Word { hash: hash(word), is_linked, rarity: if binds { 3 * word.len() } else { word.len() } });
            previous_binds = Some(binds);
            rest = after;
        }
    }

    /// There is a term for each word, and one for each pair of linked words. A term may come several times.
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let linked = self.0.windows(2).filter(|pair| pair[1].is_linked);
        self.0.iter().map(|word| term(word.hash)).chain(linked.map(term_of_pair))
    }

    fn contain(&self, phrase: &Self) -> bool {
        let fits = |(word, wanted): (&Word, &Word)| word.hash == wanted.hash && (word.is_linked || !wanted.is_linked);
        self.0.windows(phrase.0.len()).any(|window| window.iter().zip(&phrase.0).all(fits))
    }
}

/// What a person has typed. A text must have each part, and the words of one part must stand together in it.
pub struct Phrases(Vec<Words>);

impl Phrases {
    /// Returns `None` for a query without a word.
    pub fn read(query: &str) -> Option<Self> {
        let mut phrases = Vec::new();
        for part in query.split_whitespace() {
            let mut words = Words::default();
            words.add(part);
            if !words.0.is_empty() {
                phrases.push(words);
            }
        }
        (!phrases.is_empty()).then_some(Self(phrases))
    }

    pub fn are_all_in(&self, words: &Words) -> bool {
        self.0.iter().all(|phrase| words.contain(phrase))
    }

    /// Each text that fits has all of these terms. Those that are likely to be rare come first.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        for Words(words) in &self.0 {
            if let [only] = words.as_slice() {
                terms.push((Reverse(only.rarity), term(only.hash)));
            }
            let linked = words.windows(2).filter(|pair| pair[1].is_linked);
            terms.extend(linked.map(|pair| (Reverse(pair[0].rarity + pair[1].rarity), term_of_pair(pair))));
        }
        terms.sort_unstable();
        terms.dedup();
        terms.into_iter().map(|(_, term)| term).collect()
    }
}

/// A term for something that is known of a text and is not among its words.
pub fn label(name: &str) -> Term {
    term(!hash(name))
}

/// Whether the character is a word by itself: a sign of a script without spaces, or an emoji.
fn stands_alone(c: char) -> bool {
    !c.is_ascii() && (is_unspaced(c) || matches!(c, '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}'))
}

/// Returns the bytes of the word that `text` starts with. `INV0042` and `221B` are two words each, as they would be
/// with a hyphen. What changes more often between letters and digits is a code, and stays whole.
fn length_of_word(text: &str) -> usize {
    let mut changes = 0;
    let mut last_change = 0;
    let mut end = text.len();
    let mut was_a_digit = false;
    for (at, c) in text.char_indices() {
        if at == 0 && stands_alone(c) {
            return c.len_utf8();
        }
        if stands_alone(c) || !(c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c))) {
            end = at;
            break;
        }
        if at > 0 && c.is_numeric() != was_a_digit {
            changes += 1;
            last_change = at;
        }
        was_a_digit = c.is_numeric();
    }
    if changes == 1 { last_change } else { end }
}

/// This is FNV-1a over characters.
fn hash(word: &str) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x0100_0000_01b3;
    // Each of these pairs has one capital letter.
    let letters = word.chars().map(|c| match c {
        'ς' => 'σ',
        'ı' => 'i',
        other => other,
    });
    letters.fold(OFFSET_BASIS, |hash, c| (hash ^ u64::from(c)).wrapping_mul(PRIME))
}

fn term(hash: u64) -> Term {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    ((hash ^ (hash >> 32)).wrapping_mul(GOLDEN_RATIO) >> 32) as Term
}

fn term_of_pair(pair: &[Word]) -> Term {
    term(pair[0].hash.rotate_left(21) ^ pair[1].hash)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Also checks that an index would not hide what fits.
    fn finds(query: &str, text: &str) -> bool {
        let mut words = Words::default();
        words.add(text);
        let Some(phrases) = Phrases::read(query) else { return false };
        let fits = phrases.are_all_in(&words);
        let terms: Vec<_> = words.terms().collect();
        assert!(!fits || phrases.terms().iter().all(|term| terms.contains(term)), "{query} in {text}");
        fits
    }

    #[test]
    fn a_thing_is_found_as_people_type_it() {
        for (query, text) in [
            ("inv-2027-0042", "Pay INV-2027-0042."),
            ("0042 inv", "Pay INV-2027-0042."),
            ("INV0042", "Pay INV 0042."),
            ("#0042", "Pay INV0042."),
            ("ｉｎｖ－００４２", "(INV/0042)"),
            ("Ana.Lopez@Example.com", "From <ana.lopez@example.com>"),
            ("example.com", "From <ana.lopez@example.com>"),
            ("221b baker", "221 B Baker Street"),
            ("555-0100", "Call 555 0100"),
            ("MULLER strasse", "Müller, Lange Straße"),
            ("ΟΔΟΣ", "η οδός"),
            ("ISPARTA ILIK", "Isparta ılık"),
            ("счет", "Оплатить СЧЁТ"),
            ("北京", "我住在北京很多年了"),
            ("发票INV-7", "发票 INV-7"),
            ("ラーメン", "私はﾗｰﾒﾝが好きです"),
            ("서울", "저는 서울에 살아요"),
            ("ใบแจ้งหนี้", "ส่งใบแจ้งหนี้แล้ว"),
            ("नमस्ते", "नमस्ते दुनिया"),
            ("the who", "Tickets for The Who"),
            ("🔥", "On 🔥!"),
        ] {
            assert!(finds(query, text), "{query}");
        }
    }

    #[test]
    fn a_thing_that_is_only_alike_is_not_found() {
        for (query, text) in [
            ("INV-2027-0042", "INV-2027-0043 and PO-2026-0042"),
            ("INV-004", "INV-0042"),
            ("ana.lopez@example.com", "ana.ruiz@example.com, bo.lopez@example.com"),
            ("42", "The digest is a42f9."),
            ("京都", "東京の都市"),
            ("नमस", "नमस्ते"),
            ("pay acme", "Pay Globex"),
            ("%", "100%"),
        ] {
            assert!(!finds(query, text), "{query}");
        }
    }

    #[test]
    fn two_texts_do_not_run_together() {
        let mut words = Words::default();
        words.add("INV");
        words.add("42");
        assert!(!Phrases::read("INV-42").unwrap().are_all_in(&words));
    }

    #[test]
    fn stored_terms_keep_their_hashes() {
        let mut words = Words::default();
        words.add("INV-42");
        assert_eq!(
            words.terms().chain([label("completed")]).collect::<Vec<_>>(),
            [3996597263, 1451043688, 895862471, 4260914436]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_parts_of_a_text_find_it(parts in prop::collection::vec("[aB1é北ก@.-]{1,6}|\\PC{1,6}", 1..6)) {
            let text = parts.join(" ");
            for query in parts.iter().chain([&text]).filter(|query| Phrases::read(query).is_some()) {
                prop_assert!(finds(query, &text), "{query} in {text}");
            }
        }
    }
}
