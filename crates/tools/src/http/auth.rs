//! How an HTTP tool says who it is.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use synapse_base::words::quote;

use super::credentials::HIDDEN;
use super::origin::Origin;
use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, unfillable_tag, variables_in};

/// Each text may hold `{{global.KEY}}`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Auth {
    Basic {
        username: String,
        #[serde(default)]
        password: String,
    },
    Oauth2ClientCredentials(ClientCredentials),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientCredentials {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: String,
    /// Several scopes have spaces between them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// Some servers, such as Auth0, must be told which API the token is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

impl Auth {
    fn texts(&self) -> Vec<&String> {
        match self {
            Self::Basic { username, password } => vec![username, password],
            Self::Oauth2ClientCredentials(ClientCredentials {
                token_url,
                client_id,
                client_secret,
                scope,
                audience,
            }) => [token_url, client_id, client_secret].into_iter().chain(scope).chain(audience).collect(),
        }
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.texts().into_iter().flat_map(|text| variables_in(text, &IN_TEXT))
    }

    /// The texts that may be a credential, each with a name that no header can have.
    pub(super) fn credentials(&mut self) -> Vec<(&str, &mut String)> {
        match self {
            // Many APIs take their key as the user, with an empty or a fixed password.
            Self::Basic { username, password } => {
                let username = (!IN_TEXT.is_match(password)).then_some(("auth username", username));
                username.into_iter().chain([("auth password", password)]).collect()
            }
            Self::Oauth2ClientCredentials(client) => vec![("auth client_secret", &mut client.client_secret)],
        }
    }

    /// Only its type is left.
    pub(super) fn for_a_viewer(&self) -> Self {
        match self {
            Self::Basic { .. } => Self::Basic { username: HIDDEN.into(), password: HIDDEN.into() },
            Self::Oauth2ClientCredentials(_) => Self::Oauth2ClientCredentials(ClientCredentials {
                token_url: HIDDEN.into(),
                client_id: HIDDEN.into(),
                client_secret: HIDDEN.into(),
                ..ClientCredentials::default()
            }),
        }
    }

    /// Whether it was copied from a listing or an export that hid one of its credentials.
    pub fn lacks_a_credential(&self) -> bool {
        self.texts().iter().any(|text| text.starts_with(HIDDEN))
    }

    /// Gives each hidden credential its value from `current`, if that sends it to the same place.
    pub(crate) fn keep_credentials_of(&mut self, mut current: Self) {
        if let (Self::Oauth2ClientCredentials(new), Self::Oauth2ClientCredentials(old)) = (&*self, &current)
            && new.token_url != old.token_url
        {
            return;
        }
        let mut kept = current.credentials();
        for (name, value) in self.credentials().into_iter().filter(|(_, value)| *value == HIDDEN) {
            if let Some((_, old)) = kept.iter_mut().find(|(other, _)| *other == name) {
                *value = std::mem::take(old);
            }
        }
    }

    pub(super) fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        if self.texts().into_iter().any(|text| has_a_tag_that_is_no_variable(text)) {
            faults.push("The only placeholder in `auth` is {{global.KEY}}. An argument is no credential.".into());
        }
        match self {
            Self::Basic { username, password } if username.is_empty() && password.is_empty() => {
                faults.push("`auth` needs a `username` or a `password`.".into());
            }
            Self::Basic { username, .. } => faults.extend(check_username(username).err()),
            Self::Oauth2ClientCredentials(client) => {
                faults.extend(client.origin().err());
                if IN_URL.find_iter(&client.token_url).any(|found| !found.as_str().starts_with("{{")) {
                    faults.push("`token_url` has a blank such as {tenant}. Fill it in.".into());
                }
                for (name, value) in [("client_id", &client.client_id), ("client_secret", &client.client_secret)] {
                    if value.is_empty() {
                        faults.push(format!("{} in `auth` is empty.", quote(name)));
                    }
                }
            }
        }
        faults
    }
}

impl ClientCredentials {
    pub(super) fn origin(&self) -> Result<Origin, String> {
        Origin::of(&self.token_url).map_err(|fault| format!("`token_url` {fault}"))
    }
}

fn has_a_tag_that_is_no_variable(text: &str) -> bool {
    let is_a_variable = |written| matches!(Placeholder::of(written), Placeholder::Variable(_));
    unfillable_tag(text, &IN_TEXT).is_some() || !IN_TEXT.find_iter(text).all(|found| is_a_variable(found.as_str()))
}

pub(super) fn check_username(username: &str) -> Result<(), String> {
    if username.contains(':') {
        return Err("The `username` of Basic `auth` cannot hold a colon. Give what follows it as `password`.".into());
    }
    Ok(())
}

/// The value of an Authorization header.
pub(super) fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("{username}:{password}")))
}
