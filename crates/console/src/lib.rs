//! The console, which is one more transport. Pages are rendered from what operations return, and every form calls one.
//!
//! It works without its script, which only adds live updates, local times and errors shown in place.
//!
//! - `routes` lists every address, and `pages` has a module for each part of the console.
//! - `session` turns a request into a `Page`, through which a page calls operations.
//! - `forms` writes a form, and calls its operation when it is sent.
//! - `editor` has the forms that edit a step, a tool or the like, which are posted to their own pages.
//! - `ui` has the small components, and `frame` has what is around every page.

mod assets;
mod changes;
mod choices;
mod download;
mod editor;
mod elsewhere;
mod forms;
mod frame;
mod graph;
mod page;
mod pages;
mod redirects;
mod routes;
mod session;
mod step_types;
mod steps;
mod ui;
mod versions;
mod zones;

pub use routes::router;
