//! Starting, answering and reading runs.

mod answer;
mod awaited;
mod citation;
mod list;
mod period;
mod progress;
mod question;
mod read;
mod replay;
mod restore;
mod result;
mod retry;
mod start;
mod step;
mod version;
mod visibility;
mod wait;
mod waiting;

pub use answer::*;
pub use awaited::*;
pub use citation::*;
pub use list::*;
pub use progress::*;
pub use question::*;
pub use read::*;
pub use replay::*;
pub use restore::*;
pub use result::*;
pub use retry::*;
pub use start::*;
pub use step::*;
pub use version::Version;
pub use visibility::is_visible;
pub(crate) use visibility::visible_run;
pub(crate) use wait::CHAT_WAIT;
pub use waiting::*;
