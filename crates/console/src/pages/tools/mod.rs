//! The pages about what agents can use: tools, skills and apps.

pub(crate) mod apps;
pub(crate) mod list;
pub(crate) mod skills;
pub(crate) mod versions;

use axum::response::Response;
use maud::{Markup, html};
use synapse_operations::catalog::apps::LIST_APPS;

use crate::frame::Tab;
use crate::page::Page;
use crate::ui;

fn render(page: &Page, title: &str, body: Markup) -> Response {
    let mut tabs = vec![Tab::new("/tools", "Tools"), Tab::new("/tools/skills", "Skills")];
    if page.may(&LIST_APPS) {
        tabs.push(Tab::new("/tools/apps", "Apps"));
    }
    let body = html! {
        (ui::heading("Tools"))
        (page.tabs(&tabs))
        (body)
    };
    page.render_narrow(title, body)
}
