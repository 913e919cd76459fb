//! What a correction changed, and how to make the same change in another text that holds the old value.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::overlap;
use super::words::{Class, Word, words};

/// This stands for an old value where the new one is not known, or would make the text untrue.
pub(crate) const MARK: &str = "[corrected]";
/// A change of more words than this is a new wording, not one value for another.
const VALUE_WORDS: usize = 3;

/// How far a text is changed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Treatment {
    /// It says what the memory said, and is to say what that says now.
    Restate,
    /// It says something else, so only an identifier in it is surely the same value.
    RestateIdentifiers,
    /// The old value is only taken out. "I texted 555-0100" must not come to claim that the new number was texted.
    Blank,
    BlankIdentifiers,
}

pub(crate) struct Rewording {
    old: Vec<Word>,
    old_text: String,
    new_text: String,
    /// Where two of them meet the same words, the earlier one holds.
    edits: Vec<Edit>,
    /// In these other statements a value stays: "Brother lives in Porto" while "Lives in Porto" changes.
    unaffected: Vec<Vec<Word>>,
}

struct Edit {
    /// This is a range of the old words.
    words: Range<usize>,
    replacement: Option<String>,
    /// It takes no value away, but adds or drops a word such as "not".
    keeps_value: bool,
}

impl Rewording {
    pub(crate) fn new(old_text: &str, new_text: &str) -> Self {
        // A merge moves the sentences that it keeps, which would hide what changed in the others.
        let before = only_in(old_text, new_text);
        let after = only_in(new_text, old_text);
        let old = words(&before);
        let new = words(&after);
        let all_new = words(new_text);
        let edits = Difference { old: &old, new: &new, after: &after, all_new: &all_new }.edits();
        Self { old, old_text: old_text.into(), new_text: new_text.into(), edits, unaffected: vec![all_new] }
    }

    pub(crate) fn spare(&mut self, statement: &str) {
        self.unaffected.push(words(statement));
    }

    pub(crate) fn new_text(&self) -> &str {
        &self.new_text
    }

    /// Returns the identifiers that were changed or taken away.
    pub(crate) fn identifiers(&self) -> impl Iterator<Item = &Word> {
        self.edits.iter().filter(|edit| self.is_of_identifier(edit)).map(|edit| &self.old[edit.words.start])
    }

    fn is_of_identifier(&self, edit: &Edit) -> bool {
        !edit.keeps_value && edit.words.len() == 1 && self.old[edit.words.start].class == Class::Identifier
    }

    /// Returns `None` if `text` holds no old value.
    pub(crate) fn apply(&self, text: &str, treatment: Treatment) -> Option<String> {
        if text == self.old_text && !self.edits.is_empty() {
            return Some(self.new_text.clone());
        }
        let found = words(text);
        let blanks = matches!(treatment, Treatment::Blank | Treatment::BlankIdentifiers);
        let only_identifiers = matches!(treatment, Treatment::RestateIdentifiers | Treatment::BlankIdentifiers);
        let mut changes: Vec<(Range<usize>, &str)> = Vec::new();
        for edit in self.edits.iter().filter(|edit| !only_identifiers || self.is_of_identifier(edit)) {
            let replacement = match &edit.replacement {
                Some(replacement) if edit.keeps_value || !blanks => replacement,
                _ => MARK,
            };
            for at in self.starts_of(edit, &found, blanks) {
                let span = found[at].span.start..found[at + edit.words.len() - 1].span.end;
                if !changes.iter().any(|(taken, _)| overlap(taken, &span)) {
                    changes.push((span, replacement));
                }
            }
        }
        changes.sort_by_key(|(span, _)| span.start);
        let mut corrected = text.to_owned();
        for (span, replacement) in changes.into_iter().rev() {
            corrected.replace_range(span, replacement);
        }
        (corrected != text).then_some(corrected)
    }

