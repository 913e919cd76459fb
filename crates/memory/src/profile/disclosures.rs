//! What one memory says of its speaker's traits. In doubt it says nothing, since a profile must hold no guess.

use std::ops::Range;

use super::traits::{Mention, Point, Trait, mentions};
use crate::text::overlap;
use crate::text::phrases::{Cue, Wording};
use crate::text::sentences::Sentence;
use crate::text::words::{Class, Word, content_stems, content_words, words};
use crate::{Kind, Record, Voice};

#[derive(Default)]
pub(crate) struct Disclosures {
    /// These are in the order in which they were made.
    pub(super) all: Vec<Disclosure>,
    /// It gives these traits to someone else.
    pub(super) of_others: Vec<Trait>,
    /// A fact gives the name of whom it is about, as "Tom is vegan" does. This is that name's key.
    pub(super) subject: Option<String>,
    /// It takes back the message before it.
    pub(super) unsays: bool,
}

pub(super) enum Disclosure {
    Claim(Claim),
    /// An empty key takes back all of the trait.
    Retraction(Trait, String),
}

pub(super) struct Claim {
    pub(super) text: String,
    /// Their spans are in `text`.
    pub(super) points: Vec<Point>,
}

impl Claim {
    pub(super) fn is_of(&self, of: Trait) -> bool {
        self.points.iter().any(|point| point.of == of)
    }
}

