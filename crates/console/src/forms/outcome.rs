//! What the console does with the result of a form: where it goes next, and what it shows first.
//!
//! All forms are posted to one address and give their results as JSON. So each thing that the console may want from a
//! result has a trait here, which says which result types have it. A form that asks for it from any other operation
//! does not compile.

use serde::Deserialize;
use serde_json::Value;
use strum::VariantArray;
use synapse_operations::catalog::agents::SavedAgent;
use synapse_operations::catalog::apps::AppSignInStarted;
use synapse_operations::catalog::chats::{ChatOrRun, ChatResult};
use synapse_operations::catalog::common::Link;
use synapse_operations::catalog::consent::ConsentGiven;
use synapse_operations::catalog::keys::CreatedKey;
use synapse_operations::catalog::knowledge::KnowledgeBaseResult;
use synapse_operations::catalog::members::PersonalLink;
use synapse_operations::catalog::runs::RunResult;
use synapse_operations::catalog::settings::AnnouncementSecret;
use synapse_operations::catalog::webhooks::WebhookResult;
use synapse_operations::catalog::workflows::SavedWorkflow;

use crate::ui;

/// A result that names a new thing, whose page can be opened next.
pub(crate) trait HasId {
    const ID: IdField;
}

/// A result with a secret, which is shown only once.
pub(crate) trait HasSecret {
    const SECRET: SecretField;
}

/// A result whose `url` is where the browser goes next, on another site.
pub(crate) trait HasUrl {}

#[derive(Clone, Copy, strum::Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum IdField {
    Id,
    Name,
    RunId,
    SessionId,
}

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum SecretField {
    Key,
    Secret,
    Url,
}

impl HasId for SavedWorkflow {
    const ID: IdField = IdField::Id;
}

impl HasId for SavedAgent {
    const ID: IdField = IdField::Id;
}

impl HasId for KnowledgeBaseResult {
    const ID: IdField = IdField::Id;
}

impl HasId for RunResult {
    const ID: IdField = IdField::RunId;
}

impl HasId for ChatOrRun {
    const ID: IdField = IdField::RunId;
}

impl HasId for ChatResult {
    const ID: IdField = IdField::SessionId;
}

impl HasSecret for CreatedKey {
    const SECRET: SecretField = SecretField::Key;
}

impl HasSecret for WebhookResult {
    const SECRET: SecretField = SecretField::Url;
}

impl HasSecret for AnnouncementSecret {
    const SECRET: SecretField = SecretField::Secret;
}

impl HasSecret for Link {
    const SECRET: SecretField = SecretField::Url;
}

impl HasSecret for PersonalLink {
    const SECRET: SecretField = SecretField::Url;
}

impl HasUrl for AppSignInStarted {}

impl HasUrl for ConsentGiven {}

impl IdField {
    /// Returns what stands for this id in a path, until the result is known.
    pub(crate) fn placeholder(self) -> String {
        format!("{{{self}}}")
    }
}

/// The fields of a result that the console acts on. Each is empty if the result does not have it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Outcome {
    id: String,
    name: String,
    run_id: String,
    session_id: String,
    key: String,
    secret: String,
    pub(crate) url: String,
    /// Whether the link in `url` goes by mail too.
    pub(crate) mailed: bool,
    warnings: Vec<String>,
    /// An import lists the workflows and the agents that it saved, each with its own warnings.
    orchestrations: Vec<Outcome>,
    agents: Vec<Outcome>,
}

impl Outcome {
    pub(crate) fn of(result: &Value) -> Self {
        Self::deserialize(result).unwrap_or_default()
    }

    /// Puts the result's ids in place of the placeholders in `path`.
    pub(crate) fn fill_in(&self, path: &str) -> String {
        let mut path = path.to_owned();
        for &field in IdField::VARIANTS {
            let id = match field {
                IdField::Id => &self.id,
                IdField::Name => &self.name,
                IdField::RunId => &self.run_id,
                IdField::SessionId => &self.session_id,
            };
            path = path.replace(&field.placeholder(), &ui::encoded(id));
        }
        path
    }

    pub(crate) fn secret(&self, field: SecretField) -> String {
        match field {
            SecretField::Key => self.key.clone(),
            SecretField::Secret => self.secret.clone(),
            SecretField::Url => self.url.clone(),
        }
    }

    pub(crate) fn into_warnings(self) -> Vec<String> {
        let mut warnings = self.warnings;
        for imported in self.orchestrations.into_iter().chain(self.agents) {
            warnings.extend(imported.warnings);
        }
        warnings
    }
}
