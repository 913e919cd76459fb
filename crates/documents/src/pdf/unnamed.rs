//! Works out which letters some glyphs are, where their font does not say. What stays unknown is judged in
//! [`super::rubbish`].

use std::collections::{BTreeMap, HashMap};

use super::marks::{Marks, Unnamed};

const LIGATURES: [&str; 7] = ["fi", "fl", "ff", "ffi", "ffl", "ti", "tt"];
/// Parts of common words that only one ligature completes.
const STEMS: &str = "first financ final find firm five fiscal figur field file fixed benefi profit defin ific ified \
    flow flect flex flat fluen fluct flict floor effect affect offer differ staff effort afford suffer tariff \
    office offici effici suffici diffic traffic affili offline tion ating ative ities until letter better \
    attend written";
/// How many letters on each side of a glyph are compared with the stems.
const CONTEXT: usize = 6;
const FEWEST_CODES: usize = 12;

/// What has been learnt on the pages so far, by shape and code.
#[derive(Default)]
pub(super) struct Ligatures(HashMap<(u128, u32), [usize; LIGATURES.len()]>);

pub(super) fn name_glyphs(marks: &mut Marks, ligatures: &mut Ligatures) {
    let mut by_font: BTreeMap<u128, Vec<Unnamed>> = BTreeMap::new();
    for glyph in std::mem::take(&mut marks.unnamed) {
        by_font.entry(glyph.font).or_default().push(glyph);
    }
    let mut left = Vec::new();
    for glyphs in by_font.into_values() {
        let is_ascii = codes_are_ascii(&glyphs);
        for glyph in glyphs {
            match glyph.ascii().filter(|c| is_ascii || *c == ' ') {
                Some(c) => marks.rename(glyph.index, &c.to_string()),
                None => left.push(glyph),
            }
        }
    }
    ligatures.learn(marks, &left);
    for glyph in left {
        if let Some(ligature) = ligatures.of(&glyph) {
            marks.rename(glyph.index, ligature);
        }
    }
}

/// Old bitmap fonts name no letters, but mostly keep them at their ASCII codes. If so, the codes read as words.
fn codes_are_ascii(glyphs: &[Unnamed]) -> bool {
    let text: String = glyphs.iter().filter_map(Unnamed::ascii).collect();
    let letters = text.matches(char::is_alphabetic).count();
    let vowels = text.matches(|c| "aeiouAEIOU".contains(c)).count();
    let is_words = letters * 2 > text.len() && (letters / 4..=letters * 3 / 5).contains(&vowels);
    glyphs.len() >= FEWEST_CODES && text.len() * 10 >= glyphs.len() * 9 && is_words
}

/// Browsers and word processors often name every glyph but the ligatures, and `first` would be stored as `rst`.
impl Ligatures {
    fn learn(&mut self, marks: &Marks, glyphs: &[Unnamed]) {
        let text_of = |from: usize, to: usize| {
            let near = &marks.glyphs[from..to.min(marks.glyphs.len())];
            near.iter().map(|glyph| marks.text_of(glyph)).collect::<String>().to_lowercase()
        };
        for glyph in glyphs {
            let before = text_of(glyph.index.saturating_sub(CONTEXT), glyph.index);
            let after = text_of(glyph.index + 1, glyph.index + 1 + CONTEXT);
            if !after.starts_with(|c: char| c.is_ascii_lowercase())
                && !before.ends_with(|c: char| c.is_ascii_lowercase())
            {
                continue;
            }
            for (at, ligature) in LIGATURES.iter().enumerate() {
                let fits = |(start, end): (&str, &str)| before.ends_with(start) && after.starts_with(end);
                if STEMS.split(' ').filter_map(|stem| stem.split_once(ligature)).any(fits) {
                    self.0.entry((glyph.shape, glyph.code)).or_default()[at] += 1;
                }
            }
        }
    }

    /// The ligature that completes more words than all others together.
    fn of(&self, glyph: &Unnamed) -> Option<&'static str> {
        let votes = self.0.get(&(glyph.shape, glyph.code))?;
        let all: usize = votes.iter().sum();
        votes.iter().position(|count| count * 2 > all).map(|at| LIGATURES[at])
    }
}
