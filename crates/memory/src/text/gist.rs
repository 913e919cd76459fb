//! Whether one fact makes another untrue, as far as their words tell. A memory model sees more.

use std::collections::BTreeSet;

use super::overlap;
use super::phrases::{Cue, Wording};
use super::words::{Class, Word, content_words};

/// A person has one of each of these at a time.
const PROPERTIES: [Cue; 6] = [Cue::Home, Cue::Employer, Cue::Occupation, Cue::Name, Cue::Diet, Cue::Attribute];

type Stems = BTreeSet<String>;

pub(crate) struct Gist {
    stems: Stems,
    property: Option<Property>,
    is_negated: bool,
    is_a_change: bool,
    is_a_list: bool,
    is_of_someone_else: bool,
    /// It is no guess, no wish and nothing passing.
    is_firm: bool,
}

struct Property {
    cue: Cue,
    /// This tells a sister's phone from one's own, and a phone from an address.
    whose_and_what: Stems,
    value: Stems,
}

/// Two names may well start alike.
fn stems<'w>(words: impl IntoIterator<Item = &'w Word>) -> Stems {
    words.into_iter().map(|word| if word.class == Class::Name { &word.key } else { word.stem() }.to_owned()).collect()
}

impl Gist {
    pub(crate) fn of(fact: &str) -> Self {
        let fact = Wording::new(fact);
        let words = content_words(&fact, &[Cue::Filler, Cue::Negation, Cue::Changed]);
        Self {
            stems: stems(&words),
            property: PROPERTIES.into_iter().find_map(|cue| Property::read(cue, &fact, &words)),
            is_negated: fact.has(Cue::Negation),
            is_a_change: fact.has(Cue::Changed),
            is_a_list: fact.has(Cue::Conjunction),
            is_of_someone_else: fact.has(Cue::OtherPerson),
            is_firm: ![Cue::Guess, Cue::Passing, Cue::Temporary, Cue::Errand].into_iter().any(|cue| fact.has(cue)),
        }
    }

    pub(crate) fn supersedes(&self, older: &Self) -> bool {
        if !self.is_firm {
            return false;
        }
        match (self.is_negated, older.is_negated) {
            (true, false) => self.denies(older),
            (false, true) => older.denies(self),
            (true, true) => false,
            (false, false) => self.changes_the_property_of(older) || self.restates_with_a_change(older),
        }
    }

    /// To deny one item of a list leaves the others true.
    fn denies(&self, other: &Self) -> bool {
        let covers_it = self.stems == other.stems || (self.stems.is_subset(&other.stems) && !other.is_a_list);
        !self.stems.is_empty() && covers_it && self.is_of_someone_else == other.is_of_someone_else
    }

    /// The same value in more or in less detail supersedes nothing.
    fn changes_the_property_of(&self, older: &Self) -> bool {
        let (Some(new), Some(old)) = (&self.property, &older.property) else { return false };
        let is_another_value = !new.value.is_subset(&old.value) && !old.value.is_subset(&new.value);
        new.cue == old.cue && new.whose_and_what == old.whose_and_what && is_another_value
    }

    /// "Now prefers aisle seats" follows "Prefers window seats".
    fn restates_with_a_change(&self, older: &Self) -> bool {
        let shared = self.stems.intersection(&older.stems).count();
        self.is_a_change
            && shared >= 2
            && older.stems.len() == shared + 1
            && self.is_of_someone_else == older.is_of_someone_else
    }
}

impl Property {
    fn read(cue: Cue, fact: &Wording<'_>, words: &[Word]) -> Option<Self> {
        let phrase = fact.find(cue)?;
        let (mut naming, mut value) = (Vec::new(), Vec::new());
        for word in words {
            let is_in_phrase = overlap(&word.span, &phrase);
            match cue {
                Cue::Diet if is_in_phrase => value.push(word),
                Cue::Attribute if is_in_phrase => naming.push(word),
                _ if is_in_phrase => {}
                _ if word.span.start < phrase.start && word.class != Class::Number => naming.push(word),
                _ => value.push(word),
            }
        }
        // "Lives in a flat" and "Works at night" name no place and no employer.
        let needs_a_name = matches!(cue, Cue::Home | Cue::Employer);
        let is_filled = value.iter().any(|word| !needs_a_name || word.class == Class::Name);
        is_filled.then(|| Self { cue, whose_and_what: stems(naming), value: stems(value) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_value_or_a_denial_supersedes() {
        for (old, new) in [
            ("Lives in Porto", "Lives in Graz"),
            ("The user lives in Porto.", "User recently moved to Graz."),
            ("Works at Acme", "Now works for Globex"),
            ("Works at Acme", "Used to work at Acme"),
            ("Is vegetarian", "Is vegan"),
            ("Favourite colour is blue", "Favourite colour is green"),
            ("Phone number is 555 0100 200", "Phone number is 555 0100 300"),
            ("Uses a wheelchair", "No longer uses a wheelchair"),
            ("Does not drink coffee", "Drinks coffee"),
            ("Prefers window seats", "Now prefers aisle seats"),
            ("Vive en Sevilla", "Se mudó a Madrid"),
            ("Wohnt in Köln", "Wohnt jetzt in Graz"),
            ("Живёт в Казани", "Переехала в Москву"),
        ] {
            assert!(Gist::of(new).supersedes(&Gist::of(old)), "{old} → {new}");
        }
    }

    #[test]
    fn what_can_be_true_as_well_supersedes_nothing() {
        for (old, new) in [
            ("Likes tea", "Likes coffee"),
            ("Allergic to peanuts", "Allergic to shellfish"),
            ("Allergic to peanuts and shellfish", "Not allergic to shellfish"),
            ("Lives in Porto", "Sister lives in Graz"),
            ("Lives in Porto", "Lives in a small flat"),
            ("Lives in Porto", "Lives in Porto with two cats"),
            ("Lives in Porto", "Might be living in Graz next year"),
            ("Lives in Porto", "Does not live in Graz"),
            ("Lives in Porto", "Used to live in Graz"),
            ("Likes tea", "Does not like green tea"),
            ("Favourite colour is blue", "Favourite food is ramen"),
            ("Name is Ana", "Dog's name is Rex"),
            ("Is vegetarian", "Likes vegan burgers"),
        ] {
            assert!(!Gist::of(new).supersedes(&Gist::of(old)), "{old} → {new}");
        }
    }
}
