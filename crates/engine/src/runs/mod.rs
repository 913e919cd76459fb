//! Reading runs, with their open questions and their history. None of this loads the machine's state.

mod head;
mod history;
mod kind;
mod list;
mod view;
mod waiting;

pub(crate) use head::{HeadAnd, StatusColumn, select_heads};
pub use head::{RunHead, find_head, find_pins, head, no_such_run};
pub use history::history;
pub use kind::RunKind;
pub use list::{Listed, RunFilter, list, unfinished_of};
pub(crate) use view::Completion;
pub use view::{RunView, Summary, find_summary, get};
pub(crate) use waiting::read_waiting;
pub use waiting::{WaitingRun, waiting};
