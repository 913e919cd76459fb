//! Making, changing, reading and deleting schedules.

mod edit;
mod read;
mod result;
mod timing;

pub use edit::*;
pub use read::*;
pub use result::*;
pub use timing::*;
