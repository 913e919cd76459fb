//! What a tool's requests may carry to its origin: the variables that are bound to it, and what `auth` gives.

use synapse_base::json::Object;
use synapse_store::WorkspaceId;
use url::Url;

use super::auth::{Auth, basic, check_username};
use super::filler::Filler;
use super::origin::Origin;
use super::tokens::TokenRequest;
use super::tool::HttpTool;
use crate::guard::PrivateHosts;
use crate::variables::{Keyring, NOT_OVER_HTTP, Secrets};

pub(super) struct Access {
    /// The address that the tool's URL starts with.
    pub(super) start: Url,
    pub(super) secrets: Secrets,
}

pub(super) enum Authorization {
    None,
    Header(String),
    Token(Box<TokenRequest>),
}

/// What decides whether a workspace's tool can reach its host, and with which secrets.
#[derive(Clone, Copy)]
pub(crate) struct Permissions<'a> {
    pub(crate) workspace: &'a WorkspaceId,
    pub(crate) keyring: &'a Keyring<'a>,
    pub(crate) private_hosts: &'a PrivateHosts,
}

impl Access {
    pub(super) fn to(origin: &Origin, permissions: Permissions<'_>) -> Result<Self, String> {
        let start = permissions.keyring.start_of(origin)?;
        Ok(Self { secrets: permissions.keyring.for_host(start.clone(), permissions.private_hosts), start })
    }

    pub(super) fn authorization(
        &mut self,
        auth: Option<&Auth>,
        permissions: Permissions<'_>,
    ) -> Result<Authorization, String> {
        let Some(auth) = auth else { return Ok(Authorization::None) };
        if auth.lacks_a_credential() {
            return Err("A credential in its `auth` was hidden by an export. Set it with create_http_tool.".into());
        }
        if !permissions.private_hosts.may_carry_secrets(&self.start) {
            return Err(format!("A password or a token {NOT_OVER_HTTP} in `url`."));
        }
        match auth {
            Auth::Basic { username, password } => {
                let no_arguments = Object::new();
                let mut filler = Filler::new(&no_arguments, &self.secrets);
                let username = filler.plain_text(username)?;
                check_username(&username)?;
                let header = basic(&username, &filler.plain_text(password)?);
                self.secrets.echoes.add_header("Authorization", &header);
                Ok(Authorization::Header(header))
            }
            Auth::Oauth2ClientCredentials(client) => {
                Ok(Authorization::Token(TokenRequest::new(client, permissions)?.into()))
            }
        }
    }
}

impl HttpTool {
    /// Whether it has no variable, so that none need be read to tell what would stop a call.
    pub(crate) fn needs_no_variable(&self) -> bool {
        self.auth.is_none() && self.variables().is_empty()
    }

    /// Why a call would fail before anything is sent. The tool must have been opened.
    pub(crate) fn obstacles(&self, permissions: Permissions<'_>) -> Vec<String> {
        let mut access = match self.origin().and_then(|origin| Access::to(&origin, permissions)) {
            Ok(access) => access,
            Err(why) => return vec![why],
        };
        let mut obstacles = Vec::from_iter(permissions.private_hosts.check_literal(&access.start).err());
        obstacles.extend(self.variables().iter().filter_map(|name| access.secrets.get(name).err()));
        obstacles.extend(self.auth.iter().flat_map(|auth| variables_that_auth_lacks(auth, &access, permissions)));
        if obstacles.is_empty() {
            obstacles.extend(access.authorization(self.auth.as_ref(), permissions).err());
        }
        obstacles
    }
}

/// A call stops at the first of these, but whoever sets the variables wants to hear of them all.
fn variables_that_auth_lacks(auth: &Auth, access: &Access, permissions: Permissions<'_>) -> Vec<String> {
    let missing_in = |access: &Access| auth.variables().filter_map(|name| access.secrets.get(name).err()).collect();
    match auth {
        Auth::Basic { .. } => missing_in(access),
        Auth::Oauth2ClientCredentials(client) => {
            let access = client.origin().and_then(|origin| Access::to(&origin, permissions));
            access.map_or_else(|why| vec![why], |access| missing_in(&access))
        }
    }
}
