//! Takes credentials out of text before any of it is stored or sent to a model.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const MARK: &str = "[redacted]";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are tested")
}

/// Keys that are known by their form. `(?-u:\b)` also ends a word at a Chinese or Japanese character.
static KEYS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----(?s:.)*?(?:-----END\ [A-Z\ ]*PRIVATE\ KEY-----|\z)
        | (?-u:\b)(?:
            (?:sk-|[sr]k_(?:live|test)_|synap_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|gsk_|whsec_|AIza)[A-Za-z0-9_-]{16,}
            | (?:AKIA|ASIA)[A-Z0-9]{16}
            | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*
        )",
    )
});

/// Secrets that are known by the words before them.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xi)
        (
            (?:password|passwd|passphrase|passcode|api[\ _-]?key|secret(?:[\ _-]?key)?|access[\ _-]?key|token|(?-u:\b)pin(?:\ code)?|cvv|cvc
                |contraseña|passwort|kennwort|密码|パスワード)
            ["']?(?:\s*[:=：是は]\s*|\s+(?:is|was|es|ist|lautet):?\s+)["']?
            | bearer\s+
        )
        ([!\#-&(-~]{3,})"#,
    )
});

static IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(://[^/\s:@]*:)[^/\s@]+@"));

static DIGITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]{3,}(?:[ -][0-9]{3,})*"));

pub fn redact(text: &str) -> String {
    let text = KEYS.replace_all(text, MARK);
    let text = IN_URL.replace_all(&text, format!("${{1}}{MARK}@"));
    let text = LABELLED.replace_all(&text, |found: &Captures<'_>| {
        let (label, secret) = (&found[1], found[2].trim_end_matches(['.', ',', '!', '?', ';', ')']));
        // "My password is weak" and "the secret is patience" name no secret.
        let is_a_word = secret.len() < 20 && secret.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        let is_assigned =
            label.contains(['=', '"']) || (label.contains(':') && label.to_lowercase().starts_with("pass"));
        if secret == MARK || (is_a_word && !is_assigned) {
            found[0].into()
        } else {
            format!("{label}{MARK}{}", &found[2][secret.len()..])
        }
    });
    DIGITS.replace_all(&text, |found: &Captures<'_>| without_cards(&found[0])).into_owned()
}

/// A card's number may have other groups of digits next to it, such as its security code.
fn without_cards(groups: &str) -> String {
    let starts = std::iter::once(0).chain(groups.match_indices([' ', '-']).map(|(at, _)| at + 1));
    let holds_a_card = starts.take(64).any(|start| {
        let rest = &groups[start..groups.len().min(start + 24)];
        let ends = rest
            .match_indices([' ', '-'])
            .map(|(at, _)| at)
            .chain((start + rest.len() == groups.len()).then_some(rest.len()));
        ends.into_iter().any(|end| is_card(&rest[..end]))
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
            ("password: hunter".into(), "password: [redacted]"),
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
            "ISBN 9783161484100",
            "task-management-software-review",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
