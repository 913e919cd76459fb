//! The few things that always hold of a person, such as an allergy, a wheelchair or a language.
//!
//! A profile is not stored. It is read off the person's memories, so it follows every correction and erasure, and covers
//! what was stored before there were profiles.

mod disclosures;
#[cfg(test)]
mod tests;
mod traits;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::civil::Date;
use synapse_base::words::shorten;
use synapse_search::terms::fold;

pub(crate) use self::disclosures::Disclosures;
use self::disclosures::{Claim, Disclosure};
use self::traits::{Point, Trait};
use crate::recall::entry::Entry;
use crate::text::one_line;
use crate::text::phrases::{Cue, Wording};
use crate::text::words::{content_stems, stems};
use crate::{Kind, MemoryId, Record, Voice};

const MOST_ITEMS: usize = 10;
const ITEM_CHARS: usize = 200;
/// This stands for the part of a claim that was taken back.
const GAP: &str = "…";

#[derive(Debug, Clone, PartialEq)]
pub struct ProfileItem {
    /// These are the person's own words, or a fact.
    pub text: String,
    pub day: Date,
    /// It comes from this memory. Correcting or erasing that changes it.
    pub memory_id: MemoryId,
}

/// What a person has said since the memory at hand.
#[derive(Default)]
struct Later {
    claimed: HashSet<(Trait, String)>,
    retracted: HashSet<(Trait, String)>,
}

/// `entries` are those of one user's scope, sorted by id.
pub(crate) fn of_user(user_id: &str, entries: &[Arc<Entry>]) -> Vec<ProfileItem> {
    // A transcript may have several people in it.
    let is_own = |entry: &&Entry| {
        let record = &entry.record;
        record.is_by_the_user() || (record.voice == Voice::Person && record.speaker.eq_ignore_ascii_case(user_id))
    };
    let mut own: Vec<&Entry> = entries.iter().map(Arc::as_ref).filter(is_own).collect();
    own.sort_by_key(|entry| entry.record.said_at);
    let names = names_of(user_id, &own);
    own.retain(|entry| {
        entry.disclosures.as_ref().and_then(|it| it.subject.as_ref()).is_none_or(|it| names.contains(it))
    });
    let context = Context::new(&own);

    let mut later = Later::default();
    let mut found: Vec<(usize, Trait, ProfileItem)> = Vec::new();
    let mut counts: HashMap<Trait, usize> = HashMap::new();
    for entry in own.iter().rev() {
        for disclosure in entry.disclosures.iter().flat_map(|disclosures| disclosures.all.iter().rev()) {
            let claim = match disclosure {
                Disclosure::Claim(claim) if context.upholds(&entry.record, claim) => claim,
                Disclosure::Claim(_) => continue,
                Disclosure::Retraction(of, key) => {
                    later.retracted.insert((*of, key.clone()));
                    continue;
                }
            };
            if let Some((of, text)) = later.what_stands_of(claim) {
                let count = counts.entry(of).or_default();
                let item = ProfileItem { text, day: entry.record.day.0, memory_id: entry.record.id.clone() };
                found.push((*count, of, item));
                *count += 1;
            }
        }
    }
    // Each trait gets a line before any gets a second, and rules get what room is left.
    found.sort_by_key(|(number, of, _)| (*of == Trait::Rule, *number, *of));
    found.truncate(MOST_ITEMS);
    found.sort_by_key(|(number, of, _)| (*of, *number));
    found.into_iter().map(|(.., item)| item).collect()
}

/// Returns the keys of the words by which a fact may name the user.
fn names_of(user_id: &str, own: &[&Entry]) -> HashSet<String> {
    let disclosures =
        own.iter().filter_map(|entry| entry.disclosures.as_deref()).filter(|disclosures| disclosures.subject.is_none());
    let namings =
        disclosures.flat_map(Disclosures::claims).filter(|claim| claim.is_of(Trait::Name)).map(|claim| &*claim.text);
    let words = namings.chain([user_id]).flat_map(|text| text.split(|c: char| !c.is_alphabetic()));
    words.map(fold).collect()
}

