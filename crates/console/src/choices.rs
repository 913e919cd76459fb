//! The things that a form lets a person pick from.

use synapse_base::Result;
use synapse_base::json::Object;
use synapse_operations::PageRequest;
use synapse_operations::catalog::agents::LIST_AGENTS;
use synapse_operations::catalog::knowledge::LIST_KNOWLEDGE_BASES;
use synapse_operations::catalog::skills::{LIST_SKILLS, ListSkills};
use synapse_operations::catalog::tools::LIST_TOOLS;
use synapse_operations::catalog::workflows::LIST_ORCHESTRATIONS;

use crate::documents;
use crate::page::{LARGEST_PAGE, Page};
use crate::ui::Choice;

const IN_LARGE_PAGES: PageRequest = PageRequest { cursor: None, limit: Some(LARGEST_PAGE) };

pub(crate) async fn workflows(page: &Page) -> Result<Vec<Choice>> {
    let workflows = page.whole_list(&LIST_ORCHESTRATIONS, IN_LARGE_PAGES).await?;
    Ok(workflows.iter().map(|workflow| Choice::new(&workflow.id, &workflow.name)).collect())
}

pub(crate) async fn agents(page: &Page) -> Result<Vec<Choice>> {
    let agents = page.whole_list(&LIST_AGENTS, IN_LARGE_PAGES).await?;
    Ok(agents.iter().map(|agent| Choice::new(&agent.id, &agent.name)).collect())
}

pub(crate) async fn workflows_and_agents(page: &Page) -> Result<Vec<Choice>> {
    let mut choices = workflows(page).await?;
    choices.extend(agents(page).await?);
    Ok(choices)
}

pub(crate) async fn tools(page: &Page) -> Result<Vec<Choice>> {
    let tools = page.whole_list(&LIST_TOOLS, IN_LARGE_PAGES).await?;
    Ok(tools.iter().map(|tool| Choice::plain(&tool.name)).collect())
}

pub(crate) async fn skills(page: &Page) -> Result<Vec<Choice>> {
    let arguments = ListSkills { name: None, cursor: None, limit: Some(LARGEST_PAGE) };
    let skills = page.whole_list(&LIST_SKILLS, arguments).await?;
    Ok(skills.iter().map(|skill| Choice::plain(&skill.name)).collect())
}

pub(crate) async fn knowledge_bases(page: &Page) -> Result<Vec<Choice>> {
    let bases = page.whole_list(&LIST_KNOWLEDGE_BASES, IN_LARGE_PAGES).await?;
    Ok(bases.iter().map(|base| Choice::new(&base.id, &base.name)).collect())
}

pub(crate) fn steps(workflow: &Object) -> Vec<Choice> {
    documents::steps(workflow).map(|step| Choice::new(documents::step_id(step), documents::step_name(step))).collect()
}
