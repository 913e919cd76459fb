//! HTTP tools: their definition, their checks, and the requests that they make.

mod access;
pub(crate) mod aliases;
mod auth;
mod body;
mod call;
mod checks;
mod credentials;
mod files;
mod filler;
mod flow;
mod multipart;
pub mod openapi;
pub(crate) mod origin;
mod paging;
mod prepared;
mod progress;
mod redirects;
mod request;
mod sender;
mod style;
mod tokens;
mod tool;
mod xml;
mod xml_layout;

pub(crate) use access::Permissions;
pub use auth::{Auth, ClientCredentials};
pub(crate) use call::HttpCall;
pub use credentials::HIDDEN;
pub use flow::Flow;
pub use paging::Paginate;
pub use progress::Progress;
pub(crate) use sender::Sender;
pub use style::{Style, Styles};
pub(crate) use tokens::Tokens;
pub use tool::HttpTool;
pub use xml::ParseXml;
