//! Making, reading and deleting skills.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_engine::agents::SKILLS;
use synapse_engine::in_use;
use synapse_workflow::format::agent::Skill;

use super::agents::described;
use super::workflow_edits::Version;
use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};
use crate::size::{PartRequest, WholeOrPart};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Create {
    /// Letters, digits, ., _ and -.
    name: String,
    /// When to load it. Agents see only this until they do.
    description: String,
    /// Markdown.
    body: String,
}

pub(super) async fn create(call: Call, Create { name, description, body }: Create) -> Result<Change<Version>> {
    let skill = Skill { name, description, body }.checked()?;
    Ok(Change::new(move |tx| async move {
        let version = SKILLS.save(&tx, call.workspace(), (&skill.name, &skill.name), &skill).await?;
        let saved = Version { id: skill.name.clone(), name: skill.name, version, tool: None, warnings: Vec::new() };
        let audited = saved.audited("skill");
        Ok((saved, audited))
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    name: Option<String>,
    #[serde(flatten)]
    page: PageRequest,
    #[serde(flatten)]
    part: PartRequest,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    #[schemars(with = "Vec<Object>")]
    skills: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(call: Call, List { name, page: request, part }: List) -> Result<WholeOrPart<Listing>> {
    if let Some(name) = name.filter(|name| !name.is_empty()) {
        let skill = SKILLS.get(call.store(), call.workspace(), &name).await?.definition;
        return part.apply(Listing { skills: vec![json!(skill)], next_cursor: None });
    }
    let rows = request.rows(50);
    let found = SKILLS.list(call.store(), call.workspace(), request.cursor().unwrap_or_default(), rows).await?;
    let listed = found
        .into_iter()
        .map(|skill| (skill.id, json!({"name": skill.name, "description": skill.definition.description})));
    let (skills, next_cursor) = page(rows, listed);
    part.apply(Listing { skills, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    name: String,
}

impl Deletable for Named {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let workspace = call.workspace().clone();
        let skill = SKILLS.get(call.store(), &workspace, &self.name).await?;
        in_use::refuse_for_skill(call.store(), &workspace, &skill.name).await?;
        let target = described("skill", &skill);
        let change = Change::new(move |tx| async move {
            in_use::refuse_for_skill(&tx, &workspace, &skill.name).await?;
            SKILLS.retire(&tx, &workspace, &skill).await.map(|()| ((), described("skill", &skill)))
        });
        Ok(Deletion {
            will_delete: target.clone(),
            note: "Runs that have begun can still load it.",
            identity: target,
            change,
        })
    }
}