    /// Finds where the edit's words stand in `text` and mean what they meant in the memory.
    fn starts_of(&self, edit: &Edit, text: &[Word], blanks: bool) -> Vec<usize> {
        let value = &self.old[edit.words.clone()];
        let mut starts = occurrences(value, text);
        let fit = |statement: &[Word], there: usize, here: usize| {
            let after = common_words(statement[there + value.len()..].iter(), text[here + value.len()..].iter());
            after + common_words(statement[..there].iter().rev(), text[..here].iter().rev())
        };
        let own_fit = |here: usize| fit(&self.old, edit.words.start, here);
        if self.is_of_identifier(edit) && occurrences(value, &self.unaffected[0]).is_empty() {
            return starts;
        }
        for statement in &self.unaffected {
            for there in occurrences(value, statement) {
                starts.retain(|here| fit(statement, there, *here) <= own_fit(*here));
            }
        }
        if edit.keeps_value || !value.iter().any(Word::has_content) {
            starts.retain(|here| own_fit(*here) > 0);
        }
        let is_distinctive = value.iter().any(|word| word.class != Class::Number && word.has_content());
        if !(blanks && is_distinctive) {
            let best = starts.iter().map(|here| own_fit(*here)).max();
            starts.retain(|here| Some(own_fit(*here)) == best);
        }
        starts
    }
}

/// The words before and after a correction.
struct Difference<'t> {
    old: &'t [Word],
    new: &'t [Word],
    /// The words in `new` point into this text.
    after: &'t str,
    /// These include the words of the sentences that did not change.
    all_new: &'t [Word],
}

impl Difference<'_> {
    fn edits(&self) -> Vec<Edit> {
        let keys = |words: &[Word]| words.iter().map(|word| word.key.clone()).collect::<Vec<_>>();
        let mut edits = Vec::new();
        for operation in capture_diff_slices(Algorithm::Myers, &keys(self.old), &keys(self.new)) {
            let (tag, removed, added) = operation.as_tag_tuple();
            if tag != DiffTag::Equal {
                self.add_edits(removed, added, &mut edits);
            }
        }
        edits
    }

    fn add_edits(&self, removed: Range<usize>, added: Range<usize>, edits: &mut Vec<Edit>) {
        let is_short = removed.len() <= VALUE_WORDS && added.len() <= VALUE_WORDS;
        let takes_content = self.old[removed.clone()].iter().any(Word::has_content);
        if removed.is_empty() || (added.is_empty() && !takes_content) {
            // The word that follows shows where the change belongs.
            if is_short && removed.start > 0 && removed.end < self.old.len() && added.end < self.new.len() {
                let replacement = self.written(added.start..added.end + 1);
                edits.push(Edit { words: removed.start..removed.end + 1, replacement, keeps_value: true });
            }
            return;
        }

        let gone: Vec<usize> = removed.clone().filter(|at| self.is_gone(&self.old[*at])).collect();
        let values: Vec<usize> = gone.iter().copied().filter(|at| self.old[*at].class != Class::Plain).collect();
        let one_word = |at: usize| {
            let replacement = self.counterpart(at, &removed, &added);
            Edit { words: at..at + 1, replacement, keeps_value: false }
        };
        let is_one_value = values.len() == 1 && self.counterpart(values[0], &removed, &added).is_some();
        let has_identifier = values.iter().any(|at| self.old[*at].class == Class::Identifier);
        let is_only_moved = takes_content && gone.is_empty() && !is_short;
        if !(is_only_moved || (is_one_value && (has_identifier || !is_short))) {
            edits.push(Edit { words: removed.clone(), replacement: self.written(added.clone()), keeps_value: false });
        }
        // Another text may hold a part of what was taken away.
        if values.is_empty() && !is_short {
            edits.extend(gone.into_iter().filter(|at| self.old[*at].key.chars().count() > 1).map(one_word));
        } else {
            edits.extend(values.into_iter().map(one_word));
        }
    }

    fn is_gone(&self, word: &Word) -> bool {
        word.has_content() && self.all_new.iter().all(|kept| kept.key != word.key)
    }

    /// Returns the new value for the old one `at`, if as many of its class came as went.
    fn counterpart(&self, at: usize, removed: &Range<usize>, added: &Range<usize>) -> Option<String> {
        let class = self.old[at].class;
        let is_new = |word: &Word| word.has_content() && self.old.iter().all(|old| old.key != word.key);
        let among = |removed: Range<usize>, added: Range<usize>| {
            let went: Vec<_> =
                removed.filter(|at| self.old[*at].class == class && self.is_gone(&self.old[*at])).collect();
            let came: Vec<_> = added.filter(|at| self.new[*at].class == class && is_new(&self.new[*at])).collect();
            let is_clear = went.len() == came.len() && (class != Class::Plain || went.len() == 1);
            if !is_clear {
                return None;
            }
            let new_at = came.get(went.iter().position(|other| *other == at)?)?;
            self.written(*new_at..new_at + 1)
        };
        among(removed.clone(), added.clone()).or_else(|| among(0..self.old.len(), 0..self.new.len()))
    }

    fn written(&self, words: Range<usize>) -> Option<String> {
        let words = &self.new[words];
        Some(self.after[words.first()?.span.start..words.last()?.span.end].to_owned())
    }
}

