//! What the tokens of each model cost in credits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_accounts::credits::prices;
use synapse_base::Result;
use synapse_base::words::quote;
use synapse_store::Db;

use crate::catalog::common::{Affected, NoArguments};
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Page, define};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    /// PROVIDER/NAME, PROVIDER/* or *.
    pub model: String,
    /// Credits for a million input tokens.
    pub input: u32,
    /// Credits for a million output tokens.
    pub output: u32,
}

pub static SET_PRICE: Operation<Price, Affected> =
    define("set_price", Role::Operator, Effect::Replaces, "Set what a model's tokens cost in credits.")
        .not_over_mcp()
        .changes(&set_price);

async fn set_price(context: OperationContext, Price { model, input, output }: Price) -> Result<Change<Affected>> {
    Ok(Change::new(move |tx| async move {
        if let Some(guard) = &context.replace_guard
            && let Some(current) = all_prices(&tx).await?.iter().find(|price| price.model == model.to_lowercase())
        {
            guard.note(as_existing(current));
        }
        prices::save(&tx, &model, input, output).await?;
        Ok(Audited::new(Affected { name: model.clone() }, AuditTarget::Price { name: model, input, output }))
    }))
}

fn as_existing(Price { model, input, output }: &Price) -> Existing {
    Existing {
        key: Existing::key_by_name("price", model),
        loss: format!("The price of {}, which is {input} in and {output} out", quote(model)),
    }
}

pub static LIST_PRICES: Operation<NoArguments, Page<Price>> =
    define("list_prices", Role::Viewer, Effect::Reads, "List what models' tokens cost in credits.")
        .not_over_mcp()
        .calls(&list_prices);

async fn list_prices(context: OperationContext, _: NoArguments) -> Result<Page<Price>> {
    Ok(Page::whole(all_prices(context.store()).await?))
}

async fn all_prices(db: &Db) -> Result<Vec<Price>> {
    Ok(prices::list(db).await?.into_iter().map(|(model, input, output)| Price { model, input, output }).collect())
}

pub static DELETE_PRICE: Operation<PriceRef, Affected> =
    define("delete_price", Role::Operator, Effect::Deletes, "Delete a price, so that a wider one holds.")
        .not_over_mcp()
        .changes(&delete_price);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PriceRef {
    /// PROVIDER/NAME, PROVIDER/* or *.
    pub model: String,
}

async fn delete_price(_: OperationContext, PriceRef { model }: PriceRef) -> Result<Change<Affected>> {
    Ok(Change::new(move |tx| async move {
        prices::delete(&tx, &model).await?;
        Ok(Audited::new(Affected { name: model.clone() }, AuditTarget::DeletedPrice { name: model }))
    }))
}
