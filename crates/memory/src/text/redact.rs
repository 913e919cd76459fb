//! Takes credentials out of text before any of it is stored or sent to a model.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use synapse_base::json::Object;

const MARK: &str = "[redacted]";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are tested")
}

/// These keys are known by their form. `(?-u:\b)` also ends a word at a Chinese or Japanese character.
static KEYS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----(?s:.)*?(?:-----END\ [A-Z\ ]*PRIVATE\ KEY-----|\z)
        | (?-u:\b)(?:
            (?:sk-|[sr]k_(?:live|test)_|synap_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|gsk_|whsec_|AIza)
              [A-Za-z0-9_-]{16,}
            | (?:AKIA|ASIA)[A-Z0-9]{16}
            | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*
        )",
    )
});

/// A password is whatever follows, unless that is a word that people say about passwords.
static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xi)
        (?:password|passwd|passphrase|passcode|(?-u:\b)pwd?(?-u:\b)|contraseña|passwort|kennwort|密码|パスワード)["']?
        (?:
            (?:\ (?:for|of|on|at|to|für|de|para)(?:\ [^\s.?!,]+){1,3}?)?
              \ +(?:is|was|es|ist|lautet)(?:\ now)?:?\ +(?<one>[!-~]{3,})
            | \ +(?:to|a|auf)\ +(?<changed>[!-~]*[0-9!@\#$%&*][!-~]*)
            | \ *[=是は]\ *(?<set>[!-~]{3,})
            | \ *[:：]\ *(?<line>[!-~]+(?:\ [a-z]+){3,5}(?m:$)|[!-~]{3,})
        )"#,
    )
});
const SAID_OF_PASSWORDS: &str = "\
    not too very still the wrong weak strong incorrect invalid expired expiring reset changed correct \
    required lost stolen saved being working locked missing safe secure fine long short muy incorrecta \
    nicht falsch abgelaufen";

/// These other secrets are known by the words before them.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xi)
        (?:api[\ _-]?key|secret(?:[\ _-]?key)?|access[\ _-]?key|token)["']?
          (?:\ *[:=：是は]\ *|\ +(?:is|was|es|ist):?\ +)(?<key>[!-~]{6,})
        | bearer\ +(?<bearer>[!-~]{12,})
        | (?-u:\b)(?:pin(?:\ code)?|cvv2?|cvc|security\ code)
          (?:\ +(?:is|was|es|ist))?[\ :=]+(?<digits>[0-9]{3,8})(?-u:\b)"#,
    )
});

/// Returns the match, with its one captured part replaced if that is a secret.
fn without_secret(found: &Captures<'_>, is_harmless: fn(&str) -> bool) -> String {
    let whole = found.get_match();
    let part = found.iter().skip(1).flatten().next().expect("each alternative captures");
    let secret = part.as_str().trim_end_matches(['.', ',', '?', ';', ')']);
    if secret.starts_with(MARK) || is_harmless(secret) {
        return whole.as_str().into();
    }
    let start = part.start() - whole.start();
    [&whole.as_str()[..start], MARK, &whole.as_str()[start + secret.len()..]].concat()
}

static IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(://[^/\s:@]*:)[^/\s@]+@"));

static DIGITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]{3,}(?:[ -][0-9]{3,})*"));

pub(crate) fn redact(text: &str) -> String {
    let text = KEYS.replace_all(text, MARK);
    let text = IN_URL.replace_all(&text, format!("${{1}}{MARK}@"));
    let is_a_remark =
        |word: &str| SAID_OF_PASSWORDS.split(' ').any(|remark| remark.eq_ignore_ascii_case(word.trim_end_matches('!')));
    let text = PASSWORD.replace_all(&text, |found: &Captures<'_>| without_secret(found, is_a_remark));
    // "The secret is patience" names none.
    let is_a_word = |word: &str| word.len() < 20 && word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let text = LABELLED.replace_all(&text, |found: &Captures<'_>| without_secret(found, is_a_word));
    DIGITS.replace_all(&text, |found: &Captures<'_>| without_cards(&found[0])).into_owned()
}

/// In JSON, a member's name may be all that shows its value to be a secret.
pub(crate) fn redact_members(members: &mut Object) {
    fn redact_value(value: &mut Value) {
        match value {
            Value::String(text) => *text = redact(text),
            Value::Array(items) => items.iter_mut().for_each(redact_value),
            Value::Object(members) => redact_members(members),
            _ => {}
        }
    }
    for (name, value) in members {
        let name = name.to_lowercase().replace(['_', '-', ' '], "");
        let secret_names = ["password", "passwd", "secret", "apikey", "token", "authorization", "cvv"];
        if secret_names.iter().any(|end| name.ends_with(end)) {
            *value = MARK.into();
        } else {
            redact_value(value);
        }
    }
}

/// A card's number may have other groups of digits next to it, such as its security code.
fn without_cards(groups: &str) -> String {
    let starts = std::iter::once(0).chain(groups.match_indices([' ', '-']).map(|(at, _)| at + 1));
    let holds_a_card = starts.take(64).any(|start| {
        let rest = &groups[start..groups.len().min(start + 24)];
        let is_last_part = start + rest.len() == groups.len();
        rest.match_indices([' ', '-']).any(|(end, _)| is_card(&rest[..end])) || (is_last_part && is_card(rest))
    });
    if holds_a_card { MARK.into() } else { groups.into() }
}

fn is_card(number: &str) -> bool {
    let digits: Vec<_> = number.chars().filter_map(|c| c.to_digit(10)).collect();
    let luhn = |(at, digit): (usize, &u32)| if at % 2 == 1 { digit * 2 / 10 + digit * 2 % 10 } else { *digit };
    let has_its_issuers_length =
        matches!((digits.first(), digits.len()), (Some(3), 14..=16) | (Some(2 | 4..=6), 16) | (Some(4 | 6), 19));
    has_its_issuers_length && digits.iter().rev().enumerate().map(luhn).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_the_rest_stays() {
        let key = format!("sk-{}", "a1B2".repeat(6));
        for (text, kept) in [
            (format!("Use {key}, please"), "Use [redacted], please"),
            (format!("密钥是{key}。"), "密钥是[redacted]。"),
            ("Card 4111 1111 1111 1111 123, expires 12/29".into(), "Card [redacted], expires 12/29"),
            ("Amex 3782-822463-10005.".into(), "Amex [redacted]."),
            ("My password is Tr0ub4dor&3. Bye".into(), "My password is [redacted]. Bye"),
            ("password: correct horse battery staple".into(), "password: [redacted]"),
            ("my password is sunshine, pw: Zx81!aa".into(), "my password is [redacted], pw: [redacted]"),
            ("My password for the portal is Tr0ub4dor".into(), "My password for the portal is [redacted]"),
            ("I changed my password to Blue!42x today".into(), "I changed my password to [redacted] today"),
            ("CVV 737, token=a1b2c3d4".into(), "CVV [redacted], token=[redacted]"),
            ("Mi contraseña es Luna2024".into(), "Mi contraseña es [redacted]"),
            ("postgres://app:s3cret@db/x".into(), "postgres://app:[redacted]@db/x"),
            ("a -----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- b".into(), "a [redacted] b"),
        ] {
            assert_eq!(redact(&text), kept);
        }
        for text in [
            "Order 4111111111111112",
            "Call +49 171 555 0100",
            "The secret is patience.",
            "My password is weak",
            "I need a password to log in",
            "My password is not working",
            "ISBN 9783161484100",
            "task-management-software-review",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
