//! The kinds of thing that a profile holds, and where a clause names them.

use std::ops::Range;

use crate::text::overlap;
use crate::text::phrases::{Cue, Wording};
use crate::text::words::{Class, Word, content_words};

/// A trait is known by the cue that names it: one of [`Trait::IN_ANY_WORDS`] and [`Trait::ONLY_IN_FACTS`].
pub(super) type Trait = Cue;

impl Trait {
    /// A person's own words are taken for these. It takes a model to tell whether the others are meant to last.
    pub(super) const IN_ANY_WORDS: [Self; 7] =
        [Self::Allergy, Self::Mobility, Self::Condition, Self::Diet, Self::Abstinence, Self::Language, Self::Name];
    pub(super) const ONLY_IN_FACTS: [Self; 4] = [Self::Home, Self::Employer, Self::Occupation, Self::Rule];

    /// A person's own words change these, once a fact has put them in the profile.
    pub(super) const CHANGED_IN_ANY_WORDS: [(Self, Cue); 2] =
        [(Self::Home, Cue::OwnHome), (Self::Employer, Cue::OwnEmployer)];

    /// Whether a person has one at a time, so that a new one ends the old.
    pub(super) fn is_single(self) -> bool {
        matches!(self, Self::Diet | Self::Name | Self::Home | Self::Employer | Self::Occupation)
    }
}

/// Where a clause names a trait, such as "allergic".
pub(super) struct Mention {
    pub(super) of: Trait,
    pub(super) span: Range<usize>,
}

/// The least that can be claimed or taken back: one allergen, one condition, one language.
#[derive(Debug, Clone)]
pub(super) struct Point {
    pub(super) of: Trait,
    /// This tells it from the others of its trait. It is empty for "I have allergies".
    pub(super) key: String,
    pub(super) span: Range<usize>,
}

impl Point {
    /// Returns the keys of all the words that name one allergen with it. "Peanut oil" is not "peanut".
    pub(super) fn compound_key(&self, text: &str, all: &[Self]) -> String {
        let mut allergens: Vec<_> = all.iter().filter(|point| point.of == Trait::Allergy).collect();
        allergens.sort_by_key(|point| point.span.start);
        let mut compounds = allergens.chunk_by(|one, next| text.get(one.span.end..next.span.start) == Some(" "));
        match compounds.find(|compound| compound.iter().any(|point| point.of == self.of && point.span == self.span)) {
            Some(compound) => compound.iter().map(|point| point.key.as_str()).collect::<Vec<_>>().join(" "),
            None => self.key.clone(),
        }
    }
}

pub(super) fn mentions(clause: &Wording<'_>, traits: &[Trait]) -> Vec<Mention> {
    let of_trait = |&of: &Trait| clause.find_all(of).into_iter().map(move |span| Mention { of, span });
    traits.iter().flat_map(of_trait).collect()
}

impl Mention {
    /// `all` are the mentions of the same clause.
    pub(super) fn points(&self, clause: &Wording<'_>, all: &[Self]) -> Vec<Point> {
        let point = |key: &str, span: &Range<usize>| Point { of: self.of, key: key.into(), span: span.clone() };
        let mut words = content_words(clause, &[Cue::Filler]);
        match self.of {
            Trait::Allergy | Trait::Abstinence => words = self.objects(clause, words, all),
            Trait::Language => {
                let tongues = clause.find_all(Cue::Tongue);
                words.retain(|word| tongues.iter().any(|tongue| overlap(tongue, &word.span)));
            }
            Trait::Mobility | Trait::Condition | Trait::Diet => {
                words.retain(|word| overlap(&self.span, &word.span));
                let stems: Vec<_> = words.iter().map(Word::stem).collect();
                return vec![point(&stems.join(" "), &self.span)];
            }
            // A job is known by its employer's name, which follows "works at" and is somewhere after "works as".
            Trait::Employer => words = Vec::from_iter(words.into_iter().find(|word| word.span.start >= self.span.end)),
            Trait::Occupation => words.retain(|word| word.class == Class::Name),
            _ => {}
        }
        if words.is_empty() {
            return vec![point("", &self.span)];
        }
        words.iter().map(|word| point(word.stem(), &word.span)).collect()
    }

    /// Picks what someone is allergic to, or does without. It follows the mention, stands right before it as in "peanut
    /// allergy", or is a part of it as in "Erdnussallergie".
    fn objects(&self, clause: &Wording<'_>, words: Vec<Word>, all: &[Self]) -> Vec<Word> {
        let later_starts = all.iter().map(|other| other.span.start).filter(|start| *start >= self.span.end);
        let next_mention = later_starts.min().unwrap_or(usize::MAX);
        let conjunctions = clause.find_all(Cue::Conjunction);
        let mut objects = Vec::new();
        let mut list_start = self.span.start;
        for word in words.into_iter().rev() {
            let is_object = if word.span.start >= self.span.end {
                word.span.start < next_mention
            } else if overlap(&word.span, &self.span) {
                self.is_compound(clause) || (self.of == Trait::Abstinence && !clause.has(Cue::Negation))
            } else {
                let gap = word.span.end..list_start;
                let is_next_to_it = clause.written[gap.clone()].trim_matches([' ', '-']).is_empty()
                    || conjunctions.iter().any(|it| clause.written[gap.clone()].trim() == &clause.written[it.clone()]);
                self.of == Trait::Allergy && is_next_to_it && all.iter().all(|it| !overlap(&it.span, &word.span))
            };
            if is_object {
                list_start = list_start.min(word.span.start);
                objects.push(word);
            }
        }
        objects
    }

    /// Whether it still names an allergy with its first letters cut off.
    fn is_compound(&self, clause: &Wording<'_>) -> bool {
        let fourth_letter = clause.written[self.span.clone()].char_indices().nth(3);
        fourth_letter.is_some_and(|(at, _)| clause.part(self.span.start + at..self.span.end).has(Cue::Allergy))
    }
}
