//! Who made a service's key. The maker has seen its secret, so the key does not count as a second person.

use synapse_base::Result;
use synapse_base::ids::ActorId;
use synapse_store::{Db, WorkspaceId, row, sql};

use crate::keys::OPERATOR_ID;

row! {
    /// The first actor in a chain of makers, not counting the operator.
    struct FirstMaker {
        identity: String,
        /// This is the operator's id, or else empty.
        maker_id: ActorId,
    }
}

/// Whether two actors are one, or go back to the same maker.
pub async fn are_the_same(db: &Db, workspace: &WorkspaceId, one_id: &ActorId, other_id: &ActorId) -> Result<bool> {
    if one_id == other_id {
        return Ok(true);
    }
    Ok(first_maker(db, workspace, one_id).await? == first_maker(db, workspace, other_id).await?)
}

/// A person is named by their email address, which stays the same if they leave and join again.
async fn first_maker(db: &Db, workspace: &WorkspaceId, actor_id: &ActorId) -> Result<String> {
    let select = sql!(
        workspace,
        "WITH RECURSIVE makers (id, email, maker_id) AS (
           SELECT id, email, maker_id FROM actors WHERE workspace_id = $1 AND id = $2
           UNION
           SELECT a.id, a.email, a.maker_id FROM makers m JOIN actors a ON a.workspace_id = $1 AND a.id = m.maker_id
           WHERE m.maker_id <> $3)
         SELECT COALESCE(email, id), COALESCE(maker_id, '') FROM makers WHERE maker_id IS NULL OR maker_id = $3",
        actor_id,
        OPERATOR_ID,
    );
    let Some(first) = db.first::<FirstMaker>(select).await? else { return Ok(actor_id.to_string()) };
    if first.maker_id.as_str() == OPERATOR_ID && operator_has_a_colleague(db, workspace).await? {
        return Ok(OPERATOR_ID.into());
    }
    Ok(first.identity)
}

/// Whether the operator works here beside a member who may answer questions. Where they do not, the keys that they
/// hand out are the only way to tell people apart, so each counts as someone of its own.
async fn operator_has_a_colleague(db: &Db, workspace: &WorkspaceId) -> Result<bool> {
    let select = sql!(
        workspace,
        "SELECT actor_id FROM members WHERE workspace_id = $1 AND role <> 'viewer' AND actor_id <> $2
         AND EXISTS (SELECT 1 FROM members WHERE workspace_id = $1 AND actor_id = $2) LIMIT 1",
        OPERATOR_ID,
    );
    Ok(db.first::<ActorId>(select).await?.is_some())
}
