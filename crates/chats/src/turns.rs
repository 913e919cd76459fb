//! Reading the stored turns of chats.

use synapse_base::Result;
use synapse_base::conversation::Message;
use synapse_base::files::File;
use synapse_base::ids::{RunId, SessionId};
use synapse_base::limits::CHAT_HISTORY_BYTES;
use synapse_memory::Ids;
use synapse_store::{Db, Json, WorkspaceId, row, sql};

use crate::given_history::GivenHistory;

const MOST_TURNS: u32 = 200;

row! {
    /// One message of a user. Its run has the reply.
    #[derive(Clone)]
    pub struct Turn {
        pub(crate) session_id: SessionId,
        /// The first turn of a chat has position 1.
        pub position: u32,
        pub run_id: RunId,
        customer_id: Option<String>,
        user_id: Option<String>,
        pub message: String,
        pub(crate) given_history: Option<Json<GivenHistory>>,
        pub attachments: Json<Vec<File>>,
    }
}

impl Turn {
    /// Says whose chat it is.
    pub fn ids(&self) -> Ids {
        Ids { user_id: self.user_id.clone(), customer_id: self.customer_id.clone() }
    }
}

pub(crate) fn run_ids(turns: &[Turn]) -> Vec<RunId> {
    turns.iter().map(|turn| turn.run_id.clone()).collect()
}

macro_rules! select_turns {
    ($rest:literal) => {
        concat!(
            "SELECT session_id, position, run_id, customer_id, user_id, message, given_history, attachments
             FROM chat_turns
             WHERE workspace_id = $1 AND ",
            $rest
        )
    };
}

pub async fn last(db: &Db, workspace: &WorkspaceId, session_id: &SessionId) -> Result<Option<Turn>> {
    db.first(sql!(workspace, select_turns!("session_id = $2 ORDER BY position DESC LIMIT 1"), session_id)).await
}

/// Returns the last turns of a chat that come before `position`, with the oldest of them first.
pub async fn before(
    db: &Db,
    workspace: &WorkspaceId,
    session_id: &SessionId,
    position: u32,
    most: u32,
) -> Result<Vec<Turn>> {
    let select = sql!(
        workspace,
        select_turns!("session_id = $2 AND position < $3 ORDER BY position DESC LIMIT $4"),
        session_id,
        position,
        most
    );
    let mut turns = db.all(select).await?;
    turns.reverse();
    Ok(turns)
}

pub async fn of_run(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Option<Turn>> {
    db.first(sql!(workspace, select_turns!("run_id = $2"), run_id)).await
}

/// Returns the turns of one user, or of all of a customer's users. The turns of a session are next to each other.
pub(crate) async fn of_user(db: &Db, workspace: &WorkspaceId, ids: &Ids) -> Result<Vec<Turn>> {
    let select = match (&ids.user_id, &ids.customer_id) {
        (Some(user), customer) => sql!(
            workspace,
            select_turns!("user_id = $2 AND COALESCE(customer_id, '') = $3 ORDER BY session_id"),
            user,
            customer.as_deref().unwrap_or_default()
        ),
        (None, Some(customer)) => sql!(workspace, select_turns!("customer_id = $2 ORDER BY session_id"), customer),
        (None, None) => return Ok(Vec::new()),
    };
    db.all(select).await
}

/// Returns the transcripts of the newest whole turns that fit the limit.
pub(crate) async fn transcripts_before(db: &Db, workspace: &WorkspaceId, turn: &Turn) -> Result<Vec<Vec<Message>>> {
    if turn.position == 1 {
        return Ok(Vec::new());
    }
    let select = sql!(
        workspace,
        "SELECT transcript FROM (
             SELECT position, transcript, SUM(LENGTH(transcript)) OVER (ORDER BY position DESC) AS so_far
             FROM chat_turns
             WHERE workspace_id = $1 AND session_id = $2 AND position < $3 AND position >= $4
               AND transcript IS NOT NULL
         ) AS newest WHERE so_far <= $5 ORDER BY position",
        &turn.session_id,
        turn.position,
        turn.position.saturating_sub(MOST_TURNS),
        CHAT_HISTORY_BYTES as u32,
    );
    Ok(db.all(select).await?.into_iter().map(|Json(messages)| messages).collect())
}
