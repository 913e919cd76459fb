//! A document's security schemes, as a tool's `auth` or headers. Their values are variables named after the API.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;
use synapse_base::json::{self, Object, items};
use synapse_base::words::list;

use super::Options;
use super::document::{members, resolved};
use super::names::VariableNames;
use super::operation::{Location, Operation};
use super::parameters::put;
use super::servers::Servers;
use crate::http::auth::{Auth, ClientCredentials};
use crate::http::tool::HttpTool;
use crate::placeholders::variable_tag;

#[derive(Clone, Copy, PartialEq)]
enum Scheme<'d> {
    Key {
        location: Location,
        name: &'d str,
    },
    Bearer,
    Basic,
    ClientCredentials {
        token_url: &'d str,
    },
    /// A person signs in elsewhere, and brings the token.
    SignIn,
}

pub(super) struct Security<'d> {
    document: &'d Value,
    options: &'d Options,
    /// The schemes that a tool can send, by their names.
    schemes: IndexMap<&'d str, Scheme<'d>>,
    /// The location and the scheme of each API key, by the key's name in lower case.
    keys: HashMap<String, (Location, &'d str)>,
    pub(super) variables: VariableNames,
}

impl<'d> Scheme<'d> {
    fn read(scheme: &'d Value) -> Option<Self> {
        let word = |key: &str| json::text(&scheme[key]).to_lowercase();
        let key_in = |location| Some(Self::Key { location, name: scheme["name"].as_str()? });
        let flow = if word("flow") == "application" { scheme } else { &scheme["flows"]["clientCredentials"] };
        match (word("type").as_str(), word("in").as_str(), word("scheme").as_str(), flow["tokenUrl"].as_str()) {
            ("apikey", "query", ..) => key_in(Location::Query),
            ("apikey", "cookie", ..) => key_in(Location::Cookie),
            ("apikey", ..) => key_in(Location::Header),
            ("basic", ..) | ("http", _, "basic", _) => Some(Self::Basic),
            ("http", _, "bearer", _) => Some(Self::Bearer),
            ("oauth2", .., Some(token_url)) => Some(Self::ClientCredentials { token_url }),
            ("oauth2" | "openidconnect", ..) => Some(Self::SignIn),
            _ => None,
        }
    }
}

impl<'d> Security<'d> {
    pub(super) fn new(document: &'d Value, options: &'d Options) -> Self {
        let written =
            members(&document["components"]["securitySchemes"]).chain(members(&document["securityDefinitions"]));
        let schemes: IndexMap<_, _> =
            written.filter_map(|(name, scheme)| Some((name, Scheme::read(resolved(document, scheme))?))).collect();
        let keys = schemes.iter().filter_map(|(scheme_name, scheme)| match scheme {
            Scheme::Key { location, name } => Some((name.to_lowercase(), (*location, *scheme_name))),
            _ => None,
        });
        let title = document["info"]["title"].as_str().unwrap_or("API");
        let variables = VariableNames::of(if options.name_prefix.is_empty() { title } else { &options.name_prefix });
        Self { document, options, keys: keys.collect(), schemes, variables }
    }

    /// The location and the scheme of the API key that has this name.
    pub(super) fn key_named(&self, name: &str) -> Option<(Location, &'d str)> {
        self.keys.get(&name.to_lowercase()).copied()
    }

    /// Returns whether the tool now has credentials. `{}` says that the operation also works without any. That is the
    /// last choice, because it usually gives less. The error says that it needs some that a tool cannot send.
    pub(super) fn add(
        &self,
        tool: &mut HttpTool,
        operation: &Operation<'_>,
        servers: &Servers,
    ) -> Result<bool, String> {
        if !self.options.headers.is_empty() || self.options.auth.is_some() {
            tool.headers.clone_from(&self.options.headers);
            tool.auth.clone_from(&self.options.auth);
            return Ok(true);
        }
        let requirements = operation.own.get("security").unwrap_or(&self.document["security"]);
        let requirements: Vec<&Object> = items(requirements).filter_map(Value::as_object).collect();
        let Some(requirement) = self.best_of(&requirements) else {
            let is_optional = requirements.iter().any(|requirement| requirement.is_empty());
            return match requirements.first() {
                Some(first) if !is_optional => {
                    Err(format!("It needs {}, which a tool cannot send by itself. Give `headers`.", list(first.keys())))
                }
                _ => Ok(false),
            };
        };
        for (name, scopes) in requirement {
            self.add_scheme(tool, name, scopes, servers);
        }
        Ok(true)
    }

    /// A requirement whose variables are set comes first, and otherwise the first one. But an API that takes both Basic
    /// and a bearer token usually has no password, which a variable could not say.
    fn best_of<'w>(&self, requirements: &[&'w Object]) -> Option<&'w Object> {
        let can_be_sent = |one: &&Object| !one.is_empty() && one.keys().all(|name| self.schemes.contains_key(&**name));
        let usable = || requirements.iter().copied().filter(can_be_sent);
        let is_only = |one: &Object, scheme| one.keys().all(|name| self.schemes[&**name] == scheme);
        let is_set = |name: &String| self.is_set_whole(name) || self.is_set(&self.variables.part(name, "PASSWORD"));
        let first = usable().next()?;
        let bearer = || usable().find(|one| is_only(first, Scheme::Basic) && is_only(one, Scheme::Bearer));
        usable().find(|one| one.keys().all(is_set)).or_else(bearer).or(Some(first))
    }

    fn is_set(&self, variable: &str) -> bool {
        self.options.variables.contains(variable)
    }

    /// Whoever has a token or an encoded password already, as for an import by an earlier release, goes on using it.
    fn is_set_whole(&self, scheme: &str) -> bool {
        self.is_set(&self.variables.whole(scheme))
    }

    fn add_scheme(&self, tool: &mut HttpTool, name: &str, scopes: &Value, servers: &Servers) {
        let whole = variable_tag(&self.variables.whole(name));
        let (location, field, value) = match self.schemes[name] {
            Scheme::Key { location, name } => (location, name, whole),
            Scheme::Basic => (Location::Header, "Authorization", format!("Basic {whole}")),
            _ => (Location::Header, "Authorization", format!("Bearer {whole}")),
        };
        let is_authorization = location == Location::Header && field.eq_ignore_ascii_case("authorization");
        // Of several schemes for this one header, the last counts.
        if is_authorization {
            tool.auth = self.auth_for(name, scopes, servers).filter(|_| !self.is_set_whole(name));
            tool.headers.retain(|header, _| !header.eq_ignore_ascii_case(field));
        }
        if !is_authorization || tool.auth.is_none() {
            put(tool, location, field, &value);
        }
    }

    fn auth_for(&self, name: &str, scopes: &Value, servers: &Servers) -> Option<Auth> {
        let part = |part| variable_tag(&self.variables.part(name, part));
        match self.schemes[name] {
            Scheme::Basic => Some(Auth::Basic { username: part("USERNAME"), password: part("PASSWORD") }),
            Scheme::ClientCredentials { token_url } => {
                let scope = items(scopes).filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
                Some(Auth::Oauth2ClientCredentials(ClientCredentials {
                    token_url: servers.token_url(token_url)?,
                    client_id: part("CLIENT_ID"),
                    client_secret: part("CLIENT_SECRET"),
                    scope: Some(scope).filter(|scope| !scope.is_empty()),
                    audience: None,
                }))
            }
            Scheme::Key { .. } | Scheme::Bearer | Scheme::SignIn => None,
        }
    }
}
