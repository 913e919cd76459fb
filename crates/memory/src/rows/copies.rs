//! Where a memory's words may stand a second time: in the assistant's replies, and in the history of conversations.

use synapse_base::Result;
use synapse_store::{Db, Tx, row, sql};

use crate::ids::MemoryId;
use crate::{Scope, Voice};

/// A memory of what the assistant said.
pub(crate) struct Reply {
    pub(crate) id: MemoryId,
    pub(crate) content: String,
    /// A person said this just before the reply. It may be empty.
    pub(crate) question: String,
}

pub(crate) async fn replies(db: &Db, scope: &Scope) -> Result<Vec<Reply>> {
    let select = sql!(
        scope.workspace,
        "SELECT id, voice, document_id, content FROM memories
         WHERE workspace_id = $1 AND scope = $2 AND kind = 'episode' ORDER BY document_id, id",
        &scope.key
    );
    let mut replies = Vec::new();
    let mut last_document = String::new();
    let mut question = String::new();
    for (id, voice, document, content) in db.all::<(MemoryId, Voice, String, String)>(select).await? {
        if document != last_document {
            last_document = document;
            question.clear();
        }
        match voice {
            Voice::Assistant => replies.push(Reply { id, content, question: std::mem::take(&mut question) }),
            Voice::Person | Voice::Document => question = content,
        }
    }
    Ok(replies)
}

row! {
    pub(crate) struct Message {
        conversation_id: String,
        position: i64,
        role: String,
        pub(crate) content: String,
    }
}

pub(crate) struct MessageInContext {
    pub(crate) message: Message,
    /// Only an assistant's message has a question. It is empty where no user's message comes just before it.
    pub(crate) question: Option<String>,
}

pub(crate) async fn messages(db: &Db, scope: &Scope) -> Result<Vec<MessageInContext>> {
    let select = sql!(
        scope.workspace,
        "SELECT conversation_id, position, role, content FROM conversation_messages
         WHERE workspace_id = $1 AND scope = $2 ORDER BY conversation_id, position",
        &scope.key,
    );
    let mut messages: Vec<MessageInContext> = Vec::new();
    for message in db.all::<Message>(select).await? {
        let question = match messages.last() {
            _ if message.role != "assistant" => None,
            Some(MessageInContext { message: last, question: None })
                if last.conversation_id == message.conversation_id =>
            {
                Some(last.content.clone())
            }
            _ => Some(String::new()),
        };
        messages.push(MessageInContext { message, question });
    }
    Ok(messages)
}

impl Message {
    pub(crate) async fn delete(&self, tx: &Tx, scope: &Scope) -> Result<()> {
        let delete = sql!(
            scope.workspace,
            "DELETE FROM conversation_messages
             WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3 AND position = $4",
            &scope.key,
            &self.conversation_id,
            self.position,
        );
        tx.execute(delete).await?;
        Ok(())
    }

    pub(crate) async fn rewrite(&self, tx: &Tx, scope: &Scope, content: &str) -> Result<()> {
        let update = sql!(
            scope.workspace,
            "UPDATE conversation_messages SET content = $5
             WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3 AND position = $4",
            &scope.key,
            &self.conversation_id,
            self.position,
            content,
        );
        tx.execute(update).await?;
        Ok(())
    }
}

/// Returns the other scopes that read the shared `scope`, and in which an assistant has said what the `LIKE` pattern
/// `fragment` finds.
pub(crate) async fn readers_that_said(db: &Db, scope: &Scope, fragment: &str) -> Result<Vec<Scope>> {
    let select = sql!(
        scope.workspace,
        "SELECT scope FROM memories WHERE workspace_id = $1 AND voice = 'assistant' AND LOWER(content) LIKE $2
         UNION
         SELECT scope FROM conversation_messages
         WHERE workspace_id = $1 AND role = 'assistant' AND LOWER(content) LIKE $2",
        format!("%{fragment}%"),
    );
    let mut readers = Vec::new();
    for key in db.all::<String>(select).await? {
        if let Some(reader) = Scope::find(db, &scope.workspace, &key).await?
            && reader != *scope
            && reader.readable().contains(scope)
        {
            readers.push(reader);
        }
    }
    Ok(readers)
}
