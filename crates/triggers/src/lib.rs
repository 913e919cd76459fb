//! What starts a run when no caller does: schedules and webhooks.

pub mod schedules;
pub mod webhooks;
