//! Defining the plans that limit what a workspace may use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::{Role, plans};
use synapse_base::Result;
use synapse_engine::places;
use synapse_store::Db;

use crate::catalog::common::{Affected, NoArguments};
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Page, define};

pub use synapse_accounts::plans::Limits as PlanLimits;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub name: String,
    #[serde(flatten)]
    pub limits: PlanLimits,
}

pub static SET_PLAN: Operation<Plan, Affected> = define(
    "set_plan",
    Role::Operator,
    Effect::Replaces,
    "Define a plan, or replace the one of this name. A limit that is left out is none.",
)
.not_over_mcp()
.changes(&set_plan);

async fn set_plan(context: OperationContext, Plan { name, limits }: Plan) -> Result<Change<Affected>> {
    Ok(Change::new(move |tx| async move {
        if let Some(guard) = &context.replace_guard
            && let Some(current) = all_plans(&tx).await?.iter().find(|plan| plan.name == name)
        {
            let key = Existing::key_of("plan", current);
            guard.note(Existing { key, ..Existing::named("plan", &name, "all of its limits") });
        }
        plans::save(&tx, &name, limits).await?;
        // The new limits may have room for runs that are queued.
        for workspace in plans::workspaces_on(&tx, &name).await? {
            places::admit(&tx, &workspace).await?;
        }
        Ok(Audited::new(Affected { name: name.clone() }, AuditTarget::Plan { name, limits: Some(limits) }))
    }))
}

pub static LIST_PLANS: Operation<NoArguments, Page<Plan>> =
    define("list_plans", Role::Operator, Effect::Reads, "List the plans.").not_over_mcp().calls(&list_plans);

async fn list_plans(context: OperationContext, _: NoArguments) -> Result<Page<Plan>> {
    Ok(Page::whole(all_plans(context.store()).await?))
}

async fn all_plans(db: &Db) -> Result<Vec<Plan>> {
    Ok(plans::list(db).await?.into_iter().map(|(name, limits)| Plan { name, limits: limits.0 }).collect())
}

pub static DELETE_PLAN: Operation<PlanRef, Affected> =
    define("delete_plan", Role::Operator, Effect::Deletes, "Delete a plan that no workspace is on.")
        .not_over_mcp()
        .changes(&delete_plan);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PlanRef {
    pub name: String,
}

async fn delete_plan(_: OperationContext, PlanRef { name }: PlanRef) -> Result<Change<Affected>> {
    Ok(Change::new(move |tx| async move {
        plans::delete(&tx, &name).await?;
        Ok(Audited::new(Affected { name: name.clone() }, AuditTarget::Plan { name, limits: None }))
    }))
}
