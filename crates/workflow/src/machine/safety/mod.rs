//! Keeps a write from going out twice, without its approval, or with a tag that was never filled in.
//!
//! These modules only remember and judge. `steps::tool` acts on what they say.

mod missed_approvals;
mod unconfirmed;
mod unfilled;
mod writes;

pub(crate) use writes::FailedEffect;
