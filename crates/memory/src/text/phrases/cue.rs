//! The kinds of phrase that memory looks for. Each is a heading in every language's file.

use strum::{EnumCount, EnumIter, IntoStaticStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, EnumCount, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Cue {
    // These tell questions from statements, and one kind of statement from another.
    /// The sentence is a question or a request from its first word on.
    QuestionStart,
    /// A question or a request begins here, with or without a question mark.
    Question,
    /// If the sentence has a question mark, the question begins here.
    QuestionClause,
    FirstPerson,
    /// "My" and "our"
    Possessive,
    /// Someone likes, avoids or always does something.
    Taste,
    /// It says when something was or will be.
    Time,

    // These tell what a query is after.
    /// This pronoun is written into queries for a name, and never looked for. A second line stands for "Ana's".
    I,
    AsksWhen,
    AsksWho,
    AsksAdvice,
    /// "What did I ask?" is after a question.
    AboutAsking,
    AboutSaying,
    AboutPast,
    /// "What do you know about me?"
    AboutPerson,
    /// These words say that the query is put to a memory, and nothing of its topic.
    AboutMemory,

    // These name days. The first five are lists, in which a line's position is its value.
    /// The lines go from one to ten.
    Numbers,
    /// The lines are day, week, weekend, month and year.
    Units,
    /// The first line is Monday.
    Weekdays,
    Months,
    /// The first line is today.
    DaysBack,
    /// "Two days ago"
    Ago,
    /// "In the last two days"
    Within,
    Last,
    This,
    /// A month by its name, with its day or its year if they are given.
    Date,

    // These tell what holds of a person. A profile lists its traits in this order, the most harmful to forget first.
    /// A new clause begins here.
    Clause,
    /// The speaker plainly says that one of the next seven holds of them.
    Claim,
    Allergy,
    Mobility,
    Condition,
    Diet,
    Abstinence,
    Language,
    Name,
    /// This is the name of a language.
    Tongue,
    /// This and the next two are looked for only in facts.
    Home,
    Employer,
    Occupation,
    /// The speaker says where they live now. The place is a name in the phrase or right after it.
    OwnHome,
    /// The speaker says where they work now, in the same way.
    OwnEmployer,
    /// The person no longer works for an employer. The phrase includes the start of its name.
    LeftEmployer,
    /// The person no longer has their job, whichever it was.
    LeftJob,
    /// A fact goes on with this verb after its subject.
    Verb,
    /// What is said holds of the speaker and of someone else: "my wife and I".
    Together,
    /// A person has one of these at a time, such as a phone number.
    Attribute,
    /// A fact says what someone always or never does.
    Rule,
    OtherPerson,
    /// What follows is not known to be true, or is someone else's words.
    Guess,
    /// What a doctor says is no guess.
    Diagnosis,
    /// Nothing in the message need be true of its writer.
    Fiction,
    /// The clause holds only for the moment.
    Passing,
    /// The whole sentence holds only for a time.
    Temporary,
    /// What was said just before is taken back.
    Unsays,
    /// "I meant cashews, not peanuts."
    Misspoke,
    /// The trait that this phrase names does not hold, or no longer does.
    Ended,
    /// Someone eats or drinks something again.
    Resumed,
    /// This ends any diet.
    EatsMeat,
    /// This ends the need of a wheelchair.
    Walks,
    Negation,
    /// A fact says that it replaces an earlier one.
    Changed,
    /// A fact tells what the person wanted, and not what they are.
    Errand,
    /// This word joins the items of a list.
    Conjunction,
    /// These words add nothing to what is claimed.
    Filler,
}
