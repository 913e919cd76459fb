//! Whose memories a call is about.

use serde::{Deserialize, Serialize};
use synapse_accounts::{Isolation, Workspace};
use synapse_base::secret::sha256_hex;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, json, refuse};
use synapse_store::{Db, Query, WorkspaceId, sql, text_enum};

/// The levels are listed from the widest to the narrowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Every call reads these documents.
    Client,
    /// These exchanges came with no ids. A model may have forgotten the ids, so only calls with no ids read them.
    Unnamed,
    Customer,
    /// These exchanges came with only a customer's id. A model may have forgotten the user's, so no user reads them.
    #[serde(rename = "customer_unnamed")]
    CustomerUnnamed,
    User,
}

text_enum!(Level);

impl Level {
    /// Users know the unnamed ones by the name of the level that they are in.
    pub fn name(self) -> &'static str {
        match self {
            Self::Client | Self::Unnamed => "client",
            Self::Customer | Self::CustomerUnnamed => "customer",
            Self::User => "user",
        }
    }

    /// Counts the steps to it from the widest.
    pub(crate) fn depth(self) -> u8 {
        match self {
            Self::Client => 0,
            Self::Unnamed => 1,
            Self::Customer | Self::CustomerUnnamed => 2,
            Self::User => 3,
        }
    }
}

/// The ids that a call names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ids {
    pub user_id: Option<String>,
    pub customer_id: Option<String>,
}

/// The ids that a connection's headers fix.
#[derive(Debug, Clone, Default)]
pub struct FixedIds(Ids);

impl Ids {
    fn by_name(&self) -> [(&'static str, Option<&str>); 2] {
        [("user_id", self.user_id.as_deref()), ("customer_id", self.customer_id.as_deref())]
    }

    /// An id that did not get filled in must never stand for a person, nor fall back to the shared scope.
    fn check(&self) -> Result<()> {
        for (name, id) in self.by_name() {
            let Some(id) = id else { continue };
            if let Some(fault) = name_fault(id) {
                refuse!(InvalidScope, "`{name}` {fault}. Send the real id; nothing was read or stored.");
            }
            if is_placeholder(name, id) {
                refuse!(
                    InvalidScope,
                    "`{name}` is {}, which is a placeholder. Send the real id; nothing was read or stored.",
                    quote(id)
                );
            }
        }
        Ok(())
    }

    pub fn refuse_customer(&self, isolation: Isolation) -> Result<()> {
        if isolation == Isolation::EqualsCustomer && self.customer_id.is_some() {
            refuse!(
                CustomerOnB2c,
                "This workspace knows people by `user_id` alone. Send `user_id`, and leave `customer_id` out."
            );
        }
        Ok(())
    }

    pub fn scope_in(self, workspace: &Workspace) -> Result<Scope> {
        self.check()?;
        self.refuse_customer(workspace.isolation)?;
        let level = match (&self.user_id, &self.customer_id) {
            (Some(_), None) if workspace.isolation == Isolation::Strict => {
                refuse!(
                    InvalidScope,
                    "This workspace keeps each customer's users apart. Send `customer_id` with `user_id`."
                )
            }
            (Some(_), _) => Level::User,
            (None, Some(_)) => Level::Customer,
            (None, None) => Level::Unnamed,
        };
        Ok(Scope::new(
            workspace.id.clone(),
            level,
            self.customer_id.unwrap_or_default(),
            self.user_id.unwrap_or_default(),
        ))
    }
}

/// Whether `id` is what a template or a script leaves where the argument `name` was not filled in.
fn is_placeholder(name: &str, id: &str) -> bool {
    let lowercase = id.to_lowercase();
    let is_empty_value = ["undefined", "null", "none", "nil", "nan", "[object object]"].contains(&lowercase.trim());
    let is_template = ["{{", "${", "$json"].iter().any(|mark| id.contains(mark));
    let is_own_name = [name.to_owned(), format!("{{{name}}}"), format!("<{name}>")].contains(&lowercase);
    is_empty_value || is_template || is_own_name
}

impl FixedIds {
    pub fn new(ids: Ids) -> Result<Self> {
        ids.check().map_err(|error| synapse_base::Error {
            message: format!("In the X-User-Id or X-Customer-Id header: {error}"),
            ..error
        })?;
        Ok(Self(ids))
    }

