//! Finds the keys in a pasted request, and puts variables in their places.

use std::sync::LazyLock;

use regex::Regex;

use crate::placeholders::{pattern, variable_tag};

/// No variable can hold a shorter value, and none that short is a key.
const SHORTEST_KEY: usize = 4;
pub(super) const SHORTEST_UNNAMED_KEY: usize = 20;
/// The last segment of a webhook's address is its key, even if it is as short as this.
const SHORTEST_HOOK_KEY: usize = 6;
const NAME_CHARS: usize = 56;

/// Matches the whole name of a header, a parameter or a field that holds a credential.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(key|token|appid|sig|.*(authorization|cookie|secret|password|passwd|signature|hapikey|(api|access|app|application|auth|private|secret|subscription|session|bearer|bot|webhook|refresh|csrf|xsrf)[-_]?(key|token)))$",
    )
});
static SECRET_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(^|[-_])(key|token|auth|apikey)$"));
/// These look like keys, and are none.
static PLAIN_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)idempotency"));
/// Matches what a manual writes in place of a value: `$KEY`, `${KEY}`, `%KEY%`, `<KEY>`, `{KEY}`, `{{KEY}}` or `[KEY]`.
pub(super) static BLANK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\$(?:env:)?([A-Z_][A-Z0-9_]+)|\$?\{\{?\s*([A-Za-z_][\w.-]*)\s*\}?\}|<([A-Za-z_][\w .-]*)>|%([A-Z_][A-Z0-9_]{2,})%",
    )
});
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^((?i:(your|my|insert|replace)[-_ ].*)|\[.*\]|[A-Z_-]*(KEY|TOKEN|SECRET|PASSWORD)[A-Z_-]*|.*([xX*•]{6}|\.\.\.|…).*)$",
    )
});
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9_-]+"));
/// The id of a thing comes after the name of its kind. What comes after one of these segments is no such id.
static BEFORE_A_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(|v?\d{1,2}|api|.*(key|token|secret))$"));

/// A key that was found. The tool names the variable in its place.
#[derive(Clone)]
pub struct Key {
    pub variable: String,
    /// It is `None` if the command had only a stand-in, such as `$API_KEY`.
    pub value: Option<String>,
}

/// Says whether the key's variable may be used for it, at the host that comes second.
pub type IsFree<'a> = &'a dyn Fn(&Key, &str) -> bool;

pub(super) struct Keys<'a> {
    /// The variables' names start with this.
    pub(super) service: String,
    pub(super) host: &'a str,
    pub(super) is_free: IsFree<'a>,
    pub(super) found: Vec<Key>,
}

pub(super) fn is_a_secret_field(name: &str) -> bool {
    SECRET_NAME.is_match(name)
}

pub(super) fn is_a_secret_header(name: &str) -> bool {
    (SECRET_NAME.is_match(name) || SECRET_HEADER.is_match(name)) && !PLAIN_HEADER.is_match(name)
}

/// The name in a blank that [`BLANK`] has matched.
pub(super) fn name_in<'t>(blank: &regex::Captures<'t>) -> &'t str {
    blank.iter().skip(1).flatten().next().map_or("", |name| name.as_str())
}

/// Whether `text` is a long run of letters and digits, as keys and some ids are.
pub(super) fn looks_like_a_key(text: &str) -> bool {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    words.filter(|word| word.len() >= SHORTEST_UNNAMED_KEY).any(|word| word.contains(|c: char| c.is_ascii_digit()))
}

pub(super) fn is_a_stand_in(value: &str) -> bool {
    whole_blank(value).is_some() || STAND_IN.is_match(value)
}

fn whole_blank(value: &str) -> Option<regex::Captures<'_>> {
    BLANK.captures(value).filter(|blank| blank[0].len() == value.len())
}

/// Turns any words into a name of letters, digits and underscores.
pub(super) fn snake_case(words: &str) -> String {
    let parts: Vec<_> = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    parts.join("_").chars().take(NAME_CHARS).collect()
}

/// Whether `word` has the mix of characters that a random key has, and a name does not.
fn looks_random(word: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| word.as_bytes().iter().filter(|byte| kind(byte)).count();
    let digits = has(u8::is_ascii_digit);
    let lower = has(u8::is_ascii_lowercase);
    let upper = has(u8::is_ascii_uppercase);
    (digits > 0 && lower + upper > 0) || (lower > 0 && upper * 4 > word.len())
}

impl Keys<'_> {
    /// Returns the path of a request that has no other credential, with a variable in place of each key. Webhooks have
    /// theirs anywhere in it, and APIs such as Telegram's before any name of a thing.
    pub(super) fn replace_in_path(&mut self, path: &str) -> String {
        let is_a_hook = self.host.contains("hook") || path.to_lowercase().contains("hook");
        let mut segments: Vec<_> = path.split('/').map(String::from).collect();
        let last = segments.iter().rposition(|segment| !segment.is_empty());
        for (position, (before, segment)) in (1..).zip(path.split('/').zip(path.split('/').skip(1))) {
            if BLANK.is_match(segment) || !(is_a_hook || BEFORE_A_KEY.is_match(before)) {
                continue;
            }
            let shortest = if is_a_hook && Some(position) == last { SHORTEST_HOOK_KEY } else { SHORTEST_UNNAMED_KEY };
            let replace = |found: &regex::Captures<'_>| match &found[0] {
                word if word.len() >= shortest && (looks_random(word) || is_a_stand_in(word)) => {
                    self.replace("key", word)
                }
                word => word.into(),
            };
            segments[position] = WORD.replace_all(segment, replace).into();
        }
        segments.join("/")
    }

    /// Returns what to write in place of `value`. `place` says what it is, such as `token` or `X-Api-Key`.
    pub(super) fn replace(&mut self, place: &str, value: &str) -> String {
        if value.len() < SHORTEST_KEY {
            return value.into();
        }
        let known = (!is_a_stand_in(value)).then_some(value);
        let place = snake_case(place).to_uppercase();
        let place = place.strip_prefix("X_").unwrap_or(&place);
        let stem = match whole_blank(value).filter(|_| value.starts_with(['$', '%'])) {
            Some(blank) => snake_case(name_in(&blank)),
            None if place.starts_with(&self.service) => place.to_owned(),
            None => snake_case(&format!("{}_{place}", self.service)),
        };
        let mut key = Key { variable: stem.clone(), value: known.map(String::from) };
        for number in 2.. {
            match self.found.iter().find(|other| other.variable == key.variable) {
                Some(other) if other.value == key.value => break,
                None if (self.is_free)(&key, self.host) => {
                    self.found.push(key.clone());
                    break;
                }
                _ => key.variable = format!("{stem}_{number}"),
            }
        }
        variable_tag(&key.variable)
    }
}
