//! The options of `synapse import-openapi`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct OpenApiFile {
    /// An OpenAPI 3 or Swagger 2 document, as JSON or YAML
    pub file: PathBuf,
    /// Where the API is [default: the document's first server]
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Goes before the name of each tool and variable
    #[arg(long, value_name = "PREFIX")]
    pub name_prefix: Option<String>,
    /// Only the operations with this tag or id; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// Such as 'Authorization: Bearer {{global.TOKEN}}', in place of the document's security; may be repeated
    #[arg(long = "header", value_name = "HEADER")]
    pub headers: Vec<String>,
    /// An HTTP tool's `auth`, in place of the document's security
    #[arg(long, value_name = "JSON")]
    pub auth: Option<String>,
}