impl Disclosures {
    /// Returns `None` for the many memories that have nothing to do with a profile.
    pub(crate) fn read(record: &Record, sentences: &[Sentence<'_>]) -> Option<Box<Self>> {
        if record.voice != Voice::Person || record.kind == Kind::TemporalEvent {
            return None;
        }
        let mut disclosures = Self::default();
        for (number, sentence) in sentences.iter().enumerate() {
            let Some(statement) = &sentence.statement else { continue };
            if record.source_id.is_some() {
                disclosures.read_fact(statement);
            } else if may_bear_on_a_trait(statement) {
                disclosures.read_statement(&record.content, sentence, statement);
            }
            if let Some(unsaying) = statement.find(Cue::Unsays) {
                disclosures.unsays |= number == 0 && disclosures.all.is_empty();
                // In "scratch that, I'm vegan" the claim is what stands.
                if statement.find(Cue::Claim).is_none_or(|claim| claim.start < unsaying.start) {
                    disclosures.all.retain(|disclosure| matches!(disclosure, Disclosure::Retraction(..)));
                }
            }
        }
        let is_empty = disclosures.all.is_empty() && disclosures.of_others.is_empty() && !disclosures.unsays;
        if is_empty { None } else { Some(disclosures.into()) }
    }

    pub(crate) fn has_a_named_subject(&self) -> bool {
        self.subject.is_some()
    }

    pub(crate) fn has_a_claim(&self) -> bool {
        self.claims().next().is_some()
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.all.iter().filter_map(|it| if let Disclosure::Claim(claim) = it { Some(claim) } else { None })
    }

    fn read_statement(&mut self, message: &str, sentence: &Sentence<'_>, statement: &Wording<'_>) {
        if is_quoted_or_made_up(message, sentence) || statement.has(Cue::Temporary) {
            return;
        }
        let clauses = clauses(statement);
        for (number, span) in clauses.iter().enumerate() {
            let clause = statement.part(span.clone());
            let all = mentions(&clause, &Trait::IN_ANY_WORDS);
            let said =
                [Cue::Claim, Cue::Ended, Cue::LeftEmployer, Cue::LeftJob].into_iter().find_map(|cue| clause.find(cue));
            let said = said.unwrap_or(0..clause.written.len());
            let together = clause.find(Cue::Together);
            let is_beside_the_speaker = |other: &Range<usize>| together.as_ref().is_some_and(|it| overlap(it, other));
            let other = clause.find_all(Cue::OtherPerson).into_iter().find(|other| !is_beside_the_speaker(other));
            let changes = changes(&clause);
            let said = changes.first().map_or(said, |change| change.span.clone());
            if other.is_some_and(|other| other.start < said.end) {
                self.of_others.extend(all.iter().map(|mention| mention.of));
                continue;
            }
            // A doubt comes before what it covers, or trails it in a word or two: "I'm allergic, I think".
            let trailing = clauses.get(number + 1).filter(|next| words(&statement.written[(*next).clone()]).len() <= 2);
            let is_a_guess = has_a_doubt(&statement.part(0..trailing.unwrap_or(span).end));
            if is_a_guess || is_in_quotes(message, sentence.span.start + span.start + said.start) {
                continue;
            }
            // "I quit my job today" and "I moved to Graz today" hold for longer than today.
            self.take_back_job(&clause);
            if clause.has(Cue::Passing) && changes.is_empty() {
                continue;
            }
            let is_about_the_speaker = is_about_the_speaker(&clause, &all);
            if is_about_the_speaker && (clause.has(Cue::Claim) || clause.has(Cue::Misspoke)) {
                self.take_back_objects(&set_aside(&clause));
            }
            let standing = if is_about_the_speaker { self.take_back(&clause, all) } else { all };
            if is_plainly_claimed(&clause) {
                self.claim(&clause, &standing);
            } else {
                self.claim(&clause, &changes);
            }
        }
    }

    /// A fact need not name whom it is about, and a model has already judged it worth keeping.
    fn read_fact(&mut self, fact: &Wording<'_>) {
        let mut all = mentions(fact, &Trait::IN_ANY_WORDS);
        if [Cue::Guess, Cue::Fiction, Cue::Passing, Cue::Temporary].into_iter().any(|cue| fact.has(cue)) {
            return;
        }
        let is_where_they_live =
            |other: &Range<usize>| fact.find(Cue::Home).is_some_and(|home| home.end <= other.start);
        if fact.find(Cue::OtherPerson).is_some_and(|other| !is_where_they_live(&other)) {
            return;
        }
        self.subject = named_subject(fact);
        self.take_back_job(fact);
        let known_before = self.all.len();
        all = self.take_back(fact, all);
        if fact.has(Cue::Errand) || self.all.len() > known_before {
            return;
        }
        all.retain(|mention| is_said_of_the_person(mention, fact));
        if all.is_empty() {
            all = mentions(fact, &Trait::ONLY_IN_FACTS);
            all.retain(|mention| mention.of == Trait::Rule || !fact.has(Cue::Negation));
            all.truncate(1);
        }
        self.claim(fact, &all);
    }

    /// Notes what `clause` takes back, and returns the other mentions.
    fn take_back(&mut self, clause: &Wording<'_>, mut all: Vec<Mention>) -> Vec<Mention> {
        for (cue, of) in [(Cue::EatsMeat, Trait::Diet), (Cue::Walks, Trait::Mobility)] {
            if clause.has(cue) && !clause.has(Cue::Negation) {
                self.retract(&[of], "");
            }
        }
        if clause.has(Cue::Resumed) && !clause.has(Cue::Negation) {
            self.take_back_objects(&content_words(clause, &[Cue::Filler]));
        }
        let endings = clause.find_all(Cue::Ended);
        let is_ended = |mention: &Mention| endings.iter().any(|ending| overlap(ending, &mention.span));
        for mention in all.iter().filter(|mention| is_ended(mention)) {
            // The words of "the allergy is gone" are no allergens.
            let is_of_the_ending = |point: &Point| {
                point.span.start >= mention.span.end && endings.iter().any(|ending| ending.end == point.span.end)
            };
            let points: Vec<_> = mention.points(clause, &all).into_iter().filter(|it| !is_of_the_ending(it)).collect();
            if points.is_empty() {
                self.retract(&[mention.of], "");
            }
            for point in &points {
                self.retract(&[mention.of], &point.compound_key(clause.written, &points));
            }
        }
        all.retain(|mention| !is_ended(mention));
        all
    }

    /// "I left Initech" ends only a job at Initech, so "I left Berlin" and "I quit smoking" end none.
    fn take_back_job(&mut self, clause: &Wording<'_>) {
        let work = [Trait::Employer, Trait::Occupation];
        if let Some(phrase) = clause.find(Cue::LeftEmployer) {
            for stem in content_stems(&clause.written[phrase]) {
                self.retract(&work, &stem);
            }
        }
        if clause.has(Cue::LeftJob) {
            self.retract(&work, "");
        }
    }

    /// The person is not allergic to these things, and does not do without them.
    fn take_back_objects(&mut self, objects: &[Word]) {
        for word in objects {
            self.retract(&[Trait::Allergy, Trait::Abstinence], word.stem());
        }
    }

    fn retract(&mut self, traits: &[Trait], key: &str) {
        self.all.extend(traits.iter().map(|of| Disclosure::Retraction(*of, key.into())));
    }

    fn claim(&mut self, clause: &Wording<'_>, all: &[Mention]) {
        let points: Vec<_> = all.iter().flat_map(|mention| mention.points(clause, all)).collect();
        if !points.is_empty() {
            self.all.push(Disclosure::Claim(Claim { text: clause.written.into(), points }));
        }
    }
}

fn may_bear_on_a_trait(statement: &Wording<'_>) -> bool {
    let endings = [Cue::EatsMeat, Cue::Walks, Cue::Resumed, Cue::Misspoke, Cue::LeftEmployer, Cue::LeftJob];
    let others = endings.into_iter().chain([Cue::OwnHome, Cue::OwnEmployer]);
    Trait::IN_ANY_WORDS.into_iter().chain(others).any(|cue| statement.has(cue))
}

/// Finds where the speaker names their home or employer. "I work at night" names none, and a year makes it history.
fn changes(clause: &Wording<'_>) -> Vec<Mention> {
    let words = words(clause.written);
    if clause.has(Cue::Negation) || words.iter().any(|word| word.class == Class::Number && word.key.len() == 4) {
        return Vec::new();
    }
    let has_a_name = |phrase: &Range<usize>| {
        words.iter().any(|word| word.class == Class::Name && (phrase.start..=phrase.end + 1).contains(&word.span.start))
    };
    let find = |(of, cue)| Some(Mention { of, span: clause.find(cue).filter(has_a_name)? });
    Trait::CHANGED_IN_ANY_WORDS.into_iter().filter_map(find).collect()
}

/// Returns "tom" of "Tom is vegan" and of "Tom's allergy is severe", but nothing of "Name is Ana".
fn named_subject(fact: &Wording<'_>) -> Option<String> {
    let verb = fact.find(Cue::Verb)?;
    let mut subject = content_words(fact, &[Cue::Filler]);
    subject.retain(|word| word.span.end <= verb.start);
    if let Some(owner) = subject.iter().position(|word| fact.written[word.span.end..].starts_with(['\'', '’'])) {
        subject.truncate(owner + 1);
    }
    let traits = mentions(fact, &[&Trait::IN_ANY_WORDS[..], &Trait::ONLY_IN_FACTS].concat());
    let is_a_name = |word: &Word| {
        fact.written[word.span.clone()].starts_with(char::is_uppercase)
            && !traits.iter().any(|mention| mention.span.start == word.span.start)
    };
    subject.first().filter(|_| subject.iter().all(is_a_name)).map(|name| name.key.clone())
}

fn has_a_doubt(text: &Wording<'_>) -> bool {
    let diagnoses = text.find_all(Cue::Diagnosis);
    text.find_all(Cue::Guess).iter().any(|doubt| !diagnoses.iter().any(|diagnosis| overlap(diagnosis, doubt)))
}

/// Returns "peanuts" of "I'm allergic to cashews, not peanuts".
fn set_aside(clause: &Wording<'_>) -> Vec<Word> {
    let follows_a_comma = |negation: &Range<usize>| clause.written[..negation.start].trim_end().ends_with(',');
    let Some(negation) = clause.find_all(Cue::Negation).into_iter().find(follows_a_comma) else { return Vec::new() };
    let rest = clause.part(negation.end..clause.written.len());
    // "I don't eat meat, not even fish" goes on with what it began.
    let is_a_list = clause.find(Cue::Negation) != Some(negation);
    if is_a_list || words(rest.written).len() > 3 { Vec::new() } else { content_words(&rest, &[Cue::Filler]) }
}

/// Returns each clause without the comma or the conjunction that leads to it.
fn clauses(statement: &Wording<'_>) -> Vec<Range<usize>> {
    let conjunctions = statement.find_all(Cue::Conjunction);
    let together = statement.find_all(Cue::Together);
    let is_inside = |boundary: &Range<usize>, it: &Range<usize>| it.start < boundary.start && boundary.start < it.end;
    let mut clauses = Vec::new();
    let mut start = 0;
    for boundary in statement.find_all(Cue::Clause) {
        if boundary.start < start || together.iter().any(|it| is_inside(&boundary, it)) {
            continue;
        }
        clauses.push(start..boundary.start);
        let joints = conjunctions.iter().filter(|conjunction| overlap(conjunction, &boundary));
        start = joints.map(|joint| joint.end).max().unwrap_or(boundary.end);
    }
    clauses.push(start..statement.written.len());
    let trimmed = |clause: Range<usize>| {
        let text = statement.written[clause.clone()].trim_start_matches([' ', ',']);
        let start = clause.end - text.len();
        start..start + text.trim_end_matches([' ', ',']).len()
    };
    clauses.into_iter().map(trimmed).filter(|clause| !clause.is_empty()).collect()
}

/// Whether the sentence is part of a role play, a text to translate, or something pasted after "My client wrote:".
fn is_quoted_or_made_up(message: &str, sentence: &Sentence<'_>) -> bool {
    let introduces_a_quote = |line: &str| {
        let wording = Wording::new(line);
        line.trim_end().ends_with(':') && (wording.has(Cue::OtherPerson) || wording.has(Cue::Guess))
    };
    Wording::new(&message[..sentence.span.end]).has(Cue::Fiction)
        || message[..sentence.span.start].lines().any(introduces_a_quote)
}

fn is_in_quotes(message: &str, at: usize) -> bool {
    message[..at].matches(['"', '“', '”', '„', '«', '»', '「', '」']).count() % 2 == 1
}

/// "The cake is not vegan" and "my landlord is not vegan" say nothing of the speaker, but "not vegan any more" does.
fn is_about_the_speaker(clause: &Wording<'_>, all: &[Mention]) -> bool {
    let ending = [Cue::Ended, Cue::EatsMeat, Cue::Walks, Cue::Resumed].into_iter().find_map(|cue| clause.find(cue));
    let Some(ending) = ending else { return true };
    let subject = clause.part(0..ending.start);
    let Some(pronoun) = subject.find_all(Cue::FirstPerson).pop() else {
        return clause.has(Cue::FirstPerson) || words(subject.written).is_empty();
    };
    let is_a_possessive = subject.find_all(Cue::Possessive).contains(&pronoun);
    let owns_the_trait = all.iter().any(|mention| mention.span.start <= ending.start);
    !is_a_possessive || owns_the_trait || clause.has(Cue::Diagnosis)
}

fn is_plainly_claimed(clause: &Wording<'_>) -> bool {
    let Some(claim) = clause.find(Cue::Claim) else { return false };
    let is_right_before = |word: &Range<usize>| clause.written.get(word.end..claim.start).is_some_and(|gap| gap == " ");
    !clause.find_all(Cue::Negation).iter().any(is_right_before)
}

/// This rules out "Likes vegan burgers" and "Speaks at conferences".
fn is_said_of_the_person(mention: &Mention, fact: &Wording<'_>) -> bool {
    match mention.of {
        Trait::Diet | Trait::Condition => content_words(fact, &[Cue::Filler])
            .iter()
            .all(|word| fact.written.get(mention.span.end..word.span.start) != Some(" ")),
        Trait::Language => fact.has(Cue::Tongue),
        Trait::Name => content_words(fact, &[Cue::Filler]).iter().all(|word| word.span.end > mention.span.start),
        _ => true,
    }
}
