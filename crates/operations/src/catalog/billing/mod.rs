//! Plans, prices, credits and usage. None of these operations is an MCP tool.

mod credits;
mod plans;
mod prices;

pub use credits::*;
pub use plans::*;
pub use prices::*;
