//! Looking through what is remembered about end users, and erasing it.

mod browse;
pub(crate) mod erasing;
mod forget;
mod result;

pub use browse::*;
pub use forget::*;
pub use result::*;
