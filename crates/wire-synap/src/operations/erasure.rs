//! Erasing a user, a customer or a conversation, and the receipt for that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::ids::new_uuid;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Error, Result, refuse};
use synapse_memory::conversations::Conversation;
use synapse_memory::erase::{self, Counts};
use synapse_memory::{Ids, Level, Scope};
use synapse_operations::catalog::memory::erasing::{self, Leftovers};
use synapse_operations::pipeline::{
    AuditTarget, Audited, Change, Effect, Operation, OperationContext, define, non_empty, to_object,
};
use synapse_store::{Db, Tx};

use super::instance::instance_id;

/// A receipt is stored in this very shape.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErasureReceipt {
    /// A dry run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_id: Option<String>,
    pub status: ErasureStatus,
    pub scope: ErasedScope,
    pub dry_run: bool,
    pub found: bool,
    /// How many `memories`, `conversations`, `messages` and `ingestions` there were.
    #[schemars(with = "Object")]
    pub counts: Counts,
    pub fully_removed: bool,
    /// This is always false, because one call erases everything.
    #[serde(rename = "continue")]
    pub needs_another_call: bool,
    pub memories_kept: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    pub leftovers: Leftovers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasureStatus {
    DryRun,
    Complete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasedScope {
    User,
    Customer,
    Conversation,
}

impl ErasureReceipt {
    /// Without a `deletion_id`, it is the receipt of a dry run.
    fn new(deletion_id: Option<String>, scope: ErasedScope, counts: Counts) -> Self {
        let dry_run = deletion_id.is_none();
        let memories_kept = scope == ErasedScope::Conversation;
        Self {
            deletion_id,
            status: if dry_run { ErasureStatus::DryRun } else { ErasureStatus::Complete },
            scope,
            dry_run,
            found: counts != Counts::default(),
            counts,
            fully_removed: !dry_run,
            needs_another_call: false,
            memories_kept,
            note: memories_kept.then(|| "The memories drawn from the conversation are kept.".into()),
            leftovers: Leftovers::default(),
        }
    }

    fn report_leftovers(&mut self) {
        self.leftovers = Leftovers::present();
        self.fully_removed = false;
    }

    fn audit_target(&self) -> AuditTarget {
        let counts = self.counts;
        match self.scope {
            ErasedScope::User => AuditTarget::ErasedUser { counts },
            ErasedScope::Customer => AuditTarget::ErasedCustomer { counts },
            ErasedScope::Conversation => AuditTarget::ErasedConversation { counts },
        }
    }
}

pub static ERASE_DATA: Operation<EraseData, ErasureReceipt> =
    define("erase_data", Role::Runner, Effect::Deletes, "Erase a user, a customer or a conversation.")
        .memory_route()
        .changes(&erase_data);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct EraseData {
    // This stays text, because Synap's clients expect `invalid_scope` for an unknown one.
    /// user, customer or conversation.
    pub scope: String,
    /// The person's stable id, the same in every call. Calls with no id share one memory.
    pub user_id: Option<String>,
    /// Their organisation's id, if the workspace keeps customers apart.
    pub customer_id: Option<String>,
    pub conversation_id: Option<String>,
    pub instance_id: Option<String>,
    #[serde(default)]
    pub dry_run: bool,
    /// The id that is being erased, once more.
    pub confirm: Option<String>,
}

/// What a request asks to erase.
struct Subject {
    kind: ErasedScope,
    /// The id that `confirm` must repeat.
    id: Option<String>,
    scope: Scope,
    conversation: Option<Conversation>,
}

impl Subject {
    fn named_by(arguments: &EraseData, context: &OperationContext) -> Result<Self> {
        let given = Ids { user_id: arguments.user_id.clone(), customer_id: arguments.customer_id.clone() };
        let ids = context.fixed_ids.apply(given)?;
        let scope = ids.clone().scope_in(context.workspace())?;
        match (arguments.scope.as_str(), scope.level, arguments.conversation_id.clone()) {
            ("user", Level::User, None) => {
                Ok(Self { kind: ErasedScope::User, id: ids.user_id, scope, conversation: None })
            }
            ("conversation", Level::User, Some(id)) => {
                let conversation = Some(Conversation::new(scope.clone(), id.clone())?);
                Ok(Self { kind: ErasedScope::Conversation, id: Some(id), scope, conversation })
            }
            ("customer", Level::Customer, None) if context.caller.role < Role::Builder => {
                refuse!(Forbidden, "This key cannot erase a whole customer. Use one of the role builder or above.")
            }
            ("customer", Level::Customer, None) => {
                Ok(Self { kind: ErasedScope::Customer, id: ids.customer_id, scope, conversation: None })
            }
            _ => refuse!(
                InvalidScope,
                "The ids do not match `scope`, so nothing was erased. `user` takes `user_id`; `conversation` takes \
                 that and `conversation_id`; `customer` takes `customer_id` alone."
            ),
        }
    }

    async fn count(&self, db: &Db) -> Result<Counts> {
        match &self.conversation {
            Some(conversation) => erasing::count_conversation(db, conversation).await,
            None => erasing::count_everything(db, &self.scope).await,
        }
    }

    async fn erase(&self, tx: &Tx) -> Result<Counts> {
        match &self.conversation {
            Some(conversation) => erasing::erase_conversation(tx, conversation).await,
            None => erasing::erase_everything(tx, &self.scope).await,
        }
    }
}

async fn erase_data(context: OperationContext, arguments: EraseData) -> Result<Change<ErasureReceipt>> {
    if non_empty(arguments.instance_id.as_deref()).is_some_and(|given| given != instance_id(context.workspace_id())) {
        refuse!(InvalidArguments, "`instance_id` is not this key's instance, so nothing was erased. Leave it out.");
    }
    let subject = Subject::named_by(&arguments, &context)?;
    if arguments.dry_run {
        let counts = subject.count(context.store()).await?;
        return Ok(Change::none(ErasureReceipt::new(None, subject.kind, counts)));
    }
    if arguments.confirm != subject.id {
        refuse!(
            InvalidArguments,
            "Nothing was erased. Set `confirm` to the id of the {}, or `dry_run` to see what would go.",
            arguments.scope
        );
    }
    let change = Change::new(move |tx| async move {
        let deletion_id = new_uuid();
        let receipt = ErasureReceipt::new(Some(deletion_id.clone()), subject.kind, subject.erase(&tx).await?);
        erase::save_receipt(&tx, &subject.scope, &deletion_id, &to_object(&receipt)?).await?;
        let target = receipt.audit_target();
        Ok(Audited::new(receipt, target))
    });
    Ok(change.erasing(ErasureReceipt::report_leftovers))
}

pub static GET_ERASURE: Operation<ErasureRef, ErasureReceipt> =
    define("get_erasure", Role::Runner, Effect::Reads, "The receipt of an erasure.").memory_route().calls(&get_erasure);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ErasureRef {
    pub deletion_id: String,
}

async fn get_erasure(context: OperationContext, ErasureRef { deletion_id }: ErasureRef) -> Result<ErasureReceipt> {
    let Some(stored) = erase::receipt(context.store(), context.workspace_id(), &deletion_id).await? else {
        refuse!(NotFound, "There is no erasure {}.", quote(&deletion_id));
    };
    let mut receipt = ErasureReceipt::deserialize(Value::Object(stored)).map_err(Error::internal)?;
    if !context.store().finish_scrubbing().await {
        receipt.report_leftovers();
    }
    Ok(receipt)
}
