//! What one model call costs. It is always counted as usage, and under a plan it is paid for with credits.

use serde_json::json;
use synapse_base::ids::{RunId, new_id};
use synapse_base::{Code, Result};
use synapse_store::{Db, Store, Tx, WorkspaceId};
use synapse_tasks::retry_transient;

use super::balance::{Balance, in_credits};
use super::prices::{self, Price};
use super::{ledger, usage};
use crate::{Workspace, workspaces};

/// A provider may report any number, so a count is capped.
const MOST_TOKENS: u64 = 100_000_000;

#[derive(Clone)]
pub struct Charge {
    /// The id of its entry in the ledger, which keeps it from being paid twice.
    id: String,
    run_id: Option<RunId>,
    /// The name of the workflow or the agent.
    spender: String,
    /// The model, in the form PROVIDER/NAME.
    model: String,
    /// A workspace without a plan has no price.
    price: Option<Price>,
    used: Used,
}

#[derive(Clone, Copy, Default)]
pub struct Used {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The provider did not report all of them.
    pub is_estimated: bool,
    /// This is `None` if the model has no price in dollars.
    pub usd: Option<f64>,
}

impl Charge {
    /// Opens the charge for a call that is about to be made, at the price of this moment. Every admin can read
    /// `run_id` in the ledger.
    pub async fn open(
        db: &Db,
        workspace: &Workspace,
        run_id: Option<&RunId>,
        spender: String,
        model: String,
    ) -> Result<Self> {
        let price = match workspace.plan() {
            Some(_) => Some(prices::of(db, &model).await?),
            None => None,
        };
        Ok(Self { id: new_id("led"), run_id: run_id.cloned(), spender, model, price, used: Used::default() })
    }

    /// Sets what the call has used.
    pub fn of(self, used: Used) -> Self {
        let input_tokens = used.input_tokens.min(MOST_TOKENS);
        let output_tokens = used.output_tokens.min(MOST_TOKENS);
        Self { used: Used { input_tokens, output_tokens, ..used }, ..self }
    }

    pub fn credits(&self) -> f64 {
        in_credits(self.cost())
    }

    /// The cost in millionths of a credit.
    fn cost(&self) -> i64 {
        let Some(price) = self.price else { return 0 };
        self.used.input_tokens as i64 * price.input + self.used.output_tokens as i64 * price.output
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
        let call = usage::ModelCall {
            spender: &self.spender,
            model: &self.model,
            tokens: self.used.input_tokens + self.used.output_tokens,
            cost: self.cost(),
            usd: self.used.usd,
        };
        usage::add(tx, workspace, call).await
    }

    /// Saves the charge in its own transaction, for a call whose reply no commit saves.
    pub async fn save_alone(&self, store: &Store, workspace: &WorkspaceId) -> Result<()> {
        let save = || {
            let charge = self.clone();
            let workspace = workspace.clone();
            store.write(|tx| async move { charge.save(&tx, &workspace).await })
        };
        match retry_transient(save).await {
            Err(deleted) if deleted.code == Code::NotFound => Ok(()),
            saved => saved,
        }
    }

    /// Returns false if the charge was paid before.
    async fn pay(&self, tx: &Tx, id: &WorkspaceId) -> Result<bool> {
        workspaces::lock(tx, id).await?;
        let workspace = workspaces::get(tx, id).await?;
        let mut balance = Balance::of(tx, id).await?;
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
        let is_new = ledger::add(tx, id, &self.id, -cost, self.run_id.as_ref(), details).await?;
        if is_new {
            balance.spend(&workspace, cost);
            balance.save(tx, id).await?;
        }
        Ok(is_new)
    }
}
