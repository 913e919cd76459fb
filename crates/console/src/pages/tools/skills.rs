//! The list of skills, or the one skill that the address names.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::Existing;
use synapse_operations::catalog::skills::{CREATE_SKILL, DELETE_SKILL, LIST_SKILLS, ListSkills, SkillSummary};

use crate::page::{Listing, Page};
use crate::ui::{self, control};

pub(crate) async fn show(page: Page) -> Result<Response> {
    let skills =
        page.list(&LIST_SKILLS, ListSkills { name: page.owned_query("name"), cursor: None, limit: None }).await?;
    let body = match (page.query("name"), skills.items.first()) {
        (Some(name), Some(skill)) => one(&page, name, skill),
        _ => all(&page, &skills),
    };
    Ok(super::render(&page, "Skills", body))
}

fn one(page: &Page, name: &str, skill: &SkillSummary) -> Markup {
    let instructions = skill.body.as_deref().unwrap_or_default();
    let save = page.form(&CREATE_SKILL).given("name", name).editing(Existing::key_of("skill", skill)).done("Saved");
    html! {
        section.card {
            h2 { (name) }
            @if page.may(&CREATE_SKILL) {
                (save.with_controls(controls(&skill.description, instructions), "Save"))
            } @else {
                (ui::text(instructions))
            }
        }
        (page.form(&DELETE_SKILL).given("name", name).button("Delete this skill", "danger"))
    }
}

fn all(page: &Page, skills: &Listing<SkillSummary>) -> Markup {
    let advice = html! {
        "A skill is instructions that an agent reads when it needs them. "
        "Write one, and tick it in the agent's settings."
    };
    html! {
        @if skills.items.is_empty() {
            (ui::empty("No skills yet", advice))
        } @else {
            ul.card.rows {
                @for skill in &skills.items { (row(skill)) }
            }
        }
        (skills.next_link)
        (ui::folded_unless(skills.items.is_empty(), "Write a skill", create_form(page)))
    }
}

fn row(skill: &SkillSummary) -> Markup {
    html! {
        li {
            a.main href={ "?name=" (ui::encoded(&skill.name)) } { (skill.name) }
            span.quiet { (skill.description) }
        }
    }
}

fn create_form(page: &Page) -> Markup {
    let controls = html! {
        (control("Name", "name").hint("Letters, digits, `.`, `_` and `-`.").required().line())
        (controls("", ""))
    };
    page.form(&CREATE_SKILL).done("Saved").with_controls(controls, "Save")
}

fn controls(description: &str, instructions: &str) -> Markup {
    html! {
        (control("When to load it", "description").value(description).required().line())
        (control("Instructions", "body").value(instructions).required().area())
    }
}
