//! HTTP tools: their definition, their checks, and the requests that they make.

mod auth;
mod body;
mod checks;
mod credentials;
mod files;
mod filler;
mod flow;
mod multipart;
pub mod openapi;
mod request;
mod style;
mod tool;
mod xml;

pub use auth::{Auth, ClientCredentials};
pub use credentials::HIDDEN;
pub use flow::Flow;
pub use style::Style;
pub use tool::HttpTool;
