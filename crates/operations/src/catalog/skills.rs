//! Making, reading and deleting skills.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_definitions::agents::SKILLS;
use synapse_deletion::ensure_skill_unused;
use synapse_workflow::format::agent::Skill;

use crate::pipeline::{
    AuditTarget, Audited, Change, DefinitionVersion, Delete, DeleteOutcome, Deletion, Effect, Existing, Operation,
    OperationContext, PageBuilder, define, non_empty, paged_arguments, paged_result,
};

pub static CREATE_SKILL: Operation<CreateSkill, SavedSkill> = define(
    "create_skill",
    Role::Builder,
    Effect::Replaces,
    "Write instructions that agents load when they need them, or replace the skill of this name. Name it in an \
     agent's `skills`.",
)
.changes(&create_skill);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct CreateSkill {
    /// Letters, digits, ., _ and -.
    pub name: String,
    /// When to load it. Agents see only this until they do.
    pub description: String,
    /// Markdown.
    pub body: String,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct SavedSkill {
    /// A skill's id is its name.
    pub id: String,
    pub name: String,
    pub version: u32,
    pub warnings: Vec<String>,
}

async fn create_skill(context: OperationContext, arguments: CreateSkill) -> Result<Change<SavedSkill>> {
    let skill = Skill { name: arguments.name, description: arguments.description, body: arguments.body }.checked()?;
    Ok(Change::new(move |tx| async move {
        let name = &skill.name;
        if let Some(guard) = &context.replace_guard
            && let Some(current) = SKILLS.find(&tx, context.workspace_id(), name).await?
        {
            let key = Existing::key_of("skill", &SkillSummary::with_body(current.definition));
            guard.note(Existing { key, ..Existing::skill(name) });
        }
        let version = SKILLS.save(&tx, context.workspace_id(), name, name, &skill).await?;
        let saved = SavedSkill { id: name.clone(), name: name.clone(), version, warnings: Vec::new() };
        Ok(Audited::new(saved, AuditTarget::Skill(DefinitionVersion::new(name, name, version))))
    }))
}

pub static LIST_SKILLS: Operation<ListSkills, SkillList> =
    define("list_skills", Role::Viewer, Effect::Reads, "List the skills, or with `name` read one.")
        .readable_in_parts()
        .calls(&list_skills);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ListSkills {
    pub name: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListSkills);

#[derive(Clone, Serialize, JsonSchema)]
pub struct SkillList {
    pub skills: Vec<SkillSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

paged_result!(SkillList, skills, SkillSummary);

#[derive(Clone, Serialize, JsonSchema)]
pub struct SkillSummary {
    pub name: String,
    pub description: String,
    /// This is given only for a skill that was asked for by `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}

impl SkillSummary {
    fn with_body(skill: Skill) -> Self {
        Self { name: skill.name, description: skill.description, body: Some(skill.body) }
    }
}

async fn list_skills(context: OperationContext, arguments: ListSkills) -> Result<SkillList> {
    if let Some(name) = non_empty(arguments.name) {
        let stored = SKILLS.get(context.store(), context.workspace_id(), &name).await?;
        return Ok(SkillList { skills: vec![SkillSummary::with_body(stored.definition)], next_cursor: None });
    }
    let after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 50);
    for stored in SKILLS.list(context.store(), context.workspace_id(), &after, page.rows_to_fetch()).await? {
        let summary = SkillSummary { name: stored.name, description: stored.definition.description, body: None };
        page.push(stored.id, summary);
    }
    let page = page.finish();
    Ok(SkillList { skills: page.items, next_cursor: page.next_cursor })
}

pub static DELETE_SKILL: Operation<Delete<SkillRef>, DeleteOutcome> = define(
    "delete_skill",
    Role::Builder,
    Effect::Deletes,
    "Delete a skill. Call twice: a preview gives the confirm_token.",
)
.deletes(&delete_skill);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SkillRef {
    pub name: String,
}

async fn delete_skill(context: OperationContext, SkillRef { name }: SkillRef) -> Result<Deletion> {
    let workspace = context.workspace_id().clone();
    let skill = SKILLS.get(context.store(), &workspace, &name).await?;
    ensure_skill_unused(context.store(), &workspace, &skill.name).await?;
    let target = AuditTarget::Skill(DefinitionVersion::of(&skill));
    Deletion::of(target, "Runs that have begun can still load it.", |tx| async move {
        ensure_skill_unused(&tx, &workspace, &skill.name).await?;
        SKILLS.retire(&tx, &workspace, &skill).await
    })
}
