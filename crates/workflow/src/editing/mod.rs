//! Edits of a workflow's document that keep its steps linked, and what an editor must know to offer them.
//!
//! - `edits` puts a step on a link, changes a link, and takes a step out.
//! - `links` reads and writes one link of the document.
//! - `lanes` writes the order of a loop's or a branch's list as links before an edit, and makes the list again afterwards.
//! - `values` lists what the state holds when a run gets to a step, and `trial` what that step needs of it.

mod edits;
mod lanes;
mod links;
mod naming;
mod trial;
mod values;

pub use edits::{insert_step, set_link, take_out_step, targets_for};
pub use lanes::{as_it_runs, is_in_a_lane, leaves_its_lane};
pub use links::{LinkId, target_of};
pub use naming::free_name;
pub use trial::{TrialValues, values_for_a_trial};
pub use values::{Available, Origin, Samples, readers_of, values_at};
