//! What each command does, except for the two that serve and the MCP relay. Their options are in [`crate::cli`].

mod apps;
mod backup;
mod billing;
mod bundles;
mod call;
mod completions;
mod keys;
mod knowledge;
mod members;
mod open;
mod openapi;
mod providers;
mod restore;
mod run;
mod source;
mod variables;
mod webhooks;
mod workspaces;

pub use apps::apps;
pub use backup::backup;
pub use billing::{plans, prices};
pub use bundles::{export, import};
pub use call::call;
pub use completions::completions;
pub use keys::keys;
pub use knowledge::knowledge;
pub use members::members;
pub use open::open;
pub use openapi::import_openapi;
pub use providers::providers;
pub use restore::restore;
pub use run::{chat, run};
pub use variables::variables;
pub use webhooks::webhooks;
pub use workspaces::workspaces;
