//! The histories of conversations, which clients record message by message or as whole transcripts.

mod read;
mod record;
mod transcript;

pub use read::*;
pub use record::*;
pub use transcript::*;
