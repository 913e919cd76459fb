//! What removing a step would do, and the button that does it.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::workflows::TAKE_OUT_STEP;
use synapse_workflow::Program;
use synapse_workflow::editing::{self, LinkId};
use synapse_workflow::format::{Link, Step, Way};

use super::link::{destination, occasion};
use crate::page::Page;
use crate::ui::{self, Choice, control};

pub(crate) async fn show(page: Page) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let program = editing::as_it_runs(&workflow.document());
    let step = super::step::in_address(&page, &program)?;
    let inside = program.steps_inside(step);
    let mut readers = editing::readers_of(&program, step);
    readers.retain(|reader| inside.iter().all(|inner| inner.id != reader.id));
    let controls = html! {
        (what_follows(&program, step))
        (names("The steps inside it are removed too:", &inside))
        (names("These use its result, and will need another:", &readers))
        @if step.is_approval() {
            p.notice.warning { "What follows it will then run without anyone's approval." }
        }
        .buttons data-guarded {
            button.danger { "Remove it" }
            a.button href=(super::path_of_step(&workflow, &step.id)) { "Cancel" }
        }
    };
    let form = super::edit_form(&page, &TAKE_OUT_STEP, &workflow)
        .given("step_id", step.id.as_str())
        .then(&super::path_of(&workflow))
        .done("Removed");
    let title = format!("Remove {}?", step.name);
    let body = html! {
        (super::breadcrumb(&workflow, &step.id, ""))
        (ui::heading(&title))
        .card { (form.around(controls)) }
    };
    Ok(page.render_narrow(&title, body))
}

/// A step that chooses has several ways on, of which only one can close the gap.
fn what_follows(program: &Program, step: &Step) -> Markup {
    let mut ways = step.ways_out();
    ways.retain(|link| {
        !link.way.is_for_trouble() && (link.to.is_some() || ![Way::Declined, Way::Otherwise].contains(&link.way))
    });
    let in_words =
        |link: &Link<'_>| destination(program, &LinkId::new(&step.id, Way::Next), link.to.map(String::as_str));
    let choice = |link: &Link<'_>| {
        Choice::new(&link.way.to_string(), &format!("As {}: {}", occasion(step, &link.way), in_words(link)))
    };
    match ways.first() {
        Some(first) if ways.iter().any(|other| other.to != first.to) => control("The way that is kept", "way")
            .value(first.way.to_string())
            .hint("The steps on its other ways stay on the graph, with nothing leading to them.")
            .select(ways.iter().map(choice).collect()),
        Some(only) => html! { p { "The gap is closed: where a run came to this step, " (in_words(only)) "." } },
        None => html! {},
    }
}

fn names(words: &str, steps: &[&Step]) -> Markup {
    html! {
        @if !steps.is_empty() {
            p { (words) }
            ul {
                @for step in steps { li { (step.name) } }
            }
        }
    }
}
