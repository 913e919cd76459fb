//! Credits, under a plan. A call is paid from the month's credits, and then from those that the operator granted.

mod balance;
mod charge;
mod ledger;
pub mod prices;
pub mod usage;

pub use balance::{Balance, ensure_some_left, in_credits};
pub use charge::{Charge, Used};
pub use ledger::{Entry, grant, ledger, spent_by};
