//! `synapse open`: signs in to the console.

use std::io::IsTerminal;

use anyhow::Result;
use synapse_operations::catalog::common::NoArguments;
use synapse_operations::catalog::links::CREATE_SIGN_IN_LINK;

use crate::client::Client;
use crate::output::print_line;

pub async fn open(client: Client) -> Result<()> {
    let link = client.call(&CREATE_SIGN_IN_LINK, NoArguments {}).await?;
    print_line(&link.url);
    if std::io::stdout().is_terminal() && link.url.starts_with("http") {
        // This fails on a machine without a browser, where the printed link is enough.
        _ = open::that_detached(&link.url);
    }
    Ok(())
}
