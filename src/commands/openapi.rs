//! `synapse import-openapi`.

use anyhow::{Context, Result};
use synapse_operations::catalog::tools::{IMPORT_OPENAPI, ImportOpenApi};

use crate::cli::OpenApiFile;
use crate::client::Client;
use crate::input::read_file_to_import;
use crate::output::{print_line, print_warnings};

pub async fn import_openapi(client: Client, options: OpenApiFile) -> Result<()> {
    let OpenApiFile { file, base_url, name_prefix, tags, headers, auth } = options;
    let header = |written: &String| {
        let (name, value) = written.split_once(':').context("Write a --header as 'Name: value'.")?;
        Ok((name.trim().to_owned(), value.trim().into()))
    };
    let arguments = ImportOpenApi {
        spec_text: read_file_to_import(&file)?.into(),
        base_url,
        name_prefix: name_prefix.unwrap_or_default(),
        tags,
        headers: headers.iter().map(header).collect::<Result<_>>()?,
        auth: auth.map(synapse_base::json::parse).transpose().context("--auth is not an HTTP tool's `auth`")?,
    };
    let imported = client.call(&IMPORT_OPENAPI, arguments).await?;
    print_line(&format!(
        "Tools: {} ({} unchanged). Left out: {}.",
        imported.imported, imported.unchanged, imported.left_out
    ));
    print_warnings(&imported.warnings);
    Ok(())
}
