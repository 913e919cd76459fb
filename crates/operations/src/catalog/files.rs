//! Uploading a file, and finding one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::files::{File, NewFile};
use synapse_base::ids::FileId;
use synapse_base::{Result, refuse};

use crate::pipeline::{Effect, Operation, OperationContext, define, non_empty};

// An approver may need one for a form.
pub static UPLOAD_FILE: Operation<UploadFile, File> = define(
    "upload_file",
    Role::Approver,
    Effect::Writes,
    "Store a file. Pass the whole result as an input, an answer or an attachment.",
)
.taking_a_document()
.calls(&upload_file);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UploadFile {
    pub name: String,
    pub content_base64: Option<String>,
    pub text: Option<String>,
    /// Default: by its content and name.
    pub mime: Option<String>,
}

impl UploadFile {
    pub fn of(name: String, bytes: &[u8]) -> Self {
        Self { name, content_base64: Some(STANDARD_NO_PAD.encode(bytes)), ..Self::default() }
    }
}

async fn upload_file(context: OperationContext, arguments: UploadFile) -> Result<File> {
    let UploadFile { name, content_base64, text, mime } = arguments;
    let new = synapse_tasks::compute(|| -> Result<_> {
        let bytes = match (non_empty(text), non_empty(content_base64)) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(coded)) => decode_base64(coded)?,
            (None, None) => refuse!(InvalidArguments, "The file is empty. Give it in `content_base64` or in `text`."),
            (Some(_), Some(_)) => refuse!(InvalidArguments, "Give `text` or `content_base64`, not both."),
        };
        Ok(NewFile::new(&name, &mime.unwrap_or_default(), bytes.into()))
    });
    let new = new.await?;
    let file = new.file.clone();
    let workspace = context.workspace_id().clone();
    let meter = context.meter_of_starts();
    let save = |tx| async move {
        // A start takes the lock on files before the meter's. The other order could deadlock with it.
        synapse_files::save(&tx, &workspace, new, None).await?;
        if let Some(meter) = meter {
            meter.count(&tx).await?;
        }
        Ok(())
    };
    context.store().write(save).await?;
    Ok(file)
}

/// It also takes a `data:` URL, which is how browsers and chat clients hand over a file.
pub(super) fn decode_base64(encoded: String) -> Result<Vec<u8>> {
    let mut digits = encoded.into_bytes();
    if digits.starts_with(b"data:")
        && let Some(comma) = digits.iter().position(|byte| *byte == b',')
    {
        digits.drain(..=comma);
    }
    // The `base64` command breaks its output into lines.
    digits.retain(|byte| !byte.is_ascii_whitespace());
    while digits.last() == Some(&b'=') {
        digits.pop();
    }
    match STANDARD_NO_PAD.decode(digits) {
        Ok(bytes) => Ok(bytes),
        Err(why) => refuse!(InvalidArguments, "`content_base64` is not base64: {why} For text, use `text`."),
    }
}

pub static GET_FILE: Operation<FileRef, File> =
    define("get_file", Role::Viewer, Effect::Reads, "Describe a stored file. Its bytes are at /api/v1/files/ID.")
        .not_over_mcp()
        .calls(&get_file);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FileRef {
    /// Its id.
    pub file: FileId,
}

async fn get_file(context: OperationContext, FileRef { file }: FileRef) -> Result<File> {
    Ok(synapse_files::get(context.store(), context.workspace_id(), &file).await?.file)
}
