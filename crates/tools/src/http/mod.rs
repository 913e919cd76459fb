//! HTTP tools: their definition, their checks, and the requests that they make.

mod body;
mod checks;
mod credentials;
mod filler;
mod flow;
pub mod openapi;
mod request;
mod style;
mod tool;

pub use credentials::HIDDEN;
pub use flow::Flow;
pub use style::Style;
pub use tool::HttpTool;
