//! One module for each part of the console.

pub(crate) mod account;
pub(crate) mod agents;
pub(crate) mod answer_link;
pub(crate) mod apps;
pub(crate) mod assistant;
pub(crate) mod audit;
pub(crate) mod chat;
pub(crate) mod consent;
pub(crate) mod docs;
pub(crate) mod document;
pub(crate) mod install;
pub(crate) mod keys;
pub(crate) mod knowledge;
pub(crate) mod members;
pub(crate) mod memory;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod schedules;
pub(crate) mod settings;
pub(crate) mod sign_in;
pub(crate) mod steps;
pub(crate) mod tools;
pub(crate) mod usage;
pub(crate) mod versions;
pub(crate) mod waiting;
pub(crate) mod workflows;
