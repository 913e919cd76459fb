//! Reading a document's passages in order.

use synapse_base::words::quote;
use synapse_base::{Result, refuse};
pub use synapse_documents::Location;
use synapse_store::{Db, Json, WorkspaceId, row, sql};

use crate::documents::Document;

row! {
    pub struct Passage {
        /// From 0.
        pub position: u32,
        pub location: Json<Location>,
        pub text: String,
    }
}

impl Document {
    /// Names a passage of this very revision. A search gives it as `chunk_id`.
    pub fn passage_id(&self, position: u32) -> String {
        format!("{}:{position}", self.revision)
    }

    /// Starts at the passage with the id `from`, or else at the first.
    pub async fn passages(
        &self,
        db: &Db,
        workspace: &WorkspaceId,
        from: Option<&str>,
        most: u32,
    ) -> Result<Vec<Passage>> {
        let first = from.map_or(Ok(0), |id| self.position_of(id))?;
        let select = sql!(
            workspace,
            "SELECT position, location, text FROM passages
             WHERE workspace_id = $1 AND revision = $2 AND position >= $3 ORDER BY position LIMIT $4",
            &self.revision,
            first,
            most,
        );
        let passages: Vec<Passage> = db.all(select).await?;
        // The rows of a revision that was replaced a moment ago are being swept.
        if (passages.len() as u32) < most.min(self.passages.saturating_sub(first)) {
            return self.refuse_as_replaced();
        }
        Ok(passages)
    }

    fn position_of(&self, passage_id: &str) -> Result<u32> {
        match passage_id.split_once(':').and_then(|(revision, position)| Some((revision, position.parse().ok()?))) {
            Some((revision, position)) if revision == self.revision => Ok(position),
            Some(_) => self.refuse_as_replaced(),
            None => refuse!(
                InvalidArguments,
                "`cursor` must be a `next_cursor`, or the `cursor` of a passage that a search found."
            ),
        }
    }

    fn refuse_as_replaced<T>(&self) -> Result<T> {
        refuse!(
            VersionConflict,
            "{} has been replaced, or `cursor` is of another document. Read it from its start, with no `cursor`.",
            quote(&self.name)
        )
    }
}
