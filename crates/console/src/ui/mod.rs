//! The pieces that pages are made of. They escape whatever is put into them, and know nothing of the request.

mod choices;
mod controls;
mod files;
mod markdown;
mod pieces;
mod values;
mod words;

pub(crate) use choices::{Choice, Choices, Shortening};
pub(crate) use controls::{Control, control};
pub(crate) use files::{FILES_PATH, encoding, file};
pub(crate) use markdown::markdown;
pub(crate) use pieces::{
    aside, badge, breadcrumb, composer, copyable, empty, folded, folded_unless, heading, heading_with, hidden_field,
    polled, switch_heading, time, time_or_never, warnings, written_time,
};
pub(crate) use values::{
    exact, message, next_steps, pretty, refusal, reworded_message, text, value, value_with_files_at,
};
pub(crate) use words::{action_in_words, count, encoded, in_words, joined, path};