/// Returns the sentences of `text` that `other` does not have.
fn only_in(text: &str, other: &str) -> String {
    let others: HashSet<_> = other.unicode_sentences().map(bare).collect();
    text.unicode_sentences().filter(|sentence| !others.contains(bare(sentence))).collect()
}

fn bare(sentence: &str) -> &str {
    sentence.trim().trim_end_matches('.')
}

fn occurrences(value: &[Word], text: &[Word]) -> Vec<usize> {
    let is_value = |words: &[Word]| words.iter().zip(value).all(|(word, other)| word.is(other));
    text.windows(value.len()).enumerate().filter(|(_, words)| is_value(words)).map(|(at, _)| at).collect()
}

fn common_words<'w>(one: impl Iterator<Item = &'w Word>, other: impl Iterator<Item = &'w Word>) -> usize {
    one.zip(other).take_while(|(one, other)| one.stem() == other.stem()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_changes_where_it_holds_the_old_value_and_nowhere_else() {
        for [old, new, copy, corrected] in [
            ["Phone is 555-0100", "Phone is 555-0199", "Ring +1 (555) 0100.", "Ring 555-0199."],
            ["Phone is 555-0100", "Phone is 555-0199", "Fax 555-0101, room 555", "Fax 555-0101, room 555"],
            ["My phone number is 555-0100", "Phone: 555-0199", "my number is 555 0100", "my number is 555-0199"],
            ["Mail is a@b.org", "Mail is c@b.org", "Write to A@b.org, not aa@b.org", "Write to c@b.org, not aa@b.org"],
            ["Has 2 kids", "Has 3 kids", "I have 2 kids and 2 dogs", "I have 3 kids and 2 dogs"],
            [
                "Lives in Porto",
                "Lives in New York",
                "I live in Porto, born in Porto",
                "I live in New York, born in Porto",
            ],
            ["Is allergic to nuts", "Is not allergic to nuts", "I am allergic to nuts", "I am not allergic to nuts"],
            ["Is not allergic to nuts", "Is allergic to nuts", "I am not allergic to nuts", "I am allergic to nuts"],
            ["I drink tea. I am 40.", "I am 40. I drink coffee.", "Drinks tea", "Drinks coffee"],
            ["My dog is called Rex", "I have no pets now", "Walks Rex daily", "Walks [corrected] daily"],
            ["住在北京", "住在上海", "我住在北京，有一只狗", "我住在上海，有一只狗"],
        ] {
            let result = Rewording::new(old, new).apply(copy, Treatment::Restate);
            assert_eq!(result.as_deref().unwrap_or(copy), corrected, "{old} -> {new}");
        }
    }

    #[test]
    fn the_same_value_stays_where_another_statement_has_it() {
        let mut rewording = Rewording::new("Lives in Porto", "Lives in Graz");
        rewording.spare("Brother lives in Porto");
        assert_eq!(
            rewording.apply("I live in Porto and my brother lives in Porto", Treatment::Restate).unwrap(),
            "I live in Graz and my brother lives in Porto"
        );
    }
}
