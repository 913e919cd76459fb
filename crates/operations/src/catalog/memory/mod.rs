//! Looking through what is remembered about end users, and erasing it.

mod browse;
pub mod erasing;
mod forget;
mod result;
mod single;

pub use browse::*;
pub use forget::*;
pub use result::*;
pub use single::*;
