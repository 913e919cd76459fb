//! Plans, prices, credits and usage. None of these is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::credits::usage::{self, Sum};
use synapse_accounts::credits::{self, Balance, Entry, in_credits, prices};
use synapse_accounts::plans::{self, Limits};
use synapse_accounts::workspaces;
use synapse_base::words::shorten;
use synapse_base::{Result, Timestamp, refuse};
use synapse_engine::runs;

use super::administration::{Done, Page, PageIn, Where};
use super::memories::Nothing;
use super::workspaces::{Shown, shown};
use crate::operation::{Call, Change};

const USUAL_DAYS: u32 = 30;
const MOST_DAYS: u32 = 366;

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Plan {
    name: String,
    #[serde(flatten)]
    limits: Limits,
}

pub(super) async fn set_plan(_: Call, Plan { name, limits }: Plan) -> Result<Change<Done>> {
    Ok(Change::new(move |tx| async move {
        plans::save(&tx, &name, limits).await?;
        for workspace in plans::workspaces_on(&tx, &name).await? {
            runs::admit(&tx, &workspace).await?;
        }
        let audited = json!({"type": "plan", "name": name, "limits": limits});
        Ok((Done { name }, audited))
    }))
}

pub(super) async fn list_plans(call: Call, _: Nothing) -> Result<Page> {
    Ok(Page::whole(
        plans::list(call.store()).await?.into_iter().map(|(name, limits)| json!(Plan { name, limits: limits.0 })),
    ))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    name: String,
}

pub(super) async fn delete_plan(_: Call, Named { name }: Named) -> Result<Change<Done>> {
    let audited = json!({"type": "plan", "name": name});
    Ok(Change::new(move |tx| async move { plans::delete(&tx, &name).await.map(|()| (Done { name }, audited)) }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Model {
    /// PROVIDER/NAME, PROVIDER/* or *.
    model: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Price {
    #[serde(flatten)]
    of: Model,
    /// Credits for a million input tokens.
    input: u32,
    /// Credits for a million output tokens.
    output: u32,
}

pub(super) async fn set_price(_: Call, Price { of: Model { model }, input, output }: Price) -> Result<Change<Done>> {
    let audited = json!({"type": "price", "name": model, "input": input, "output": output});
    Ok(Change::new(move |tx| async move {
        prices::save(&tx, &model, input, output).await.map(|()| (Done { name: model }, audited))
    }))
}

pub(super) async fn list_prices(call: Call, _: Nothing) -> Result<Page> {
    let all = prices::list(call.store()).await?.into_iter();
    Ok(Page::whole(all.map(|(model, input, output)| json!({"model": model, "input": input, "output": output}))))
}

pub(super) async fn delete_price(_: Call, Model { model }: Model) -> Result<Change<Done>> {
    let audited = json!({"type": "price", "name": model});
    Ok(Change::new(
        move |tx| async move { prices::delete(&tx, &model).await.map(|()| (Done { name: model }, audited)) },
    ))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Grant {
    #[serde(flatten)]
    place: Where,
    /// Below 0, they are taken back.
    credits: i32,
    #[serde(default)]
    note: String,
}

pub(super) async fn grant(call: Call, Grant { place, credits, note }: Grant) -> Result<Change<Shown>> {
    let workspace = workspaces::get(call.store(), &place.resolve(&call).await?).await?;
    if workspace.plan().is_none_or(|plan| plan.credits_a_month.is_none()) {
        refuse!(WrongStatus, "The workspace has no limit on credits. Give it a plan with one first.");
    }
    let (within, note) = (workspace.id.clone(), shorten(&note, 200));
    let change = Change::new(move |tx| async move {
        credits::grant(&tx, &workspace.id, credits, &note).await?;
        Ok((
            shown(&tx, workspace).await?,
            json!({"type": "credits", "name": format!("{credits} credits"), "credits": credits, "note": note}),
        ))
    });
    Ok(change.within(within))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Period {
    #[serde(flatten)]
    place: Where,
    /// Up to today, in UTC. Default 30, at most 366.
    days: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Usage {
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<Plan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    credits_left: Option<f64>,
    by_day: Vec<Value>,
    by_workflow: Vec<Value>,
    by_model: Vec<Value>,
}

pub(super) async fn usage(call: Call, Period { place, days }: Period) -> Result<Usage> {
    let workspace = workspaces::get(call.store(), &place.resolve(&call).await?).await?;
    let (now, back) = (Timestamp::now(), 0..i64::from(days.unwrap_or(USUAL_DAYS).clamp(1, MOST_DAYS)));
    let days: Vec<_> = back.rev().map(|back| Timestamp(now.0 - back * 86_400_000).day()).collect();
    let [mut of_days, of_workflows, of_models] = usage::since(call.store(), &workspace.id, &days[0]).await?;
    let shown = |sum: Sum| {
        json!({
            "name": sum.name,
            "calls": sum.calls,
            "tokens": sum.tokens,
            "credits": in_credits(sum.spent),
            "usd": sum.usd(),
            "unpriced_calls": sum.unpriced_calls,
        })
    };
    let of_day = |name: String| {
        let at = of_days.iter().position(|sum| sum.name == name);
        at.map_or(Sum { name, ..Sum::default() }, |at| of_days.swap_remove(at))
    };
    Ok(Usage {
        credits_left: Balance::of(call.store(), &workspace.id).await?.left(&workspace).map(in_credits),
        plan: workspace.plan().zip(workspace.plan_name).map(|(limits, name)| Plan { name, limits }),
        by_day: days.into_iter().map(of_day).map(shown).collect(),
        by_workflow: of_workflows.into_iter().map(shown).collect(),
        by_model: of_models.into_iter().map(shown).collect(),
    })
}

pub(super) async fn ledger(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let (workspace, rows) = (place.resolve(&call).await?, page.rows(50));
    let item = |Entry { id, at, amount, run_id, details }| {
        let run_id = Some(run_id).filter(|id| !id.is_empty() && !synapse_engine::assistant::owns(id));
        json!({"id": id, "at": at.to_string(), "credits": in_credits(amount), "run_id": run_id, "details": details.0})
    };
    Ok(Page::of(rows, credits::ledger(call.store(), &workspace, page.cursor(), rows).await?.into_iter().map(item)))
}
