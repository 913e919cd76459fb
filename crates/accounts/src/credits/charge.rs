//! What one model call costs. It is always counted as usage, and under a plan it is paid for with credits.

use serde_json::json;
use synapse_base::ids::new_id;
use synapse_base::{Code, Result};
use synapse_store::{Db, Store, Tx, WorkspaceId};
use synapse_tasks::retry_transient;

use super::{Balance, enter, in_credits, prices, usage};
use crate::{Workspace, workspaces};

/// A provider may claim anything.
const MOST_TOKENS: u64 = 100_000_000;

#[derive(Clone)]
pub struct Charge {
    /// Its entry in the ledger, so that it is not paid twice.
    id: String,
    run_id: String,
    /// The name of the workflow or the agent.
    pub(super) spender: String,
    /// As PROVIDER/NAME.
    pub(super) model: String,
    /// Credits for a million tokens, in and out. `None` without a plan.
    price: Option<(i64, i64)>,
    pub(super) used: Used,
}

#[derive(Clone, Copy, Default)]
pub struct Used {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The provider did not report all of them.
    pub is_estimated: bool,
    /// `None` if the model has no price in dollars.
    pub usd: Option<f64>,
}

impl Charge {
    /// For a call that is about to be made, at the price of this moment.
    pub async fn open(db: &Db, workspace: &Workspace, run_id: &str, spender: String, model: String) -> Result<Self> {
        let price = match workspace.plan() {
            Some(_) => Some(prices::of(db, &model).await?),
            None => None,
        };
        Ok(Self { id: new_id("led"), run_id: run_id.into(), spender, model, price, used: Used::default() })
    }

    pub fn of(self, used: Used) -> Self {
        let input_tokens = used.input_tokens.min(MOST_TOKENS);
        let output_tokens = used.output_tokens.min(MOST_TOKENS);
        Self { used: Used { input_tokens, output_tokens, ..used }, ..self }
    }

    pub fn credits(&self) -> f64 {
        in_credits(self.cost())
    }

    pub(super) fn cost(&self) -> i64 {
        let (input, output) = self.price.unwrap_or_default();
        self.used.input_tokens as i64 * input + self.used.output_tokens as i64 * output
    }

    /// Whether saving it takes the workspace's lock.
    pub fn is_under_a_plan(&self) -> bool {
        self.price.is_some()
    }

    /// Without a plan this is one statement.
    pub async fn save(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        if self.is_under_a_plan() && !self.pay(tx, workspace).await? {
            return Ok(());
        }
        usage::add(tx, workspace, self).await
    }

    /// For a call whose reply no commit saves.
    pub async fn save_alone(&self, store: &Store, workspace: &WorkspaceId) -> Result<()> {
        let save = || {
            let (charge, workspace) = (self.clone(), workspace.clone());
            store.write(|tx| async move { charge.save(&tx, &workspace).await })
        };
        match retry_transient(save).await {
            Err(deleted) if deleted.code == Code::NotFound => Ok(()),
            saved => saved,
        }
    }

    /// False if it was paid before.
    async fn pay(&self, tx: &Tx, id: &WorkspaceId) -> Result<bool> {
        workspaces::lock(tx, id).await?;
        let (workspace, mut balance) = (workspaces::get(tx, id).await?, Balance::of(tx, id).await?);
        let mut details = json!({
            "spender": self.spender,
            "model": self.model,
            "input_tokens": self.used.input_tokens,
            "output_tokens": self.used.output_tokens,
        });
        if self.used.is_estimated {
            details["estimated"] = true.into();
        }
        let cost = self.cost();
        if !enter(tx, id, &self.id, -cost, &self.run_id, details).await? {
            return Ok(false);
        }
        let debt = (-balance.granted).max(0);
        let from_plan = balance.left_of_plan(&workspace).map_or(cost, |left| left.min(cost + debt));
        balance.spent_of_plan += from_plan;
        balance.granted -= cost - from_plan;
        balance.save(tx, id).await.map(|()| true)
    }
}
