//! What the console does with the result of a form: where it goes next, and what it shows first.
//!
//! All forms are posted to one address and give their results as JSON. So each thing that the console may want from a
//! result has a trait here, which says which result types have it. A form that asks for it from any other operation
//! does not compile.

use serde_json::Value;
use strum::VariantArray;
use synapse_base::json;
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

/// A result as JSON. A field that it does not have reads as empty.
pub(super) struct Outcome(pub(super) Value);

impl Outcome {
    /// Puts the result's ids in place of the placeholders in `path`.
    pub(super) fn fill_in(&self, path: &str) -> String {
        let mut path = path.to_owned();
        for field in IdField::VARIANTS {
            path = path.replace(&field.placeholder(), &ui::encoded(json::text(&self.0[field.to_string()])));
        }
        path
    }

    pub(super) fn secret(&self, field: SecretField) -> &str {
        json::text(&self.0[field.to_string()])
    }

    pub(super) fn url(&self) -> &str {
        json::text(&self.0["url"])
    }

    /// Whether the link in `url` goes by mail too.
    pub(super) fn is_mailed(&self) -> bool {
        self.0["mailed"] == true
    }

    /// An import lists the workflows and the agents that it saved, each with its own warnings.
    pub(super) fn warnings(&self) -> Vec<String> {
        let imported = json::items(&self.0["orchestrations"]).chain(json::items(&self.0["agents"]));
        let warnings = [&self.0].into_iter().chain(imported).flat_map(|saved| json::items(&saved["warnings"]));
        warnings.map(json::plain).collect()
    }
}
