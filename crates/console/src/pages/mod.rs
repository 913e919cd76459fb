//! One module for each part of the console. A page first calls its operations, and then renders what they returned.

pub(crate) mod account;
pub(crate) mod agents;
pub(crate) mod answer_link;
pub(crate) mod api_reference;
pub(crate) mod assistant;
pub(crate) mod chat;
pub(crate) mod consent;
pub(crate) mod knowledge;
pub(crate) mod memory;
pub(crate) mod runs;
pub(crate) mod schedules;
pub(crate) mod settings;
pub(crate) mod sign_in;
pub(crate) mod tools;
pub(crate) mod waiting;
pub(crate) mod webhooks;
pub(crate) mod workflows;
