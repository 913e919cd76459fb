//! Reading a document's passages in order.

use synapse_base::words::quote;
use synapse_base::{Result, refuse};
pub use synapse_documents::Location;
use synapse_store::{Db, Json, WorkspaceId, row, sql};

use crate::documents::Document;

row! {
    pub struct Passage {
        /// The first passage has position 0.
        pub position: u32,
        pub location: Json<Location>,
        pub text: String,
    }
}

/// Returns what is embedded of a passage: its text, under the headings that say what it is about.
pub(crate) fn text_in_context(title: Option<&str>, location: &Location, text: &str) -> String {
    let heading = location.heading.as_deref().or(location.sheet.as_deref());
    let title = title.filter(|title| !heading.is_some_and(|heading| heading.starts_with(title)));
    let above = title.into_iter().chain(heading).filter(|above| !text.starts_with(above));
    above.chain([text]).collect::<Vec<_>>().join("\n")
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
        let first = match from {
            Some(id) => self.position_of(id)?,
            None => 0,
        };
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
        let expected = most.min(self.passages.saturating_sub(first));
        if (passages.len() as u32) < expected {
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
