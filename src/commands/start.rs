//! `synapse start` and `synapse stop`: a server in the background.

use std::io::IsTerminal;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use synapse_operations::catalog::bundles::IMPORT_BUNDLE;
use tokio::time::timeout;

use crate::background::{self, Log, ServerRecord, State, StopRequest};
use crate::cli::Start;
use crate::client::Client;
use crate::data_dir::DataDir;
use crate::output::{print_line, report};
use crate::serve;

/// After this long, a person wonders what the command waits for.
const NOTICE_AFTER: Duration = Duration::from_secs(5);

pub async fn start(options: Start, data_dir: &DataDir) -> Result<()> {
    let log = Log::of(data_dir).path;
    let mut starting = pin!(background::start(data_dir));
    let is_new = match timeout(NOTICE_AFTER, &mut starting).await {
        Ok(result) => result?,
        Err(_) => {
            if std::io::stderr().is_terminal() {
                report("The server is still starting. It may be waiting for its database, or updating it.");
            }
            starting.await?
        }
    };
    let url = data_dir.last_contact().map(|contact| contact.url).unwrap_or_default();
    ensure!(
        is_new || !options.sets_anything,
        "A server is running already, at {url}, so your options were not used. Run `{}` first.",
        data_dir.command("stop")
    );
    if options.serve.examples && !is_new {
        Client::local(data_dir.clone())?.call(&IMPORT_BUNDLE, serve::examples()?).await?;
    }
    if !is_new {
        print_line(&format!("Synapse is running already, at {url}"));
        return Ok(());
    }
    if let Some(taken) = ServerRecord::read(data_dir).and_then(|record| record.taken_address) {
        print_line(&format!("Another program has {taken}, so the server took a free port."));
    }
    print_line(&format!("Synapse is running in the background, at {url}"));
    print_line(&format!("Its log is {}", log.display()));
    Ok(())
}

pub async fn stop(patience: Duration, data_dir: &DataDir) -> Result<()> {
    let folder = data_dir.path.display();
    let Some(request) = StopRequest::make(data_dir)? else {
        ensure!(
            State::of(data_dir) != State::Serving,
            "The server on {folder} is of an older version, which this command cannot stop. Stop it where it was \
             started, such as with Ctrl-C."
        );
        print_line(&format!("No server is running on {folder}."));
        return Ok(());
    };
    if timeout(patience, request.fulfilled()).await.is_err() {
        bail!(
            "The server has not stopped after {} s. Try again, or end its process, {}, yourself. Its runs go on at \
             the next start.",
            patience.as_secs_f64(),
            ServerRecord::read(data_dir).unwrap_or_default().process_id
        );
    }
    print_line("Stopped the server. Its runs go on at the next start.");
    Ok(())
}
