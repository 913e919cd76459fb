//! What operations are made of. Nothing here knows any particular operation.
//!
//! Another crate can define operations of its own with what is public here.

pub mod arguments;
mod audit_target;
mod change;
mod commit;
mod confirm;
mod context;
pub mod cutting;
mod erased;
mod errors;
mod list;
mod operation;
mod paging;
mod replacing;
mod results;
pub mod schema;
mod services;
mod signature;
mod spec;
mod time;
mod transport;

pub use arguments::non_empty;
pub use audit_target::{AuditTarget, DefinitionVersion, ImportedThing};
pub use change::{Audited, Change};
pub(crate) use confirm::Deletion;
pub use confirm::{Delete, DeleteOutcome, DeletePreview, DeleteStatus, LEFTOVERS_WARNING};
pub(crate) use context::DryRun;
pub use context::{MemorySettings, OperationContext, RequestContext};
pub(crate) use erased::AnyValue;
pub use errors::without_internals;
pub(crate) use errors::{forbidden, served_elsewhere};
pub use list::OperationList;
pub use operation::{AnyOperation, Operation};
pub use paging::{Page, PageRequest, PagedArguments, PagedResult};
pub(crate) use paging::{PageBuilder, numeric_cursor, paged_arguments, paged_result};
pub use replacing::Existing;
pub(crate) use replacing::ReplaceGuard;
pub use results::{to_json, to_object};
pub use services::Services;
pub use signature::Signature;
pub use spec::{Effect, ExtraArguments, OperationSpec, define};
pub use time::Time;
pub use transport::Transport;
