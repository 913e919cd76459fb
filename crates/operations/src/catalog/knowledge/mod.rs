//! Knowledge bases, their documents, and search.

mod add;
mod bases;
mod crawl;
mod documents;
mod search;
mod web;

pub use add::*;
pub use bases::*;
pub use crawl::*;
pub use documents::*;
pub use search::*;
