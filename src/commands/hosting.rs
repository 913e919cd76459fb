//! Serving others: workspaces, members, plans and prices.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{items, print_all, print_items, print_line, printable, text};
use crate::cli::{Members, Plans, Prices, Workspaces};
use crate::client::Client;

const WORKSPACE_COLUMNS: [&str; 6] = ["id", "name", "isolation", "lend_providers", "plan", "credits_left"];
const PLAN_COLUMNS: [&str; 5] = ["name", "runs_at_once", "starts_a_minute", "searches_a_minute", "credits_a_month"];

pub async fn workspaces(client: &Client, command: Workspaces) -> Result<()> {
    match command {
        Workspaces::Create { name, isolation, plan, lend_providers } => {
            let arguments =
                json!({"name": name, "isolation": isolation, "plan": plan, "lend_providers": lend_providers});
            print_line(text(&client.call("create_workspace", arguments).await?["id"]));
        }
        Workspaces::List => print_all(client, "list_workspaces", json!({}), WORKSPACE_COLUMNS).await?,
        Workspaces::Set { name, plan, lend_providers } => {
            let arguments = json!({"workspace": name, "plan": plan, "lend_providers": lend_providers});
            print_items(&[client.call("update_workspace", arguments).await?], WORKSPACE_COLUMNS);
        }
        Workspaces::Grant { name, credits, note } => {
            let arguments = json!({"workspace": name, "credits": credits, "note": note});
            print_items(&[client.call("grant_credits", arguments).await?], WORKSPACE_COLUMNS);
        }
        Workspaces::Export { name } => {
            let mut page = json!({"next_cursor": ""});
            while page["next_cursor"].is_string() {
                page =
                    client.call("export_workspace", json!({"workspace": name, "cursor": page["next_cursor"]})).await?;
                items(&page["items"]).for_each(|row| print_line(&row.to_string()));
            }
        }
        Workspaces::Delete { name, yes } => {
            let preview = client.call("delete_workspace", json!({"workspace": name})).await?;
            if !yes {
                bail!("Nothing was deleted. {} Then add --yes.", text(&preview["preview"]["note"]));
            }
            done(
                client,
                "Deleted",
                "delete_workspace",
                json!({"workspace": name, "confirm_token": preview["confirm_token"]}),
            )
            .await?;
        }
    }
    Ok(())
}

pub async fn members(client: &Client, command: Members, workspace: Option<String>) -> Result<()> {
    let link = match command {
        Members::Invite { email, role } => {
            client.call("invite_member", json!({"email": email, "role": role, "workspace": workspace})).await?
        }
        Members::Reset { email } => client.call("create_password_link", json!({"email": email})).await?,
        Members::List => {
            return print_all(
                client,
                "list_members",
                json!({"workspace": workspace}),
                ["email", "name", "role", "invited_until"],
            )
            .await;
        }
        Members::Set { email, role } => {
            return done(
                client,
                "Changed",
                "set_member_role",
                json!({"email": email, "role": role, "workspace": workspace}),
            )
            .await;
        }
        Members::Remove { email } => {
            return done(client, "Removed", "remove_member", json!({"email": email, "workspace": workspace})).await;
        }
    };
    print_line(text(&link["url"]));
    Ok(())
}

pub async fn plans(client: &Client, command: Plans) -> Result<()> {
    match command {
        Plans::Set { name, runs_at_once, starts_a_minute, searches_a_minute, credits_a_month } => {
            let all = client.call("list_plans", json!({})).await?;
            let mut plan =
                items(&all["items"]).find(|plan| plan["name"] == name).cloned().unwrap_or(json!({"name": name}));
            for (key, given) in
                PLAN_COLUMNS[1..].iter().zip([runs_at_once, starts_a_minute, searches_a_minute, credits_a_month])
            {
                plan[key] = given.map_or(plan[key].take(), |limit| limit.0.into());
            }
            client.call("set_plan", plan.clone()).await.map(|_| print_items(&[plan], PLAN_COLUMNS))
        }
        Plans::List => print_all(client, "list_plans", json!({}), PLAN_COLUMNS).await,
        Plans::Delete { name } => done(client, "Deleted", "delete_plan", json!({"name": name})).await,
    }
}

pub async fn prices(client: &Client, command: Prices) -> Result<()> {
    match command {
        Prices::Set { model, input, output } => {
            done(client, "Set", "set_price", json!({"model": model, "input": input, "output": output})).await
        }
        Prices::List => print_all(client, "list_prices", json!({}), ["model", "input", "output"]).await,
        Prices::Delete { model } => done(client, "Deleted", "delete_price", json!({"model": model})).await,
    }
}

async fn done(client: &Client, verb: &str, operation: &str, arguments: Value) -> Result<()> {
    let result = client.call(operation, arguments.clone()).await?;
    print_line(&printable(&format!("{verb} {}", result["name"].as_str().unwrap_or(text(&arguments["workspace"])))));
    Ok(())
}