    pub fn ids(&self) -> &Ids {
        &self.0
    }

    /// Whether the headers decide this argument. With the user fixed, another customer is another person.
    pub fn fixes(&self, argument: &str) -> bool {
        self.0.user_id.is_some() || (argument == "customer_id" && self.0.customer_id.is_some())
    }

    /// Returns the ids of a call on this connection. It can neither leave a fixed one out nor name another.
    pub fn apply(&self, given: Ids) -> Result<Ids> {
        for ((name, given), (_, fixed)) in given.by_name().into_iter().zip(self.0.by_name()) {
            if self.fixes(name) && given.is_some_and(|given| !given.trim().is_empty() && Some(given) != fixed) {
                refuse!(InvalidScope, "This connection's headers say whose memory it is. Leave `{name}` out.");
            }
        }
        let ids = match &self.0 {
            Ids { user_id: Some(_), .. } => self.0.clone(),
            Ids { customer_id, .. } => Ids { customer_id: customer_id.clone().or(given.customer_id), ..given },
        };
        ids.check()?;
        Ok(ids)
    }

    /// Whether this connection may read or change something of `scope` that it names by id.
    pub fn allow(&self, scope: &Scope) -> bool {
        self.allow_ids(&scope.ids())
    }

    pub fn allow_ids(&self, ids: &Ids) -> bool {
        self.0 == Ids::default() || self.apply(ids.clone()).is_ok_and(|applied| applied == *ids)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Scope {
    pub workspace: WorkspaceId,
    pub level: Level,
    pub(crate) customer_id: String,
    pub(crate) user_id: String,
    /// Rows carry this digest in place of the ids.
    pub(crate) key: String,
}

impl Scope {
    pub(crate) fn new(workspace: WorkspaceId, level: Level, customer_id: String, user_id: String) -> Self {
        let key = sha256_hex(&json::to_text(&(level, &customer_id, &user_id)))[..32].to_owned();
        Self { workspace, level, customer_id, user_id, key }
    }

    pub(crate) async fn find(db: &Db, workspace: &WorkspaceId, key: &str) -> Result<Option<Self>> {
        let select = sql!(
            workspace,
            "SELECT level, customer_id, user_id FROM memory_scopes WHERE workspace_id = $1 AND scope = $2",
            key
        );
        Ok(db.first(select).await?.map(|(level, customer, user)| Self::new(workspace.clone(), level, customer, user)))
    }

    /// Returns the scope whose key `select` finds, if `fixed_ids` allow it.
    pub(crate) async fn allowed(
        db: &Db,
        workspace: &WorkspaceId,
        fixed_ids: &FixedIds,
        select: Query,
    ) -> Result<Option<Self>> {
        let Some(key) = db.first::<String>(select).await? else { return Ok(None) };
        Ok(Self::find(db, workspace, &key).await?.filter(|scope| fixed_ids.allow(scope)))
    }

    pub fn ids(&self) -> Ids {
        let named = |id: &String| Some(id.clone()).filter(|id| !id.is_empty());
        Ids { user_id: named(&self.user_id), customer_id: named(&self.customer_id) }
    }

    pub(crate) fn client(&self) -> Self {
        Self::new(self.workspace.clone(), Level::Client, String::new(), String::new())
    }

    /// Returns another part of its customer's memory.
    pub(crate) fn of_customer(&self, level: Level) -> Self {
        Self::new(self.workspace.clone(), level, self.customer_id.clone(), String::new())
    }

    /// Returns its own scopes and the wider ones, but never one beside it or below it.
    pub(crate) fn readable(&self) -> Vec<Self> {
        let mut scopes = vec![self.clone()];
        if self.level == Level::Customer {
            scopes.push(self.of_customer(Level::CustomerUnnamed));
        } else if !self.customer_id.is_empty() {
            scopes.push(self.of_customer(Level::Customer));
        }
        if self.level != Level::Client {
            scopes.push(self.client());
        }
        scopes
    }

    /// Returns the scopes that it may change. A call with no ids owns the shared documents too.
    pub fn owned(&self) -> Vec<Self> {
        match self.level {
            Level::Unnamed => self.readable(),
            Level::Customer => vec![self.clone(), self.of_customer(Level::CustomerUnnamed)],
            _ => vec![self.clone()],
        }
    }
}
