//! Takes secrets out of replies and errors that repeat them.
//!
//! A variable or an app's secret is known to be one. Of what was typed into a URL or a header, a reply loses only what
//! looks like a credential, because its data may rightly repeat an id or a version. An error loses all of it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use synapse_base::json;

use crate::placeholders::encoded;

/// A shorter text would be hidden wherever it happened to occur.
const SHORTEST_TYPED: usize = 8;
/// From this length, a word under an unknown name is taken for a token.
const SHORTEST_UNNAMED: usize = 12;
/// How the names of credentials end.
const CREDENTIALS: &[&str] = &[
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "key",
    "pass",
    "password",
    "secret",
    "session",
    "sig",
    "signature",
    "token",
];
/// How the names of headers end whose values a reply repeats as ordinary data.
#[rustfmt::skip]
const DESCRIPTIONS: &[&str] = &[
    "account", "agent", "domain", "email", "host", "id", "language", "name", "organization", "origin", "prefer",
    "project", "referer", "region", "tenant", "timezone", "type", "user", "version",
];

/// Each secret with the name that is shown in its place.
#[derive(Default)]
pub(crate) struct Echoes {
    everywhere: Vec<(String, String)>,
    in_errors: Vec<(String, String)>,
}

fn ends_with_any(name: &str, ends: &[&str]) -> bool {
    let name = name.to_lowercase();
    ends.iter().any(|end| name.ends_with(end))
}

impl Echoes {
    pub(crate) fn add_secret(&mut self, name: &str, value: &str) {
        self.everywhere.push((name.into(), value.into()));
    }

    fn add_typed(&mut self, name: &str, value: &str, is_credential: bool) {
        if value.len() >= SHORTEST_TYPED {
            let list = if is_credential { &mut self.everywhere } else { &mut self.in_errors };
            list.push((name.into(), value.into()));
        }
    }

    /// A header's value, such as `Bearer abc` or `a=1; b=2`. A reply may repeat any of its words alone.
    pub(crate) fn add_header(&mut self, name: &str, value: &str) {
        let is_named_so = ends_with_any(name, CREDENTIALS);
        for word in value.split([' ', ';', ',']) {
            let is_like_a_token = word.len() >= SHORTEST_UNNAMED && !ends_with_any(name, DESCRIPTIONS);
            let after_label = word.split_once('=').map_or("", |(_, rest)| rest.trim_matches('"'));
            self.add_typed(name, word, is_named_so || is_like_a_token);
            self.add_typed(name, after_label, is_named_so || is_like_a_token);
        }
        let pair = value.strip_prefix("Basic ").and_then(|pair| STANDARD.decode(pair).ok());
        if let Some(pair) = pair.and_then(|pair| String::from_utf8(pair).ok()) {
            let (user, password) = pair.split_once(':').unwrap_or((&pair, ""));
            self.add_typed(name, if password.is_empty() { user } else { password }, true);
        }
    }

    /// A query's parameter, or a program's environment variable.
    pub(crate) fn add_parameter(&mut self, name: &str, value: &str) {
        self.add_typed(name, value, ends_with_any(name, CREDENTIALS));
    }

    /// A body is mostly data, so only a member that is named like a credential counts. A bare `key` names a record.
    pub(crate) fn add_body(&mut self, name: &str, value: &Value) {
        match value {
            Value::Object(members) => members.iter().for_each(|(name, member)| self.add_body(name, member)),
            Value::Array(items) => items.iter().for_each(|item| self.add_body(name, item)),
            Value::String(text) if name != "key" && ends_with_any(name, CREDENTIALS) => {
                self.add_typed(name, text, true)
            }
            _ => {}
        }
    }

    /// A program's arguments, such as `--token abc` or `--token=abc`.
    pub(crate) fn add_arguments(&mut self, arguments: &[String]) {
        let mut option = "";
        for argument in arguments {
            self.add_typed("argument", argument, ends_with_any(option, CREDENTIALS));
            if let Some((name, value)) = argument.split_once('=') {
                self.add_typed("argument", value, ends_with_any(name, CREDENTIALS));
            }
            option = if argument.starts_with('-') && !argument.contains('=') { argument } else { "" };
        }
    }

    /// `{}` stands where `url` had a placeholder.
    pub(crate) fn add_url(&mut self, url: &str) {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let path = address.splitn(4, '/').nth(3).unwrap_or_default();
        let is_like_a_token =
            |part: &str| part.len() >= SHORTEST_UNNAMED && part.contains(|c: char| c.is_ascii_digit());
        for typed in path.split("{}") {
            // A segment alone may be a document's id, which the reply has every reason to name.
            let has_a_token = typed.split('/').any(is_like_a_token);
            self.add_typed("path", &format!("/{}", typed.trim_matches('/')), has_a_token);
            for segment in typed.split('/').filter(|segment| segment.len() >= SHORTEST_UNNAMED) {
                self.add_typed("path", segment, false);
            }
        }
        for pair in query.split('&') {
            let (name, value) = pair.split_once('=').unwrap_or(("query", pair));
            for typed in value.split("{}") {
                self.add_parameter(name, typed);
                self.add_parameter(name, &percent_decode_str(typed).decode_utf8_lossy());
            }
        }
    }

    pub(crate) fn hidden_in(&self, mut reply: Value) -> Value {
        let spellings = Spellings::of(&self.everywhere);
        if !spellings.0.is_empty() {
            spellings.hide_in(&mut reply);
        }
        reply
    }

    pub(crate) fn hidden_in_error(&self, message: &str) -> String {
        Spellings::of(self.everywhere.iter().chain(&self.in_errors)).hidden_in(message)
    }
}

/// Each secret as it is and as a URL, JSON, HTML or base64 spells it, with the mark that replaces it.
struct Spellings(Vec<(String, String)>);

impl Spellings {
    fn of<'s>(secrets: impl IntoIterator<Item = &'s (String, String)>) -> Self {
        let mut spellings = Vec::new();
        for (name, value) in secrets {
            spellings.extend(spellings_of(value).into_iter().map(|spelling| (spelling, format!("[{name}]"))));
        }
        // One value may hold another.
        spellings.sort_by(|(a, _), (b, _)| b.len().cmp(&a.len()).then(a.cmp(b)));
        spellings.dedup();
        Self(spellings)
    }

    fn hidden_in(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (secret, mark)| text.replace(secret, mark))
    }

    fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hidden_in(text),
            Value::Number(number) => {
                let digits = number.to_string();
                let hidden = self.hidden_in(&digits);
                if hidden != digits {
                    *value = hidden.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(members) => {
                members.values_mut().for_each(|member| self.hide_in(member));
                let renamed = std::mem::take(members).into_iter().map(|(name, member)| (self.hidden_in(&name), member));
                *members = renamed.collect();
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
}

fn spellings_of(secret: &str) -> Vec<String> {
    let in_url = encoded(secret);
    let in_json = json::to_text(secret);
    let in_json = &in_json[1..in_json.len() - 1];
    let in_html = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    vec![
        secret.into(),
        in_url.replace("%20", "+"),
        in_url,
        in_json.replace('/', "\\/"),
        in_json.into(),
        in_html,
        STANDARD.encode(secret),
    ]
}
