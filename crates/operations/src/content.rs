//! A document's content, as arguments.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use schemars::JsonSchema;
use serde::Deserialize;
use synapse_base::{Result, refuse};
use synapse_knowledge::Content;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct TextOrFile {
    text: Option<String>,
    #[schemars(description = format!("Or a file: {}.", synapse_documents::format_names()))]
    content_base64: Option<String>,
}

impl TextOrFile {
    pub(crate) fn is_given(&self) -> bool {
        [&self.text, &self.content_base64].into_iter().flatten().any(|given| !given.is_empty())
    }

    pub(crate) fn decoded(self) -> Result<Content> {
        match (self.text, self.content_base64) {
            (Some(text), Some(file)) if !text.is_empty() && !file.is_empty() => {
                refuse!(InvalidArguments, "Give `text` or `content_base64`, not both. Nothing was added.")
            }
            (Some(text), _) if !text.is_empty() => Ok(Content::Text(text)),
            (_, Some(file)) => {
                let mut digits = file.into_bytes();
                // The `base64` command breaks its lines.
                digits.retain(|byte| !byte.is_ascii_whitespace());
                let padding = digits.iter().rev().take_while(|byte| **byte == b'=').count();
                match STANDARD_NO_PAD.decode(&digits[..digits.len() - padding]) {
                    Ok(bytes) => Ok(Content::File(bytes)),
                    Err(why) => {
                        refuse!(InvalidArguments, "`content_base64` is not base64: {why} For text, use `text`.")
                    }
                }
            }
            (_, None) => refuse!(InvalidArguments, "Give the document in `text` or `content_base64`."),
        }
    }
}
