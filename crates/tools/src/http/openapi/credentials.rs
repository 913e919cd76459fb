//! Credentials that a document lists as plain parameters or fields. No model is to be asked for one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use synapse_base::json;

use super::builder::Builder;
use super::operation::Location;
use super::schemas::may_be;
use crate::placeholders::{IN_TEXT, is_lone, pattern, variable_tag, variables_in};

/// These name a credential wherever they are. All names here are in lower case, with letters only.
#[rustfmt::skip]
const ANYWHERE: &[&str] = &[
    "accesskey", "apikey", "apipassword", "apisecret", "apitoken", "appkey", "appsecret", "authkey", "authtoken",
    "bearertoken", "clientsecret", "consumersecret", "oauthtoken", "privatetoken", "secretkey", "securitytoken",
    "subscriptionkey",
];
/// In a path or a body, these are as often what the operation is about.
const BESIDE_THE_DATA: &[&str] = &["accesstoken", "authorization", "password", "sessiontoken"];
/// These are credentials as a header. Elsewhere their description must say so.
const UNCLEAR: &[&str] = &["applicationkey", "auth", "key", "secret", "token", "xauth", "xsecret", "xtoken"];
/// A parameter of one of these names repeats the tool's bearer token.
const BEARER: &[&str] = &["accesstoken", "authtoken", "bearertoken", "oauthtoken", "token"];

static SAYS_SO: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "(key|token|secret|password)";
    pattern(&format!(r"(?i-u)\b(api|auth|authentication|authori[sz]ation|bearer|your( \w+){{0,2}}) `?{kinds}\b"))
});

/// A value that a request can have.
#[derive(Clone, Copy)]
pub(super) struct Input<'i> {
    pub(super) location: Location,
    pub(super) name: &'i str,
    pub(super) schema: &'i Value,
    pub(super) is_required: bool,
}

pub(super) enum Filling {
    Argument,
    /// It is a credential, and this placeholder gives it.
    Variable(String),
    /// It is one more way to send a credential, which the tool does not need.
    Nothing,
}

fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_ascii_lowercase(), "")
}

impl Input<'_> {
    fn looks_like_a_credential(&self) -> bool {
        let name = letters(self.name);
        let is_one_of = |names: &[&str]| names.contains(&name.as_str());
        let by_name = match self.location {
            Location::Path | Location::Field | Location::Body => is_one_of(ANYWHERE),
            Location::Header if is_one_of(UNCLEAR) => true,
            _ => ANYWHERE.iter().chain(BESIDE_THE_DATA).any(|end| name.ends_with(end)),
        };
        let is_unclear = is_one_of(UNCLEAR) || is_one_of(BESIDE_THE_DATA);
        let is_text = may_be(self.schema, "string") && !may_be(self.schema, "object") || self.schema["type"].is_null();
        is_text && (by_name || (is_unclear && SAYS_SO.is_match(json::text(&self.schema["description"]))))
    }
}

impl Builder<'_> {
    /// Says what gives `input` its value, and notes it if it is a credential.
    pub(super) fn filling_of(&mut self, input: Input<'_>) -> Filling {
        let security = &self.source.security;
        let key = security.key_named(input.name);
        if key.is_none_or(|(location, _)| location != input.location) && !input.looks_like_a_credential() {
            return Filling::Argument;
        }
        self.credential_fields.push(input.name.into());
        let name = letters(input.name);
        // A key and its secret may both be optional, and are no use apart.
        let completes_a_pair = name.ends_with("secret") && !self.follows_a_scheme;
        if !input.is_required && self.has_credentials && !completes_a_pair {
            return Filling::Nothing;
        }
        self.has_credentials = true;
        let bearer = self.tool.header("authorization").and_then(|header| header.strip_prefix("Bearer "));
        let is_a_variable = |token: &&str| is_lone(token) && variables_in(token, &IN_TEXT).next().is_some();
        Filling::Variable(match (key, bearer.filter(is_a_variable)) {
            (None, Some(token)) if BEARER.contains(&name.as_str()) => token.into(),
            _ => variable_tag(&security.variables.whole(key.map_or(input.name, |(_, scheme)| scheme))),
        })
    }
}
