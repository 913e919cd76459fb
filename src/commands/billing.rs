//! `synapse plans` and `synapse prices`: what a workspace is allowed, and what its model calls cost.

use anyhow::Result;
use synapse_operations::catalog::billing::{
    DELETE_PLAN, DELETE_PRICE, LIST_PLANS, LIST_PRICES, Plan, PlanRef, Price, PriceRef, SET_PLAN, SET_PRICE,
};
use synapse_operations::catalog::common::NoArguments;

use crate::cli::{Limit, PlanChanges, Plans, Prices};
use crate::client::Client;
use crate::output::{or_dash, print_done, print_table};

pub async fn plans(client: Client, command: Plans) -> Result<()> {
    match command {
        Plans::Set(changes) => set_plan(&client, changes).await?,
        Plans::List => print_plans(client.call(&LIST_PLANS, NoArguments {}).await?.items),
        Plans::Delete { name } => {
            let plan = client.call(&DELETE_PLAN, PlanRef { name }).await?;
            print_done("Deleted", &plan.name);
        }
    }
    Ok(())
}

/// The operation replaces every limit of a plan. So the limits that were not given are read first, and sent again.
async fn set_plan(client: &Client, changes: PlanChanges) -> Result<()> {
    let plans = client.call(&LIST_PLANS, NoArguments {}).await?.items;
    let existing = plans.into_iter().find(|plan| plan.name == changes.name);
    let mut limits = existing.map(|plan| plan.limits).unwrap_or_default();
    change_if_given(&mut limits.runs_at_once, changes.runs_at_once);
    change_if_given(&mut limits.starts_a_minute, changes.starts_a_minute);
    change_if_given(&mut limits.searches_a_minute, changes.searches_a_minute);
    change_if_given(&mut limits.credits_a_month, changes.credits_a_month);

    let plan = Plan { name: changes.name, limits };
    client.call(&SET_PLAN, plan.clone()).await?;
    print_plans(vec![plan]);
    Ok(())
}

fn change_if_given(limit: &mut Option<u32>, given: Option<Limit>) {
    if let Some(Limit(count)) = given {
        *limit = count;
    }
}

fn print_plans(plans: Vec<Plan>) {
    let rows = plans.into_iter().map(|Plan { name, limits }| {
        [
            name,
            or_dash(limits.runs_at_once),
            or_dash(limits.starts_a_minute),
            or_dash(limits.searches_a_minute),
            or_dash(limits.credits_a_month),
        ]
    });
    print_table(["NAME", "RUNS AT ONCE", "STARTS A MINUTE", "SEARCHES A MINUTE", "CREDITS A MONTH"], rows);
}

pub async fn prices(client: Client, command: Prices) -> Result<()> {
    match command {
        Prices::Set { model, input, output } => {
            let price = client.call(&SET_PRICE, Price { model, input, output }).await?;
            print_done("Set", &price.name);
        }
        Prices::List => {
            let prices = client.call(&LIST_PRICES, NoArguments {}).await?.items;
            let rows = prices.into_iter().map(|price| [price.model, price.input.to_string(), price.output.to_string()]);
            print_table(["MODEL", "INPUT", "OUTPUT"], rows);
        }
        Prices::Delete { model } => {
            let price = client.call(&DELETE_PRICE, PriceRef { model }).await?;
            print_done("Deleted", &price.name);
        }
    }
    Ok(())
}