impl Later {
    /// Returns the claim's text and foremost trait, unless all of it was taken back or said again. It notes the claim.
    fn what_stands_of(&mut self, claim: &Claim) -> Option<(Trait, String)> {
        let is_retracted = |point: &&Point| {
            let keys = [point.key.clone(), point.compound_key(&claim.text, &claim.points)];
            keys.into_iter().any(|key| self.retracted.contains(&(point.of, key)))
        };
        let named: Vec<_> = claim.points.iter().filter(is_retracted).collect();
        // One item of a list goes alone. Any other word takes its trait along, as "nuts" does "since childhood".
        let is_gone = |point: &&Point| {
            self.retracted.contains(&(point.of, String::new()))
                || named.iter().any(|it| it.of == point.of && (it.key == point.key || !is_in_a_list(claim, it)))
        };
        let (gone, standing): (Vec<_>, Vec<_>) = claim.points.iter().partition(is_gone);
        let mut is_new = false;
        for point in &standing {
            is_new |= self.claimed.insert((point.of, point.key.clone()));
            if point.of.is_single() {
                self.retracted.insert((point.of, String::new()));
            }
        }
        let foremost = standing.iter().map(|point| point.of).min().filter(|_| is_new)?;
        let mut text = String::new();
        for (at, c) in claim.text.char_indices() {
            match gone.iter().find(|point| point.span.contains(&at)) {
                Some(point) if point.span.start == at => text += GAP,
                Some(_) => {}
                None => text.push(c),
            }
        }
        Some((foremost, shorten(&one_line(&text), ITEM_CHARS)))
    }
}

fn is_in_a_list(claim: &Claim, point: &Point) -> bool {
    let is_blank = |from: usize, to: usize| claim.text.get(from..to).is_some_and(|gap| gap.trim().is_empty());
    let conjunctions = Wording::new(&claim.text).find_all(Cue::Conjunction);
    conjunctions.iter().any(|it| is_blank(it.end, point.span.start) || is_blank(point.span.end, it.start))
}

/// What a person's other memories say against a claim.
#[derive(Default)]
struct Context<'e> {
    by_id: HashMap<&'e MemoryId, &'e Disclosures>,
    /// The next message took these back.
    unsaid: HashSet<&'e MemoryId>,
    facts: Vec<&'e Record>,
    traits_in_facts: HashSet<Trait>,
}

impl<'e> Context<'e> {
    /// `own` is in the order in which it was said.
    fn new(own: &[&'e Entry]) -> Self {
        let mut context = Self::default();
        let mut previous: Option<&Entry> = None;
        for &entry in own {
            let record = &entry.record;
            if let Some(disclosures) = &entry.disclosures {
                context.by_id.insert(&record.id, disclosures);
                // After a request, "scratch that" is about the request.
                if let Some(previous) =
                    previous.filter(|it| disclosures.unsays && !it.manner.asks && it.record.day == record.day)
                {
                    context.unsaid.insert(&previous.record.id);
                }
            }
            if record.source_id.is_some() {
                context.facts.push(record);
                let claims = entry.disclosures.iter().flat_map(|disclosures| disclosures.claims());
                context.traits_in_facts.extend(claims.flat_map(|claim| &claim.points).map(|point| point.of));
            }
            if record.kind == Kind::Episode {
                previous = Some(entry);
            }
        }
        context
    }

    fn upholds(&self, record: &Record, claim: &Claim) -> bool {
        if self.unsaid.contains(record.source_id.as_ref().unwrap_or(&record.id)) {
            return false;
        }
        match &record.source_id {
            Some(source_id) => record.superseded_on.is_none() && !self.is_someone_elses(source_id, claim),
            // "I moved to Graz" is held in place of an old home. With none, it may as well be "I moved to Linux".
            None if Trait::ONLY_IN_FACTS.iter().any(|of| claim.is_of(*of) && !self.traits_in_facts.contains(of)) => {
                false
            }
            None => record.superseded_on.is_none() || self.is_beside_what_changed(record, claim),
        }
    }

    /// The fact "Tom is allergic to cats" does not say who Tom is, but its episode does.
    fn is_someone_elses(&self, source_id: &MemoryId, claim: &Claim) -> bool {
        let Some(source) = self.by_id.get(source_id) else { return false };
        let is_claimed = |of: Trait| source.claims().any(|claim| claim.is_of(of));
        claim.points.iter().any(|point| source.of_others.contains(&point.of) && !is_claimed(point.of))
    }

    /// An episode becomes history with any one of its facts. A move does not end the allergy that was told with it.
    fn is_beside_what_changed(&self, episode: &Record, claim: &Claim) -> bool {
        let claimed = content_stems(&claim.text);
        let said = content_stems(&episode.content);
        let drawn_from_it = |fact: &&Record| fact.source_id.as_ref() == Some(&episode.id) && !fact.is_a_current_fact();
        let mut changed: Vec<_> = self.facts.iter().copied().filter(drawn_from_it).collect();
        // A fact that was said again names only its newest episode.
        if changed.is_empty() {
            changed = self.facts.iter().copied().filter(|fact| !stems(&fact.content).is_disjoint(&said)).collect();
        }
        let is_about_the_rest = |fact: &&Record| {
            let stems = stems(&fact.content);
            stems.is_disjoint(&claimed) && !stems.is_disjoint(&said)
        };
        !changed.is_empty() && changed.iter().all(is_about_the_rest)
    }
}
