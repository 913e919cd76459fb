//! Lists the documents that a base has.

use anyhow::Result;
use synapse_operations::catalog::knowledge::{DocumentResult, LIST_DOCUMENTS, ListDocuments};

use crate::client::Client;

/// This is the most that the server gives in one page.
const DOCUMENTS_A_PAGE: u32 = 200;

/// `base` is a name or an id.
pub(super) async fn documents_of(client: &Client, base: &str) -> Result<Vec<DocumentResult>> {
    let arguments = ListDocuments { kb: base.into(), cursor: None, limit: Some(DOCUMENTS_A_PAGE) };
    client.call_for_all(&LIST_DOCUMENTS, arguments).await
}
