//! The things that a form lets a person pick from.
//!
//! A workspace may have thousands. So a control offers the first few and those that are chosen, and links to the same
//! page with all of them.

use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_base::limits::PAGE_ITEMS;
use synapse_operations::catalog::agents::{GET_AGENT, GetAgent, LIST_AGENTS};
use synapse_operations::catalog::knowledge::{GET_KNOWLEDGE_BASE, KnowledgeBaseRef, LIST_KNOWLEDGE_BASES};
use synapse_operations::catalog::skills::{LIST_SKILLS, ListSkills};
use synapse_operations::catalog::tools::LIST_TOOLS;
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow, LIST_ORCHESTRATIONS};
use synapse_operations::{Operation, PageRequest, PagedArguments, PagedResult};

use crate::page::{Page, if_found};
use crate::ui::{Choice, Choices, Shortening};

/// A control offers this many of each kind at first.
const FIRST_FEW: u32 = 50;
/// This parameter of the address names the one control that offers everything.
const SHOW_ALL: &str = "all";

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Workflow,
    Agent,
    Tool,
    Skill,
    KnowledgeBase,
}

pub(crate) const RUNNABLE: &[Kind] = &[Kind::Workflow, Kind::Agent];

#[derive(Clone, Copy, PartialEq)]
enum Amount {
    FirstFew,
    All,
}

/// Returns what a control offers. `control` is a name that no other control of the page has.
pub(crate) async fn of(page: &Page, kinds: &[Kind], control: &str, chosen: &[&str]) -> Result<Choices> {
    let first_few = Things::read(page, kinds, Amount::FirstFew).await?;
    if !first_few.has_more {
        return Ok(first_few.listed.into());
    }
    let id = format!("all-{control}");
    if page.query(SHOW_ALL) == Some(control) {
        let listed = Things::read(page, kinds, Amount::All).await?.listed;
        return Ok(Choices { listed, shortening: Some(Shortening { id, address_of_all: None }) });
    }
    let mut listed = Vec::new();
    for &value in chosen {
        if first_few.listed.iter().all(|choice| choice.value != value) {
            listed.extend(find(page, kinds, value).await?);
        }
    }
    listed.extend(first_few.listed);
    let address = format!("{}#{id}", page.with_parameter(SHOW_ALL, control));
    Ok(Choices { listed, shortening: Some(Shortening { id, address_of_all: Some(address) }) })
}

/// Is like [`of`], for the control of a field of `document`. The field holds one reference, or a list of them.
pub(crate) async fn of_field(page: &Page, kinds: &[Kind], document: &Object, field: &str) -> Result<Choices> {
    let value = document.get(field).unwrap_or_default();
    let chosen: Vec<&str> = json::items(value).chain([value]).filter_map(|one| one.as_str()).collect();
    of(page, kinds, field, &chosen).await
}

/// Looks up a thing that is chosen and is not among the first few.
async fn find(page: &Page, kinds: &[Kind], reference: &str) -> Result<Option<Choice>> {
    for kind in kinds {
        if let Some(name) = if_found(kind.name_of(page, reference.into()).await)? {
            return Ok(Some(Choice::new(reference, &name)));
        }
    }
    Ok(None)
}

impl Kind {
    async fn name_of(self, page: &Page, reference: String) -> Result<String> {
        let name = match self {
            Self::Workflow => {
                page.call(&GET_ORCHESTRATION, GetWorkflow { orchestration_id: reference, version: None }).await?.name
            }
            Self::Agent => page.call(&GET_AGENT, GetAgent { agent_id: reference, version: None }).await?.name().into(),
            Self::KnowledgeBase => page.call(&GET_KNOWLEDGE_BASE, KnowledgeBaseRef { kb: reference }).await?.name,
            Self::Tool | Self::Skill => reference,
        };
        Ok(name)
    }
}

struct Things<'p> {
    page: &'p Page,
    amount: Amount,
    listed: Vec<Choice>,
    has_more: bool,
}

impl<'p> Things<'p> {
    async fn read(page: &'p Page, kinds: &[Kind], amount: Amount) -> Result<Self> {
        let mut things = Self { page, amount, listed: Vec::new(), has_more: false };
        let limit = Some(if amount == Amount::All { PAGE_ITEMS } else { FIRST_FEW });
        for kind in kinds {
            let request = PageRequest { cursor: None, limit };
            match kind {
                Kind::Workflow => {
                    things.add(&LIST_ORCHESTRATIONS, request, |one| Choice::new(&one.id, &one.name)).await?
                }
                Kind::Agent => things.add(&LIST_AGENTS, request, |one| Choice::new(&one.id, &one.name)).await?,
                Kind::Tool => things.add(&LIST_TOOLS, request, |one| Choice::plain(&one.name)).await?,
                Kind::Skill => {
                    let request = ListSkills { name: None, cursor: None, limit };
                    things.add(&LIST_SKILLS, request, |one| Choice::plain(&one.name)).await?;
                }
                Kind::KnowledgeBase => {
                    things.add(&LIST_KNOWLEDGE_BASES, request, |one| Choice::new(&one.id, &one.name)).await?;
                }
            }
        }
        Ok(things)
    }

    /// Adds nothing for someone who may not see the list.
    async fn add<A, R>(
        &mut self,
        list: &'static Operation<A, R>,
        arguments: A,
        to_choice: fn(&R::Item) -> Choice,
    ) -> Result<()>
    where
        A: PagedArguments + Clone + Send,
        R: PagedResult,
    {
        let page = self.page;
        if !page.may(list) {
            return Ok(());
        }
        let items = match self.amount {
            Amount::All => page.operations.call_for_all(&page.context, list, arguments).await?,
            Amount::FirstFew => {
                let first = page.call(list, arguments).await?.into_page();
                self.has_more |= first.next_cursor.is_some();
                first.items
            }
        };
        self.listed.extend(items.iter().map(to_choice));
        Ok(())
    }
}
